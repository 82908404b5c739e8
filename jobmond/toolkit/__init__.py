"""What backends have in common. A plugin may import any name that a module here lists in `__all__`.

docs/reference/own-backend.md says which module does what.
"""

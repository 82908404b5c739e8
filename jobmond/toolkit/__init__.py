"""What backends have in common. A plugin may import any name that a module here lists in `__all__`.

docs/own-backend.md says which module does what.
"""

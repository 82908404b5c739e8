"""What a command has to say beside its answer."""

from __future__ import annotations

from typing import NamedTuple


class Notices(NamedTuple):
    warnings: list[str]
    failures: list[str]  # such as an input that was refused; the command then exits with 1

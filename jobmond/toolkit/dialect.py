"""How a job asked for its resources, so that advice can ask in the same way.

Its text is what `Job.dialect` holds:

>>> str(Dialect("smp", memory=Resource("h_vmem", "slot")))
'smp h_vmem/slot'
>>> Dialect.parse("mem/host").memory
Resource(name='mem', per='host')
"""

from __future__ import annotations

from typing import NamedTuple

__all__ = ["Dialect", "Resource", "share_of"]

_NONE = "-"


class Resource(NamedTuple):
    """The scheduler's name for a resource, and what an amount of it counts for, such as a host."""

    name: str
    per: str


class Dialect(NamedTuple):
    """`name` is the backend's own word, as for a family of flags or a parallel environment."""

    name: str | None = None
    memory: Resource | None = None
    gpus: Resource | None = None

    def __str__(self) -> str:
        resources = [resource and "/".join(resource) for resource in (self.memory, self.gpus)]
        words = [word or _NONE for word in (self.name, *resources)]
        words = words[1:] if self.memory and not self.name else words  # a blank costs a record more
        return " ".join(words).removesuffix(f" {_NONE}").removesuffix(f" {_NONE}")

    @classmethod
    def parse(cls, text: str | None) -> Dialect:
        words = [None if word == _NONE else word for word in (text or "").split()]
        if words and "/" in (words[0] or ""):  # the name may be left out
            words.insert(0, None)
        name, memory, gpus = [*words, None, None, None][:3]
        return cls(name, _resource(memory), _resource(gpus))


def share_of(total_bytes: int, shares: int, units: tuple[str, str] = ("M", "G")) -> str:
    """One of equal shares of memory, rounded up, as a flag takes it.

    >>> share_of(3 << 30, 2), share_of(4 << 30, 2, ("mb", "gb"))
    ('1536M', '2gb')
    """
    mebibytes = -(-total_bytes // (shares << 20))
    return f"{mebibytes}{units[0]}" if mebibytes % 1024 else f"{mebibytes >> 10}{units[1]}"


def _resource(word: str | None) -> Resource | None:
    name, _, per = (word or "").partition("/")
    return Resource(name, per) if per else None

"""How a job asked for its resources, so that advice can ask in the same way.

Its text is what `Job.dialect` holds:

>>> str(Dialect("smp", memory=Resource("h_vmem", "slot")))
'smp h_vmem/slot'
>>> Dialect.parse("mem/host").memory
Resource(name='mem', per='host')
"""

from __future__ import annotations

from typing import NamedTuple

__all__ = ["Dialect", "Resource"]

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
        return " ".join(words).removesuffix(f" {_NONE}").removesuffix(f" {_NONE}")

    @classmethod
    def parse(cls, text: str | None) -> Dialect:
        words = [None if word == _NONE else word for word in (text or "").split()]
        if words and "/" in (words[0] or ""):  # the name may be left out
            words.insert(0, None)
        name, memory, gpus = [*words, None, None, None][:3]
        return cls(name, _resource(memory), _resource(gpus))


def _resource(word: str | None) -> Resource | None:
    name, _, per = (word or "").partition("/")
    return Resource(name, per) if per else None

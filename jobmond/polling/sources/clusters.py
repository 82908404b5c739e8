"""Keeps the runs of two clusters from being read as one's, since each counts its own job ids."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator

from jobmond.errors import ReadError
from jobmond.model import Run
from jobmond.toolkit.terminal import first_few

Named = tuple[str, str]  # a backend, and the name of a cluster


class Mixed(ReadError):
    """Nothing of the file may be kept."""


class Clusters:
    """`held` came before. If any are `chosen`, only those are read, and they count as one."""

    def __init__(self, chosen: Iterable[str] = (), held: Iterable[Named] = ()) -> None:
        self._chosen, self._held = set(chosen), set(held)
        self.met: set[Named] = set()

    def select(
        self, origin: str, backend: str, records: Iterable[tuple[str | None, Run]]
    ) -> Iterator[Run]:
        """The runs, up to the first of a second cluster. Then it raises Mixed."""
        records, met_before = iter(records), set(self.met)
        is_wanted: dict[str | None, bool] = {}
        for name, run in records:
            if name not in is_wanted:
                is_wanted[name] = not (self._chosen and name) or name in self._chosen
                names = {name} if name else self._chosen
                if is_wanted[name] and not self._admit(backend, names):
                    self.met = met_before
                    found = {*names, *is_wanted, *(later for later, _ in records)}
                    raise self._refusal(origin, backend, {*filter(None, found)}, names)
            if is_wanted[name]:
                yield run
        if is_wanted and not any(is_wanted.values()):
            raise self._none_chosen(origin, {*filter(None, is_wanted)})

    def admit_history(self, origin: str, backend: str, names: set[str]) -> None:
        """The clusters of another history, which cannot be told apart any more."""
        if self._chosen and not names <= self._chosen:
            raise self._none_chosen(origin, names)
        if not self._admit(backend, names := names or self._chosen):
            raise self._refusal(origin, backend, names, names)

    def _admit(self, backend: str, names: set[str]) -> bool:
        present = self._present(backend)
        if names and present and present.isdisjoint(names | self._chosen):
            return False
        self.met.update((backend, name) for name in names)
        return True

    def _present(self, backend: str) -> set[str]:
        return {name for owner, name in self._held | self.met if owner == backend}

    def _refusal(self, origin: str, backend: str, found: set[str], foreign: set[str]) -> Mixed:
        before = self._present(backend) - found
        beside = f", and would join those of {_listed(before)}" if before else ""
        name, path = min(foreign), "-" if origin == "standard input" else origin
        words = ["--cluster", name, "--history", f"{name}.sqlite", path]
        return Mixed(
            f"{origin} has jobs of {_listed(found)}{beside}. Clusters are never mixed; "
            f"give each a history of its own, as in: jobmond import {shlex.join(words)}"
        )

    def _none_chosen(self, origin: str, found: set[str]) -> ReadError:
        return ReadError(f"{origin} has jobs of {_listed(found)}, not {_listed(self._chosen)}")


def _listed(names: set[str]) -> str:
    return f"the cluster{'s' * (len(names) > 1)} {', '.join(first_few(sorted(names)))}"

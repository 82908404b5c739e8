"""The filters of `jobs` and `report`, and the same as a condition for SQL."""

from __future__ import annotations

import functools
import sqlite3
from collections.abc import Collection, Iterable, Set
from typing import Any, Callable, NamedTuple

from jobmond.history.rows import to_run
from jobmond.model import Run
from jobmond.toolkit import hostlist


class Filters(NamedTuple):
    """An empty one lets every run through."""

    users: Set[str] = frozenset()
    accounts: Set[str] = frozenset()
    queues: Set[str] = frozenset()
    hosts: Set[str] = frozenset()
    states: Set[str] = frozenset()  # or outcomes
    only_wasteful: bool = False
    verdicts: Set[str] = frozenset()  # narrows `only_wasteful`

    @property
    def keys(self) -> set[str]:
        """What has to be known of a run to apply them. The sums do not have all of these."""
        needs = {
            "owner": self.users, "account": self.accounts, "queue": self.queues,
            "hosts": self.hosts, "state": self.states, "outcome": self.states,
            "verdicts": self.only_wasteful,
        }  # fmt: skip
        return {key for key, is_needed in needs.items() if is_needed}


def condition(
    history: sqlite3.Connection, filters: Filters, has_verdict: Callable[[Run], bool] | None
) -> str:
    """For runs, and for sums that have the filters' keys. It holds until the next call."""
    tests = []
    if filters.users:
        tests.append(f"owner IN {as_list(filters.users)}")
    if filters.accounts:
        tests.append(f"account IN {as_list(filters.accounts)}")
    if filters.states:
        tests.append(f"state IN {as_list(filters.states)} OR outcome IN {as_list(filters.states)}")
    if filters.queues:  # a job that never started may have asked for several
        queues = filters.queues
        history.create_function("in_queue", 1, lambda text: not queues.isdisjoint(text.split(",")))
        tests.append(
            f"CASE WHEN instr(queue, ',') THEN in_queue(queue) ELSE queue IN {as_list(queues)} END"
        )
    if filters.hosts:
        history.create_function("on_host", 1, _on_any_of(filters.hosts))
        tests.append("CASE WHEN hosts IS NOT NULL THEN on_host(hosts) END")
    if filters.only_wasteful and has_verdict:

        def is_wasteful(*values: Any) -> bool:
            return has_verdict(to_run(values))

        history.create_function("is_wasteful", len(Run._fields), is_wasteful)
        tests.append(f"is_wasteful({', '.join(Run._fields)})")
    return " AND ".join(f"({test})" for test in tests) or "1"


def of_backends(names: Collection[str]) -> str:
    """A condition that lets all through if none is named."""
    return f"backend IN {as_list(names)}" if names else "1"


def as_list(names: Iterable[str]) -> str:
    """SQL for the names. They are in hexadecimal, since SQLite binds only so many values."""
    texts = (name.encode(errors="replace").hex() for name in sorted(names))
    return "(" + ", ".join(f"CAST(x'{text}' AS TEXT)" for text in texts) + ")"


def _on_any_of(names: Set[str]) -> Callable[[str], bool]:
    @functools.lru_cache(100_000)
    def is_on_one(hosts: str) -> bool:
        listed = hostlist.readable(hosts)
        return any(host in names or host.partition(".")[0] in names for host in listed)

    return is_on_one

"""A job as `jobmond jobs` has it, with the words that its views share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, Union

from jobmond.analysis.arrays import Tally, number_of
from jobmond.analysis.outlook import Outlook
from jobmond.analysis.poll import Poll
from jobmond.analysis.postmortem import PostMortem
from jobmond.model import STATES_IN_ORDER, WAITING, Job, JobState
from jobmond.packed import Packed
from jobmond.toolkit import hostlist


class Row(NamedTuple):
    poll: Poll
    job: Job
    post_mortem: PostMortem | None = None
    outlook: Outlook | None = None
    tally: Tally | None = None  # if the row stands for an array

    @property
    def verdict(self) -> str:
        return "; ".join(verdict.text for verdict in self.job.verdicts)

    @property
    def outage(self) -> str:
        """Which of its hosts are down; empty if none is."""
        down = self.job.down_hosts
        return f"{hostlist.fold(down)} {'are' if down[1:] else 'is'} down" if down else ""

    @property
    def waste(self) -> float:
        """To sort by. The daemon of an earlier release sends no score."""
        return self.job.waste_score or self.job.wasted_core_hours or 0

    @property
    def waited(self) -> float | None:
        until = self.poll.as_of if self.job.state in WAITING else self.job.start_time
        return max(until - self.job.submit_time, 0) if until and self.job.submit_time else None

    @property
    def state(self) -> str:
        job = self.job
        return "ending" if job.is_ending else "requeued" if job.outcome == "requeued" else job.state

    @property
    def ending(self) -> str:
        job = self.job
        parts = (
            job.outcome != self.state and (job.outcome or "").replace("_", " "),
            job.exit_code is not None and f"exit {job.exit_code}",
            job.signal and f"signal {job.signal}",
        )
        return ", ".join(str(part) for part in parts if part)

    def without_profile(self) -> Row:
        return self._replace(job=self.job._replace(profile=None)) if self.job.profile else self


class PackedRows(Packed[Row]):
    """For a list of the past, which may be of 200,000 runs."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._polls: dict[tuple[str, float], Poll] = {}
        super().__init__(rows)

    def to_plain_data(self, row: Row) -> Any:
        key = row.poll.backend, row.poll.as_of
        self._polls.setdefault(key, row.poll)
        return key, tuple(row.job), *row[2:]

    def from_plain_data(self, data: Any) -> Row:
        return Row(self._polls[data[0]], Job._make(data[1]), *data[2:])


Rows = Union[list[Row], PackedRows]


def as_one_array(longest: Row, tally: Tally, end_time: int | None) -> Row:
    """With the size and time of its longest task. What is true of that task alone is left out."""
    job = longest.job
    states: list[JobState] = [state for state in STATES_IN_ORDER if state in tally.outcomes]
    has_failures = bool(tally.outcomes.keys() - {*STATES_IN_ORDER, "requeued"})
    state = states[0] if states else "unknown"
    kept = "name owner account queue qos nodes cores gpus memory_bytes time_limit_seconds"
    whole = Job(
        number_of(job) or job.id,
        "failed" if has_failures and state in ("completed", "unknown") else state,
        count=tally.tasks,
        submit_time=job.submit_time,
        run_seconds=job.run_seconds,
        end_time=end_time,
        **{name: getattr(job, name) for name in kept.split()},
    )
    return Row(longest.poll, whole, tally=tally)


def owners_of(rows: Iterable[Row]) -> list[str]:
    return sorted({row.job.owner for row in rows if row.job.owner})

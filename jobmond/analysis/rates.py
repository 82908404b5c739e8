"""Jobs submitted, started and ended a minute, from what is new in each listing."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Container, Sequence

from jobmond.model import ENDED, Figures, Job
from jobmond.toolkit import measures

LATE_SECONDS = 600  # an event may be listed so long after its time, as when a job is slow to end
MAX_GAP_INTERVALS = 4  # after a longer time without a poll, jobs may have come and gone unseen

Event = tuple[str, int]  # what happened, and in which second


class Rates:
    """Events are told by their times where they have any: an array changes its ids as it runs."""

    def __init__(self, interval: int) -> None:
        self._interval = interval
        self._seen: Counter[Event] = Counter()
        self._untimed: dict[str, float] = {}  # ids that had no time of submission; when last seen
        self._time = float("-inf")
        self._knew_ends = False
        self._figures: Figures = {}
        # All that the rates have counted. Here a job is "failed" only if it has no other outcome.
        self.totals = dict.fromkeys(measures.PER_MINUTE, 0)

    def figures(self, jobs: Sequence[Job], now: float, knows_ends: bool) -> Figures:
        """There are no rates at the first poll, since every job is new to it."""
        seconds = now - self._time
        if 0 <= seconds < self._interval / 2:  # as after a reload; too short for a rate
            return self._figures
        follows = 0 < seconds <= MAX_GAP_INTERVALS * self._interval
        oldest = (self._time if follows else now) - LATE_SECONDS
        new = dict.fromkeys(measures.PER_MINUTE, 0)
        new["submitted"] = self._newly_untimed(jobs, now, oldest)
        events = _events(jobs, oldest, self._untimed)
        for (what, _), number in (events - self._seen).items():
            new[what] += number
        if not (knows_ends and self._knew_ends):
            new = {what: new[what] for what in ("submitted", "started")}
        # Remember events that have left the listing, or they would count again on their return.
        kept = {event: number for event, number in self._seen.items() if event[1] >= oldest}
        self._seen, self._time, self._knew_ends = Counter(kept) | events, now, knows_ends
        self._figures = {
            measures.PER_MINUTE[what]: 60 * number / seconds
            for what, number in new.items()
            if follows
        }
        if follows:
            self._add_to_totals(new)
        return self._figures

    def _add_to_totals(self, new: dict[str, int]) -> None:
        """An outcome that is told only at a later poll must not count its job again."""
        failed = new.get("failed", 0)
        for what, number in new.items():
            if what in measures.JOBS_BY_OUTCOME:
                number = min(number, failed)
                failed -= number
            if what != "failed":
                self.totals[what] += number
        self.totals["failed"] += failed

    def _newly_untimed(self, jobs: Sequence[Job], now: float, oldest: float) -> int:
        """Some schedulers give no time of submission for a job that starts before a poll sees it.

        Such a job counts when its id is new, and not again if it shows that time once it has ended.
        """
        known = {key: seen for key, seen in self._untimed.items() if seen >= oldest}
        listed = {
            job.id: now for job in jobs if not (job.submit_time or job.restarts) and job.count == 1
        }
        self._untimed = known | listed
        return len(listed.keys() - known.keys())


def _events(jobs: Sequence[Job], oldest: float, untimed: Container[str]) -> Counter[Event]:
    events: dict[Event, int] = defaultdict(int)  # twice as quick as a Counter
    for job in jobs:
        # A job that is requeued may get a new time of submission.
        if job.submit_time and job.submit_time >= oldest and not job.restarts:
            events["submitted", job.submit_time] += 0 if job.id in untimed else job.count
        if not job.start_time:
            continue
        if job.start_time >= oldest:
            events["started", job.start_time] += 1
        if job.end_time and job.end_time >= oldest and job.state in ENDED:
            events[job.state, job.end_time] += 1
            if job.outcome in measures.JOBS_BY_OUTCOME:
                events[str(job.outcome), job.end_time] += 1
    return Counter(events)

"""Builds the profiles of running jobs from poll to poll.

None of this is in the state folder. After a restart, a job begins a new profile, and the history
lays that over the one it has.
"""

from __future__ import annotations

from jobmond.analysis.profile import Profile
from jobmond.model import Job, Run

# A total may be a minute late, so over a shorter time its growth would be mostly noise.
STRETCH_SECONDS = 300


class Recorder:
    """Of one run."""

    __slots__ = ("_longest_gap", "_profile", "_totals", "_until", "start_time")

    def __init__(self, start_time: int, longest_gap: int) -> None:
        self.start_time = start_time
        self._longest_gap = longest_gap  # between two polls, with no gap in the profile
        self._profile = Profile()
        self._until = 0  # in seconds since the start
        self._totals: tuple[Job, int] | None = None  # at the stretch's beginning

    def note(self, job: Job, now: int) -> bool:
        """Returns whether there was anything new."""
        if not job.use_now:
            return self._note_totals(job, now - self.start_time)
        time, interval, cores, memory, gpus = job.use_now
        until = int(time) - self.start_time
        if until == self._until:
            return False
        passed = until - self._until
        is_unbroken = 0 < passed <= self._longest_gap or 0 < passed <= 1.5 * interval
        since = self._until if is_unbroken else max(until - int(interval), 0)
        self._profile.add(since, until, (cores, memory, gpus))
        self._until, self._totals = until, None
        return True

    def added_to(self, run: Run) -> Run:
        if not self._until:
            return run
        busiest = self._profile.busiest_cores
        if busiest is not None and run.cpu_seconds and run.measured_seconds:
            # It may have been busier while nobody watched.
            busiest = max(busiest, round(run.cpu_seconds / run.measured_seconds, 2))
        return run._replace(profile=self._profile.text(), busiest_cores=busiest)

    def _note_totals(self, job: Job, until: int) -> bool:
        """A scheduler and Ganglia's records have only totals, which give the cores' mean."""
        old, since = self._totals or (None, 0)
        if old and 0 <= until - since < STRETCH_SECONDS:
            return False
        self._totals = job, until
        is_comparable = old and bool(old.measured_seconds) == bool(job.measured_seconds)
        if not (old and is_comparable) or until - since > STRETCH_SECONDS + self._longest_gap:
            return False
        used = (job.cpu_seconds or 0) - (old.cpu_seconds or 0)
        seconds = _covered(job, until) - _covered(old, since)
        if used < 0 or seconds < STRETCH_SECONDS / 2:
            return False
        self._profile.add(since, until, [used / seconds])
        self._until = until
        return True


def has_use(job: Job) -> bool:
    """Of all its nodes. A scheduler misses what a job starts on the others through ssh."""
    return job.cpu_seconds is not None and bool(job.measured_seconds or len(job.hosts) == 1)


def _covered(job: Job, age: int) -> int:
    return job.measured_seconds or job.run_seconds or age

"""A job as `jobmond jobs` has it, with the words that its views share."""

from __future__ import annotations

from typing import NamedTuple

from jobmond.analysis.outlook import Outlook
from jobmond.analysis.poll import Poll
from jobmond.analysis.postmortem import PostMortem
from jobmond.model import WAITING, Job


class Row(NamedTuple):
    poll: Poll
    job: Job
    post_mortem: PostMortem | None = None
    outlook: Outlook | None = None

    @property
    def verdict(self) -> str:
        return "; ".join(verdict.text for verdict in self.job.verdicts)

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

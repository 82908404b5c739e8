"""The priorities of jobs that wait in several partitions.

Such a job has one in each, and squeue shows whichever the scheduler has last looked at.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jobmond.backend import Answer, Collector
from jobmond.errors import ReadError
from jobmond.model import Fact, Job, OwnFact, Snapshot
from jobmond.toolkit.listing import nonsense
from jobmond_slurm import client

_ROW = re.compile(r"(?m)^ *([0-9]{1,20})\|([^|\n]{1,255})\| *([0-9]{1,20}) *$")


@dataclass
class Priorities(OwnFact):
    # By job and partition. None under priority/basic, where the partition makes no difference.
    by_job: Mapping[str, Mapping[str, int]] | None


class Sprio(Collector):
    name = "sprio"
    subject = "the priorities of jobs that wait in several partitions"
    interval_seconds = 120

    def explains(self, job: Job) -> bool:
        return bool(job.queue_priorities)

    def fetch(self) -> Sequence[Answer]:
        try:
            rows = client.ask_if_offered(self.runner, "sprio", "--local", "-h", "-o", "%i|%r|%Y")
        except ReadError as error:
            if "Only 'priority/multifactor'" not in str(error):  # sprio's last line
                raise
            return [Answer("basic", b"")]
        return [Answer(self.name, rows, "sprio's output")]

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        return Snapshot(facts=list(map(_priorities, answers)))


def _priorities(answer: Answer) -> Priorities:
    if answer.kind == "basic":
        return Priorities(None)
    text = answer.text()
    by_job: dict[str, dict[str, int]] = {}
    for job_id, partition, priority in _ROW.findall(text):
        by_job.setdefault(job_id, {})[partition] = int(priority)
    if text.strip() and not by_job:
        raise nonsense(answer.origin, text)
    return Priorities({job_id: each for job_id, each in by_job.items() if len(each) > 1})


def with_priorities(jobs: list[Job], facts: Sequence[Fact]) -> list[Job]:
    known = next((fact for fact in facts if isinstance(fact, Priorities)), None)
    if known is None:
        return jobs
    return [_with_own(job, known) if job.queue_priorities else job for job in jobs]


def _with_own(job: Job, known: Priorities) -> Job:
    if known.by_job is None:
        return job._replace(queue_priorities=())
    own = known.by_job.get(job.node_side_id or job.id, {})
    return job._replace(queue_priorities=tuple(map(own.get, job.queues)))

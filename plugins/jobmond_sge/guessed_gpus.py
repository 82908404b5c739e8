"""A file does not say whether `gpu=1` counts for each slot or for the job, nor what a host has."""

from __future__ import annotations

from jobmond.model import Run
from jobmond.toolkit.dialect import Dialect
from jobmond.toolkit.terminal import counted
from jobmond_sge import settings


class GuessedGpus:
    """Notes the runs whose GPUs were multiplied by their slots."""

    def __init__(self) -> None:
        self._runs = 0
        self._largest: Run | None = None

    def note(self, run: Run) -> None:
        if run.gpus and run.end_time and (run.cores or 0) > 1:
            self._runs += 1
            if not self._largest or run.gpus > (self._largest.gpus or 0):
                self._largest = run

    def warnings(self) -> list[str]:
        run = self._largest
        if not run or not (resource := Dialect.parse(run.dialect).gpus):
            return []
        return [
            f"{resource.name} was counted for each slot in {counted(self._runs, 'parallel run')}, "
            f"so job {run.id} has {run.gpus} GPUs; if it counts once for a job, name it in "
            f"{settings.PER_JOB.key}, and if not, set that to none"
        ]

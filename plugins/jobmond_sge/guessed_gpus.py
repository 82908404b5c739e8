"""A file does not say whether `gpu=1` counts for each slot or for the job, nor what a host has."""

from __future__ import annotations

from jobmond.model import Run
from jobmond.toolkit.dialect import Dialect
from jobmond.toolkit.terminal import counted
from jobmond_sge import settings

USUAL_MOST = 8  # GPUs in a host; only a run with more casts doubt on the guess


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
        resource = run and Dialect.parse(run.dialect).gpus
        if not (run and resource) or (run.gpus or 0) <= USUAL_MOST:
            return []
        return [
            f"{resource.name} was counted for each slot in {counted(self._runs, 'parallel run')}, "
            f"so job {run.id} has {run.gpus} GPUs, more than most hosts; if it counts once for "
            f"a job, name it in {settings.PER_JOB.key}, and if not, set that to none"
        ]

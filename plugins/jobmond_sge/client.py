"""Runs Grid Engine's commands."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from jobmond.backend import Answer
from jobmond.toolkit.memo import Kept
from jobmond.toolkit.runner import CommandError, Runner, inherited
from jobmond_sge import resources

FINDS_THE_MASTER = ("SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_EXECD_PORT")
RESOURCES_SECONDS = 3600  # for which the resources' definitions, and qstat's options, are kept


class Client:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._resources = Kept(lambda: self.run("qconf", "-sc"), RESOURCES_SECONDS)
        self._usage = Kept(lambda: self.run("qstat", "-help"), RESOURCES_SECONDS)

    def stream(self, command: str, *flags: str) -> Iterator[bytes]:
        # Times are printed in the client's zone, which they do not name.
        environment = {**inherited(*FINDS_THE_MASTER), "TZ": "UTC"}
        return self._runner.stream([self._program(command), *flags], environment)

    def run(self, command: str, *flags: str) -> bytes:
        return b"".join(self.stream(command, *flags))

    def resources(self) -> Answer:
        """The last good answer, or none: a site may keep qconf from this account."""
        with contextlib.suppress(CommandError):
            self._resources.refresh()
        return Answer(resources.KIND, self._resources.answer or b"", "qconf's output")

    def can_print_on_master(self) -> bool:
        """Whether qstat leaves its work to qmaster unless told not to, as in Open Cluster
        Scheduler 9.2. qmaster then prints times in its own zone, whatever TZ says."""
        with contextlib.suppress(CommandError):
            self._usage.refresh()
        return b"[-ectx " in (self._usage.answer or b"")

    def _program(self, command: str) -> str:
        """Torque, PBS and Slurm have a qstat too. Grid Engine's is the one beside qhost."""
        beside_qhost = os.path.join(os.path.dirname(self._runner.find("qhost") or ""), command)
        is_hidden = self._runner.find(command) != beside_qhost and os.path.isabs(beside_qhost)
        return beside_qhost if is_hidden and os.path.exists(beside_qhost) else command

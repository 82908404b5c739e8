"""Runs LSF's commands, with fewer fields if the server refuses one."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from jobmond.backend import Answer
from jobmond.toolkit.runner import CommandError, Runner, inherited
from jobmond_lsf.listing import HOSTS, JOBS, NO_JOBS, SIZES

FINDS_THE_CLUSTER = ("LSF_ENVDIR", "LSF_SERVERDIR", "LSF_BINDIR", "LSF_LIBDIR", "TZ")
# Without LSB_NTRIES, a command waits for ever for a LIM or an mbatchd that is down.
ALWAYS = {"LSB_NTRIES": "1", "LSB_DISPLAY_YEAR": "Y"}
RETRY_SECONDS = 3600  # after which the fields that were refused are tried again
_OUTAGE = re.compile(
    r"\bLIM\b|not responding|cannot connect|is down|try later|timed? ?out|LSF_ENVDIR|lsf\.conf",
    re.I,
)

_BASIC = (
    "jobid stat user queue job_name proj_name exec_host slots min_req_proc submit_time start_time "
    "finish_time run_time runtimelimit cpu_used max_mem combined_resreq effective_resreq "
    "pend_reason exit_code dependency exec_cwd error_file output_file"
)
_FURTHER = f"{_BASIC} jobindex nreq_slot nalloc_slot exit_reason estimated_start_time"
_SLOTS = "host_name status max njobs ssusp ususp rsv"
# Each command's arguments, the fullest first. `-X` names the hosts of a condensed group, and
# `-alloc` counts all the slots that an exclusive job holds.
ARGUMENTS: dict[str, Sequence[Sequence[str]]] = {
    JOBS: [
        ["-u", "all", "-a", "-X", "-json", "-o", fields]
        for fields in (f"{_FURTHER} gpu_num gpu_alloc", _FURTHER, _BASIC)
    ],
    HOSTS: [
        ["-X", "-alloc", "-json", "-o", f"{_SLOTS} ngpus ngpus_alloc comments"],
        ["-X", "-alloc", "-json", "-o", f"{_SLOTS} ngpus ngpus_alloc"],
        ["-X", "-json", "-o", _SLOTS],
    ],
    SIZES: [["-json", "-o", "HOST_NAME ncpus maxmem"], ["-w"]],
}


class Client:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.refusals: dict[str, list[CommandError]] = {}  # by command, one for each refused form
        self._reset_at = time.monotonic()

    def run(self, *argv: str) -> bytes:
        """LSF may say "No job found" on stderr, with any exit status. That is no error."""
        try:
            return self._runner.run(argv, {**inherited(*FINDS_THE_CLUSTER), **ALWAYS}, NO_JOBS)
        except CommandError as error:
            if NO_JOBS.search(error.stderr) and not _OUTAGE.search(error.stderr):
                return b"No job found"
            raise

    def ask(self, command: str) -> Answer:
        """IBM does not document how a field is refused, so any error but an outage counts."""
        if time.monotonic() - self._reset_at > RETRY_SECONDS:
            self.refusals, self._reset_at = {}, time.monotonic()
        refusals = list(self.refusals.get(command, ()))
        for arguments in ARGUMENTS[command][len(refusals) :]:
            try:
                output = self.run(command, *arguments)
            except CommandError as error:
                if _OUTAGE.search(error.stderr) or error.status < 0:
                    raise
                refusals.append(error)
            else:
                self.refusals[command] = refusals
                return Answer(command, output, f"the output of {command}")
        raise refusals[-1]

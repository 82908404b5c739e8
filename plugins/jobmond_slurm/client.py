"""Runs Slurm's commands."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from jobmond.errors import NotOffered, ReadError, ReadTimeout
from jobmond.toolkit.runner import CommandError, Runner, inherited

ENVIRONMENT = {
    "SLURM_TIME_FORMAT": "%s",
    "SLURM_BITSTR_LEN": "0",  # array ranges are not cut short
    "SQUEUE_ARRAY_UNIQUE": "1",  # up to 22.05: a held task is not merged into its queued array
    "TZ": "UTC",  # sacct takes times without a zone
}
FINDS_THE_CONTROLLER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_SACK_SOCKET")
# A field that this Slurm does not know, or a daemon that did not answer.
FAILED_DESPITE_EXIT_0 = re.compile(
    r"format specification|slurm_load_|Unable to contact|Socket timed out|talking to the database"
)
# The last of these is sacctmgr's last line.
NO_SLURMDBD = re.compile(
    "storage is disabled|supported accounting_storage|Only 'accounting_storage/slurmdbd'"
)


def ask(runner: Runner, *argv: str) -> bytes:
    return b"".join(_stream(runner, argv))


def ask_for_listing(runner: Runner, *argv: str) -> Iterator[bytes]:
    """Returns once the controller has answered. The rest is printed as it is read, and never held.

    The command is ended if the pieces are dropped unread.
    """
    pieces = _stream(runner, argv)
    return itertools.chain([next(pieces, b"")], pieces)


def _stream(runner: Runner, argv: tuple[str, ...]) -> Iterator[bytes]:
    env = {**inherited(*FINDS_THE_CONTROLLER), **ENVIRONMENT}
    try:
        yield from runner.stream(argv, env, fatal=FAILED_DESPITE_EXIT_0)
    except CommandError as error:
        error_type = ReadTimeout if "timed out" in error.stderr else ReadError
        raise error_type(str(error)) from None


def ask_if_offered(runner: Runner, *argv: str) -> bytes:
    """As `ask`, but raises NotOffered if the site lacks the command or slurmdbd."""
    if not runner.find(argv[0]):
        raise NotOffered(f"there is no {argv[0]}")
    try:
        return ask(runner, *argv)
    except ReadError as error:
        if NO_SLURMDBD.search(str(error)):
            raise NotOffered("there is no slurmdbd") from None
        raise

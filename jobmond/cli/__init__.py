"""The command line. Each command is a module here with `parser()` and `run(arguments)`."""

from __future__ import annotations

import argparse
import difflib
import importlib
import io
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from jobmond.errors import JobmondError, UsageError
from jobmond.toolkit.terminal import warn

COMMANDS = {
    "jobs": "list jobs, or show one in detail",
    "check": "test the settings, the schedulers and the way to Ganglia",
    "request": "explain a Torque node request",
    "topology": "watch the processes and threads of a job or command",
    "scaling": "compare saved topology reports of runs of different sizes",
}


class Parser(argparse.ArgumentParser):
    """Reports bad usage in one line, like every other expected error."""

    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments: "):
            known = [*COMMANDS, *re.findall(r"--[\w-]+", self.format_help())]
            for near in difflib.get_close_matches(message.split()[2], known, 1, cutoff=0.75):
                message += f" (did you mean {near}?)"
        raise UsageError(f"{message}; see '{self.prog} --help'")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # job names outrun any locale
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
        return status
    except JobmondError as error:
        warn(str(error))
        return error.exit_code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130


def _dispatch(argv: list[str]) -> int:
    # Options may stand before the command, as in `jobmond -c FILE check`.
    takes_value = ("-c", "--config", "--backend", "--input", "--target", "--record", "-p")
    name = "run"
    for index, word in enumerate(argv):
        if word in COMMANDS and (index == 0 or argv[index - 1] not in takes_value):
            name = argv.pop(index)
            break
    command = importlib.import_module(f"jobmond.cli.{name}")
    return int(command.run(command.parser().parse_args(argv)))

"""The command line. A command is a module with `add_arguments(parser)` and `run(arguments)`."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any, Callable, NoReturn

from jobmond.errors import JobmondError, UsageError, explain
from jobmond.polling import bundled
from jobmond.toolkit.terminal import warn

# Each command's module and summary. Only the one that runs is imported, for a quick start.
COMMANDS = {
    "status": ("jobmond.cli.status", "who holds the cluster, and why jobs wait"),
    "jobs": ("jobmond.cli.jobs", "list jobs, or show one in detail"),
    "nodes": ("jobmond.cli.nodes", "which nodes are out, why, and since when"),
    "alerts": ("jobmond.cli.alerts", "what has gone wrong, as a Nagios plugin"),
    "report": ("jobmond.cli.report", "who used the cluster, and what was wasted"),
    "import": ("jobmond.cli.importing", "load a scheduler's accounting files into the history"),
    "notify": ("jobmond.cli.notify", "tell users of their most wasteful jobs"),
    "check": ("jobmond.cli.check", "test the settings, the schedulers and the way to Ganglia"),
    "web-query": ("jobmond.cli.web_query", "answer the web page's questions about the history"),
    **bundled.COMMANDS,
    "topology": ("jobmond.cli.topology", "watch the processes and threads of a job or command"),
    "scaling": ("jobmond.cli.scaling", "compare saved topology reports of runs of different sizes"),
}
WITHOUT_A_COMMAND = "jobmond.cli.run"


class Parser(argparse.ArgumentParser):
    keeps_the_rest = False  # what follows `--` is another program's, and becomes `arguments.rest`
    # Given an error and the command's words, it reports the error and gives the exit code.
    on_error: Callable[[JobmondError, Sequence[str]], int] | None = None

    def parse_words(self, words: list[str]) -> argparse.Namespace:
        if not self.keeps_the_rest:
            return self.parse_intermixed_args(words)
        end = words.index("--") if "--" in words else len(words)
        return self.parse_intermixed_args(words[:end], argparse.Namespace(rest=words[end + 1 :]))

    def takes_next_word(self, word: str) -> bool | None:
        """Whether it is a flag that a value has to follow; None if it is not one of ours."""
        flags = {name: act.nargs != 0 for act in self._actions for name in act.option_strings}
        if not word.startswith("--"):  # short ones may be joined, as in -ru
            switches = "".join(name[1] for name in flags if len(name) == 2 and not flags[name])
            word = "-" + word[1:-1].lstrip(switches) + word[-1]
        by_prefix = next((flags[name] for name in flags if name.startswith(word)), None)
        return flags.get(word, by_prefix)

    def run(self, words: list[str]) -> int:
        arguments = None
        try:
            arguments = self.parse_words(words)
            status: int = arguments.run(arguments)
            return status
        except JobmondError as error:
            if self.on_error:
                return self.on_error(error, words)
            if _prints_json(arguments):
                from jobmond.views import no_answer  # here, since only an error needs it

                print(no_answer.as_json([str(error)]))
            raise

    def error(self, message: str) -> NoReturn:
        """Reports bad usage in one line, like every other expected error."""
        if message.startswith("unrecognized arguments: "):
            import difflib  # here, since only a mistake needs it

            known = [*COMMANDS, *re.findall(r"--[\w-]+", self.format_help())]
            for near in difflib.get_close_matches(message.split()[2], known, 1, cutoff=0.75):
                message += f" (did you mean {near}?)"
        raise UsageError(f"{message}; see '{self.prog} --help'")


def _prints_json(arguments: argparse.Namespace | None) -> bool:
    is_to_a_file = getattr(arguments, "output", None) not in (None, "-")
    return getattr(arguments, "format", None) == "json" and not is_to_a_file


def parser_of(command: str) -> Parser:
    """Of one of COMMANDS, or of jobmond itself if `command` is empty."""
    module: Any = importlib.import_module(COMMANDS[command][0] if command else WITHOUT_A_COMMAND)
    parser = Parser(prog=f"jobmond {command}".strip())
    parser.set_defaults(run=module.run)
    module.add_arguments(parser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a job's name may hold any character
    try:
        try:
            command, words = _take_command(list(sys.argv[1:] if argv is None else argv))
            if command:
                allow_hangup()
            return parser_of(command).run(words)
        finally:
            print(end="", flush=True)  # here, where an error can still be reported
    except JobmondError as error:
        warn(str(error))
        return error.exit_code
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try again as it exits
        if isinstance(error, BrokenPipeError):
            return 0
        warn(f"{error.filename or 'cannot write the output'}: {explain(error)}")
        return 1
    except KeyboardInterrupt:
        return 130


def allow_hangup() -> None:
    """SIGHUP is blocked during start-up, so that an early reload does not end the daemon."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])


def _take_command(words: list[str]) -> tuple[str, list[str]]:
    """The command, and the other words.

    argparse's subcommands will not do: a command's own options may stand before it, as in
    `jobmond --state queued jobs`, and an option may be repeated on both sides of it.
    """
    places = [place for place, word in enumerate(words) if word in COMMANDS]
    for place in places:
        candidates = [words[later] for later in places if later >= place]
        if not (place and _is_followed_by_value(words[place - 1], [*candidates, ""])):
            return words[place], words[:place] + words[place + 1 :]
    return "", words


def _is_followed_by_value(word: str, commands: Sequence[str]) -> bool:
    """The first of the commands that knows the word as a flag decides."""
    if not re.match(r"--?\w", word):
        return False
    answers = (parser_of(command).takes_next_word(word) for command in commands)
    return next((answer for answer in answers if answer is not None), False)

"""`jobmond` itself: the daemon, one poll, or a dry run."""

from __future__ import annotations

import argparse

from jobmond import __version__
from jobmond.cli import COMMANDS, Parser, options
from jobmond.errors import UsageError
from jobmond.toolkit.terminal import table, warn

FORMATS = ("table", "json", "gmetric", "prometheus")


def add_arguments(parser: Parser) -> None:
    commands = table((f"  jobmond {name}", summary) for name, (_, summary) in COMMANDS.items())
    parser.description = "Polls batch schedulers and sends their jobs and figures to Ganglia."
    parser.epilog = f"other commands, each with its own --help:\n{commands}"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    options.add_shared(parser, ganglia=True)
    add = parser.add_argument
    add("-p", "--pidfile", metavar="FILE", help="keep the daemon's process id in this file")
    add("--once", action="store_true", help="poll once, send, and exit")
    add("-n", "--dry-run", action="store_true", help="poll once, and print in place of sending")
    add("--format", choices=FORMATS, help="how a dry run prints (default: table)")
    add("--all", action="store_true", help="a dry run's table lists every graph and record")
    add("--record", metavar="DIR", help="poll once, and save the raw answers for --input DIR")
    add("-v", "--version", action="version", version=f"jobmond {__version__}")


def run(arguments: argparse.Namespace) -> int:
    only_prints = arguments.dry_run or arguments.record or arguments.format
    if arguments.from_ganglia and only_prints:
        raise UsageError("--from-ganglia sends nothing; to see what it reads, try jobmond status")
    if not arguments.dry_run:
        if (arguments.demo or arguments.input) and not arguments.target:
            warn("this is a dry run: --demo and --input send only to an explicit --target")
            arguments.dry_run = True
        elif arguments.record and not arguments.once:
            arguments.dry_run = True
        elif arguments.format or arguments.all:
            flag = "--format" if arguments.format else "--all"
            raise UsageError(f"{flag} is for a dry run; add --dry-run")
    # Imported here, so that --version and --help load nothing but the flags.
    if arguments.dry_run or arguments.once:
        from jobmond.cli import once

        return once.run(arguments)
    from jobmond.cli import overwriting
    from jobmond.daemon.loop import Daemon

    daemon = Daemon(options.chosen(arguments), arguments.pidfile)
    if arguments.pidfile:
        overwriting.refuse_as_pid_file(arguments.pidfile, daemon.own_files())
    return daemon.run()

"""`jobmond` itself: the daemon, one poll, or a dry run."""

from __future__ import annotations

import argparse

from jobmond import __version__
from jobmond.analysis.poll import Poll
from jobmond.assembly import Assembly, Options
from jobmond.cli import COMMANDS, Parser, allow_hangup, one_poll, options
from jobmond.daemon.loop import Daemon
from jobmond.errors import UsageError
from jobmond.ganglia.targets import no_target
from jobmond.output import Fault
from jobmond.pipeline import Pipeline
from jobmond.polling.sources.recording import Recording
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import table, warn
from jobmond.views import dry_run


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
    add("--format", choices=list(dry_run.FORMATS), help="how a dry run prints (default: table)")
    add("--all", action="store_true", help="a dry run's table lists every graph and record")
    add("--record", metavar="DIR", help="poll once, and save the raw answers for --input DIR")
    add("-v", "--version", action="version", version=f"jobmond {__version__}")


def run(arguments: argparse.Namespace) -> int:
    if arguments.from_ganglia and (arguments.dry_run or arguments.record or arguments.format):
        raise UsageError("--from-ganglia sends nothing; to see what it reads, try jobmond status")
    if not arguments.dry_run:
        if (arguments.demo or arguments.input) and not arguments.target:
            warn("this is a dry run: --demo and --input send only to an explicit --target")
            arguments.dry_run = True
        elif arguments.record and not arguments.once:
            arguments.dry_run = True
        elif arguments.format or arguments.all:
            raise UsageError(
                f"{'--format' if arguments.format else '--all'} is for a dry run; add --dry-run"
            )
    chosen = options.chosen(arguments)
    if arguments.dry_run or arguments.once:
        allow_hangup()
        if chosen.from_ganglia:
            return _store_once(Assembly(chosen))
        printed = (arguments.format or "table") if arguments.dry_run else None
        return _poll_once(chosen, printed, arguments.record, arguments.all)
    return Daemon(chosen, arguments.pidfile).run()


def _poll_once(
    chosen: Options, printed_as: str | None, record_in: str | None, wants_all: bool
) -> int:
    """Sends the poll, unless it is to be printed."""
    assembly = Assembly(chosen)
    route = assembly.route(required=not printed_as)
    recording = Recording(record_in) if record_in else None
    sources = assembly.sources(for_sending=not printed_as)
    if recording:
        sources = [recording.tap(source) for source in sources]
    if printed_as:
        pipelines, runs = assembly.for_dry_run(sources, route)
    else:
        pipelines = assembly.for_sending(sources, route, "wait")
    polls, faults = zip(*one_poll.for_each(pipelines, _poll_and_deliver))
    for pipeline, poll in zip(pipelines, polls):
        if not (printed_as or poll.error):
            assembly.warnings += pipeline.save_state()
    if recording:
        recording.save()
        assembly.warnings.append(f"the poll is saved in {record_in}; --input repeats it")
    if printed_as:
        hindrance = no_target(assembly.config) if chosen.live and not route.targets else None
        result = dry_run.Result(
            runs, assembly.unread, route, assembly.dmax, hindrance, Screen.of_stdout(), wants_all
        )
        print(dry_run.FORMATS[printed_as](result))
    distinct = dict.fromkeys(fault for some in faults for fault in some)
    return one_poll.conclude(assembly, polls, list(distinct))


def _store_once(assembly: Assembly) -> int:
    if not assembly.keeps_history:
        raise UsageError("with --from-ganglia, --once only adds to a history; give --history")
    polls, faults = zip(*one_poll.for_each(assembly.from_ganglia(stores=True), _poll_and_deliver))
    return one_poll.conclude(assembly, polls, [fault for some in faults for fault in some])


def _poll_and_deliver(pipeline: Pipeline) -> tuple[Poll, list[Fault]]:
    poll = pipeline.poll()
    return poll, [fault for faults in pipeline.deliver(poll).values() for fault in faults]

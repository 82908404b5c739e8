"""`jobmond` itself: the daemon, one poll, or a dry run."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from jobmond import __version__
from jobmond.cli import COMMANDS, Parser, dry_run, options
from jobmond.cli.outcome import conclude
from jobmond.cli.setup import Setup
from jobmond.config import settings
from jobmond.daemon import life
from jobmond.daemon.loop import Daemon, Plan
from jobmond.errors import ReadError, UsageError
from jobmond.feed import Feed, Poll
from jobmond.outputs.ganglia.gate import Metric
from jobmond.outputs.ganglia.sender import Sender, SendFault
from jobmond.outputs.ganglia.targets import Route, no_target
from jobmond.polling.sources.recording import Recording
from jobmond.toolkit.terminal import table, warn
from jobmond.toolkit.threads import run_parallel


def parser() -> argparse.ArgumentParser:
    commands = table((f"  jobmond {name}", summary) for name, summary in COMMANDS.items())
    parser = Parser(
        prog="jobmond",
        description="Polls batch schedulers and sends their jobs and figures to Ganglia.",
        epilog=f"other commands, each with its own --help:\n{commands}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    options.add_shared(parser)
    add = parser.add_argument
    add("-p", "--pidfile", metavar="FILE", help="keep the daemon's process id in this file")
    add("--once", action="store_true", help="poll once, send, and exit")
    add("-n", "--dry-run", action="store_true", help="poll once, and print in place of sending")
    add("--format", choices=list(dry_run.FORMATS), help="how a dry run prints (default: table)")
    add("--record", metavar="DIR", help="poll once, and save the raw answers for --input DIR")
    add("-v", "--version", action="version", version=f"jobmond {__version__}")
    return parser


def run(arguments: argparse.Namespace) -> int:
    if not arguments.dry_run:
        if (arguments.demo or arguments.input) and not arguments.target:
            warn("this is a dry run: --demo and --input send only to an explicit --target")
            arguments.dry_run = True
        elif arguments.record and not arguments.once:
            arguments.dry_run = True
        elif arguments.format:
            raise UsageError("--format is for a dry run; add --dry-run")
    if arguments.dry_run or arguments.once:
        return _poll_once(arguments)
    life.make_paths_absolute(arguments)
    return Daemon(lambda: make_plan(arguments), arguments.pidfile).run()


def make_plan(arguments: argparse.Namespace) -> Plan:
    setup = Setup(arguments)
    route = setup.route()
    feeds = _feeds(setup, route, None)
    if setup.unread:
        raise ReadError(setup.unread[0])
    return Plan(setup.config, feeds, _sender(setup, route), setup.warnings)


def _poll_once(arguments: argparse.Namespace) -> int:
    setup = Setup(arguments)
    route = setup.route(required=not arguments.dry_run)
    recording = Recording(arguments.record) if arguments.record else None
    feeds = _feeds(setup, route, recording)
    sender = None if arguments.dry_run else _sender(setup, route)

    def poll_and_send(feed: Feed) -> tuple[Poll, list[Metric], Sequence[SendFault]]:
        poll, metrics = feed.report()
        return poll, metrics, feed.send(metrics, sender) if sender else ()

    with setup.polling():
        polls, metrics, faults = zip(*run_parallel(poll_and_send, feeds).values())
    if recording:
        recording.save()
        setup.warnings.append(f"the poll is saved in {arguments.record}; --input repeats it")
    if not sender:
        hindrance = no_target(setup.config) if setup.live and not route.targets else None
        result = dry_run.Result(polls, metrics, setup.unread, route, _dmax(setup), hindrance)
        print(dry_run.FORMATS[arguments.format or "table"](result))
    return conclude(setup, polls, list(dict.fromkeys(one for some in faults for one in some)))


def _feeds(setup: Setup, route: Route, recording: Recording | None) -> list[Feed]:
    sources = setup.sources(route.xml)
    if recording:
        sources = [recording.tap(source) for source in sources]
    # Verdicts need gmond, and a dry run opens no socket to it.
    verdicts = setup.config[settings.VERDICTS] and not setup.arguments.dry_run
    return setup.feeds(sources, route, verdicts or setup.arguments.demo)


def _sender(setup: Setup, route: Route) -> Sender:
    if not route.targets:
        raise UsageError(no_target(setup.config))
    return Sender(route, _dmax(setup), setup.config[settings.SEND_RATE])


def _dmax(setup: Setup) -> int:
    return 2 * setup.config[settings.POLL_INTERVAL]

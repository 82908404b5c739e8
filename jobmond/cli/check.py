"""`jobmond check`: a line for each thing that has to work, with its remedy."""

from __future__ import annotations

import argparse
import os
import pwd
from collections.abc import Iterator, Sequence

from jobmond.backend import Finding
from jobmond.cli import Parser, check_ganglia, options
from jobmond.cli.setup import Setup
from jobmond.config import settings
from jobmond.errors import JobmondError, explain
from jobmond.feed import Feed, Poll
from jobmond.outputs.ganglia.gate import Metric
from jobmond.outputs.ganglia.targets import Route
from jobmond.toolkit.terminal import counted, first_few, table
from jobmond.toolkit.threads import run_parallel

EXIT_CODES = {"ok": 0, "warning": 1, "critical": 2}  # as Nagios and its kin expect
SERVICE_ACCOUNT = "jobmond"


def parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="jobmond check",
        description="Tests the settings, the schedulers and the way to Ganglia. "
        "Exits 0 if all is well, 1 on a warning, and 2 if something does not work.",
    )
    options.add_shared(parser, saved_output=False)
    return parser


def run(arguments: argparse.Namespace) -> int:
    findings = list(_findings(arguments))
    worst = max(findings, key=lambda finding: EXIT_CODES[finding.level])
    summary = "everything works" if worst.level == "ok" else f"{worst.subject}: {worst.text}"
    print(table([[f"jobmond {worst.level.upper()}: {summary}"]]))
    print(table((level.upper(), subject, text) for level, subject, text in findings))
    return EXIT_CODES[worst.level]


def _findings(arguments: argparse.Namespace) -> Iterator[Finding]:
    try:
        setup = Setup(arguments)
    except JobmondError as error:
        yield Finding("critical", "settings", str(error))
        return
    yield from _settings(setup)
    route: Route | None = None
    feeds: Sequence[Feed] = ()
    try:
        route = setup.route()
    except JobmondError as error:
        yield Finding("critical", "targets", str(error))
    try:
        feeds = setup.feeds(setup.sources(None), route or Route(), verdicts=False)
    except JobmondError as error:
        yield Finding("critical", "backends", str(error))
    with setup.polling():
        examined = list(run_parallel(_examine, feeds).values())
    for _, _, findings in examined:
        yield from findings
    polls = [poll for poll, _, _ in examined if not poll.error]
    if route:
        nodes = [node.name for poll in polls for node in poll.snapshot.nodes or ()]
        yield from check_ganglia.reach(setup.config, route, nodes)
    if any(feed.reporter.owns_monarch and not feed.reporter.domain for feed in feeds):
        advice = "Job Monarch's archiver, if you run it, needs one; give the host its full name"
        yield Finding("ok", "domain", f"this host has none. {advice}")
    if polls:
        metrics = [metric for _, some, _ in examined for metric in some]
        yield from check_ganglia.cost(setup.config, route or Route(), metrics)


def _settings(setup: Setup) -> Iterator[Finding]:
    config = setup.config
    always = (settings.BATCH_API, settings.POLL_INTERVAL, settings.TIMEOUT, settings.GMOND_CONF)
    for setting in setup.every_setting():
        if config.is_set(setting) or setting in always:
            text, origin = config.entry(setting)
            yield Finding("ok", "setting", f"{setting.key} = {text or '(empty)'} ({origin})")
    yield Finding("ok", "setting", "every other has its default; see jobmond.conf(5)")
    for warning in setup.warnings:
        yield Finding("warning", "setting", warning)
    if os.geteuid() == 0 and _has_account(SERVICE_ACCOUNT):
        advice = f"runuser -u {SERVICE_ACCOUNT} -- jobmond check"
        yield Finding("ok", "account", f"root sees more than the service does; also run: {advice}")


def _has_account(name: str) -> bool:
    try:
        return bool(pwd.getpwnam(name))
    except KeyError:
        return False


def _examine(feed: Feed) -> tuple[Poll, list[Metric], list[Finding]]:
    name, (poll, metrics) = feed.backend.name, feed.report()
    if poll.error:
        advice = "is the scheduler up, and can this account reach it?"
        return (
            poll,
            metrics,
            [Finding("critical", f"{name} poll", f"{explain(poll.error)} ({advice})")],
        )
    jobs, nodes = poll.snapshot.jobs or [], poll.snapshot.nodes
    text = counted(len(jobs), "job record") + (
        f" and {counted(len(nodes), 'node')}" if nodes else ""
    )
    findings = [Finding("ok", "poll", f"{text} in {poll.seconds:.2f} s")]
    if poll.seconds > feed.backend.config[settings.POLL_INTERVAL] / 2:
        findings.append(
            Finding("warning", "poll", "over half the interval; raise BATCH_POLL_INTERVAL")
        )
    findings += [Finding("warning", "poll", line) for line in first_few(poll.snapshot.problems)]
    try:
        for finding in feed.backend.check():
            findings.append(finding)
    except Exception as error:
        findings.append(Finding("warning", "check", explain(error)))
    return (
        poll,
        metrics,
        [finding._replace(subject=f"{name} {finding.subject}") for finding in findings],
    )

"""`jobmond check`: a line for each thing that has to work, with its remedy."""

from __future__ import annotations

import argparse
import os
import pwd
from collections.abc import Iterator, Sequence

from jobmond.backend import Finding
from jobmond.cli import Parser, check_ganglia, one_poll, options
from jobmond.cli.assembly import Assembly
from jobmond.config import settings
from jobmond.config.options import Options
from jobmond.errors import JobmondError, explain
from jobmond.ganglia.targets import Route
from jobmond.pipeline import Pipeline
from jobmond.queries.dry_run import DryRun
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import counted, first_few, table

EXIT_CODES = {"ok": 0, "warning": 1, "critical": 2}  # as Nagios and its kin expect
SERVICE_ACCOUNT = "jobmond"


def add_arguments(parser: Parser) -> None:
    parser.description = (
        "Tests the settings, the schedulers and the way to Ganglia. "
        "Exits 0 if all is well, 1 on a warning, and 2 if something does not work."
    )
    options.add_shared(parser, saved_output=False)


def run(arguments: argparse.Namespace) -> int:
    findings = list(_findings(options.chosen(arguments)))
    worst = max(findings, key=lambda finding: EXIT_CODES[finding.level])
    summary = "everything works" if worst.level == "ok" else f"{worst.subject}: {worst.text}"
    print(table([[f"jobmond {worst.level.upper()}: {summary}"]]))
    lines = [(level.upper(), subject, text) for level, subject, text in findings]
    print(Screen.of_stdout().table(lines, whole=(0, 1), wraps=[2]))
    return EXIT_CODES[worst.level]


def _findings(chosen: Options) -> Iterator[Finding]:
    try:
        assembly = Assembly(chosen)
    except JobmondError as error:
        yield Finding("critical", "settings", str(error))
        return
    yield from _settings(assembly)
    route: Route | None = None
    pipelines: Sequence[Pipeline] = ()
    runs: Sequence[DryRun] = ()
    try:
        route = assembly.route()
    except JobmondError as error:
        yield Finding("critical", "targets", str(error))
    try:
        pipelines, runs = assembly.for_dry_run(assembly.sources(), route or Route())
    except JobmondError as error:
        yield Finding("critical", "backends", str(error))
    for findings in one_poll.for_each(pipelines, _examine):
        yield from findings
    if route:
        nodes = [node for run in runs for node in run.poll.nodes or ()]
        backends = [pipeline.backend for pipeline in pipelines]
        yield from check_ganglia.reach(assembly.config, route, backends, nodes)
    if not all(run.poll.error for run in runs):
        metrics = [metric for run in runs for metric in run.metrics]
        yield from check_ganglia.cost(assembly.config, route or Route(), metrics)


def _settings(assembly: Assembly) -> Iterator[Finding]:
    config = assembly.config
    always = (settings.BATCH_API, settings.POLL_INTERVAL, settings.TIMEOUT, settings.GMOND_CONF)
    for setting in assembly.backends.every_setting():
        if config.is_set(setting) or setting in always:
            text, origin = config.entry(setting)
            yield Finding("ok", "setting", f"{setting.key} = {text or '(empty)'} ({origin})")
    yield Finding("ok", "setting", "every other has its default; see jobmond.conf(5)")
    for warning in assembly.warnings:
        yield Finding("warning", "setting", warning)
    if os.geteuid() == 0 and _has_account(SERVICE_ACCOUNT):
        advice = f"runuser -u {SERVICE_ACCOUNT} -- jobmond check"
        yield Finding("ok", "account", f"root sees more than the service does; also run: {advice}")


def _has_account(name: str) -> bool:
    try:
        return bool(pwd.getpwnam(name))
    except KeyError:
        return False


def _examine(pipeline: Pipeline) -> list[Finding]:
    findings = []
    try:
        for finding in _poll_and_check(pipeline):
            findings.append(finding)
    except Exception as error:
        findings.append(Finding("warning", "check", explain(error)))
    return [one._replace(subject=f"{pipeline.backend.name} {one.subject}") for one in findings]


def _poll_and_check(pipeline: Pipeline) -> Iterator[Finding]:
    poll = pipeline.poll()
    for faults in pipeline.deliver(poll).values():
        yield from (Finding("critical", "poll", fault.text) for fault in faults)
    if poll.error:
        advice = "is the scheduler up, and can this account reach it?"
        yield Finding("critical", "poll", f"{explain(poll.error)} ({advice})")
        return
    nodes = f" and {counted(len(poll.nodes), 'node')}" if poll.nodes else ""
    listed = counted(len(poll.jobs or ()), "job record") + nodes
    yield Finding("ok", "poll", f"{listed} in {poll.seconds:.2f} s")
    if poll.seconds > pipeline.backend.config[settings.POLL_INTERVAL] / 2:
        yield Finding("warning", "poll", "over half the interval; raise BATCH_POLL_INTERVAL")
    yield from (Finding("warning", "poll", line) for line in first_few(poll.problems))
    yield from pipeline.backend.check()

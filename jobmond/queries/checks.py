"""Does everything work? A finding for each thing that has to, with its remedy."""

from __future__ import annotations

import os
import pwd
from collections.abc import Iterator

from jobmond import assembly
from jobmond.backend import Finding
from jobmond.config import settings
from jobmond.config.options import Options
from jobmond.errors import JobmondError, explain
from jobmond.ganglia import checks as ganglia_checks
from jobmond.ganglia.targets import Route
from jobmond.notices import Notices
from jobmond.pipeline import Pipeline, for_each
from jobmond.prometheus import checks as prometheus_checks
from jobmond.queries import alert_checks, history_health, socket_health
from jobmond.queries.dry_run import Rehearsal, Result
from jobmond.site import Site
from jobmond.toolkit.terminal import counted, first_few

SERVICE_ACCOUNT = "jobmond"


def findings(options: Options, sends_a_test: bool = False) -> Iterator[Finding]:
    try:
        site = Site(options)
    except JobmondError as error:
        yield Finding("critical", "settings", str(error))
        return
    yield from _settings(site)
    yield from alert_checks.findings(site, sends_a_test)
    route: Route | None = None
    try:
        route = assembly.route(site)
    except JobmondError as error:
        yield Finding("critical", "targets", str(error))
    try:
        rehearsal = Rehearsal(site, Notices([], []), route or Route())
        pipelines, result = rehearsal.pipelines, rehearsal.result
    except JobmondError as error:
        yield Finding("critical", "backends", str(error))
        pipelines, result = [], Result((), (), Route(), 0)
    for of_backend in for_each(pipelines, _examine):
        yield from of_backend
    backends = [pipeline.backend for pipeline in pipelines]
    yield from history_health.findings(site, backends, is_thorough=True)
    yield from socket_health.findings(site, os.geteuid() not in (0, _uid_of(SERVICE_ACCOUNT)))
    if site.prometheus_path:
        yield from prometheus_checks.findings(site.prometheus_path, backends)
    if not site.sends_to_ganglia:
        yield _without_ganglia(site)
        return
    if route:
        nodes = [node for run in result.runs for node in run.poll.nodes or ()]
        yield from ganglia_checks.reach(site.config, route, backends, nodes)
    if not all(run.poll.error for run in result.runs):
        yield from ganglia_checks.cost(site.config, route or Route(), result.metrics)


def _without_ganglia(site: Site) -> Finding:
    if site.prometheus_path:
        return Finding("ok", "targets", "GANGLIA is 0, so figures go only to Prometheus")
    if site.config[settings.HISTORY]:
        return Finding("ok", "targets", "GANGLIA is 0, so polls go only to the history")
    return Finding("critical", "targets", "GANGLIA and HISTORY are both 0, so polls go nowhere")


def _settings(site: Site) -> Iterator[Finding]:
    config = site.config
    always = (settings.BATCH_API, settings.POLL_INTERVAL, settings.TIMEOUT, settings.GMOND_CONF)
    for setting in site.backends.every_setting():
        if config.is_set(setting) or setting in always:
            text, origin = config.entry(setting)
            yield Finding("ok", "setting", f"{setting.key} = {text or '(empty)'} ({origin})")
    yield Finding("ok", "setting", "every other has its default; see jobmond.conf(5)")
    for warning in site.warnings():
        yield Finding("warning", "setting", warning)
    if os.geteuid() == 0 and _uid_of(SERVICE_ACCOUNT) is not None:
        advice = f"runuser -u {SERVICE_ACCOUNT} -- jobmond check"
        yield Finding("ok", "account", f"root sees more than the service does; also run: {advice}")


def _uid_of(name: str) -> int | None:
    try:
        return pwd.getpwnam(name).pw_uid
    except KeyError:
        return None


def _examine(pipeline: Pipeline) -> list[Finding]:
    results = []
    try:
        for finding in _poll_and_check(pipeline):
            results.append(finding)
    except Exception as error:
        results.append(Finding("warning", "check", explain(error)))
    name = pipeline.backend.name
    return [finding._replace(subject=f"{name} {finding.subject}") for finding in results]


def _poll_and_check(pipeline: Pipeline) -> Iterator[Finding]:
    poll, faults = pipeline.poll_and_deliver()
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

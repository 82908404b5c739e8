"""Puts a site's pipelines together, for the daemon and for the commands alike.

>>> from jobmond.config.options import Options
>>> site = Site(Options(demo=True))
>>> all(pipeline(site, source).poll().jobs for source in sources(site, Notices([], [])))
True
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Callable

from jobmond.analysis.alerts import rules_in_force
from jobmond.analysis.analyst import Analyst
from jobmond.analysis.usage import NodeReport
from jobmond.backend import Accounting, Backend
from jobmond.config import settings
from jobmond.demo import nodes as demo_nodes
from jobmond.demo.analyst import DemoAnalyst
from jobmond.errors import ReadError, UsageError
from jobmond.ganglia import node_reports
from jobmond.ganglia.mirror import Mirror
from jobmond.ganglia.readback import OPTIONAL_SECONDS, SharedReading
from jobmond.ganglia.senders import heartbeat_of
from jobmond.ganglia.targets import Route, find_route
from jobmond.model import Job
from jobmond.notices import Notices
from jobmond.output import Output
from jobmond.pipeline import AskNodes, Pipeline
from jobmond.polling.poller import Collecting, Poller
from jobmond.polling.sources import choose
from jobmond.polling.sources.source import Ping, Source
from jobmond.site import Site
from jobmond.state import StateFolder


def sources(
    site: Site, notices: Notices, with_accounting: bool = False, with_pings: bool = False
) -> list[Source]:
    """One for each backend. Only the history has a use for the accounting collectors.

    Without them, `with_pings` still finds out whether accounting answers, if a rule wants that.
    """
    if site.options.inputs:
        chosen, refused = choose.from_files(site.backends, site.options.inputs)
        notices.failures.extend(refused)
        return chosen
    chosen = choose.demo(site.backends) if site.options.demo else choose.live(site.backends)
    wants_pings = with_pings and site.options.live and "collector" in rules_in_force(site.config)
    for source in () if with_accounting else chosen:
        pings = [
            Ping(part.backend, part.collector)
            for part in source.of_collectors
            if wants_pings and isinstance(part.collector, Accounting)
        ]
        source.keep_collectors(lambda collector: not isinstance(collector, Accounting))
        source.of_collectors = [*source.of_collectors, *pings]
    return chosen


def route(site: Site) -> Route:
    """Made-up and saved jobs go only to an explicit target, never to the site's by accident."""
    if not (site.options.live or site.options.targets):
        return Route()
    if not site.sends_to_ganglia:
        return Route(xml=site.config[settings.GMOND_XML])
    return find_route(site.config, site.options.targets)


def optional_route(site: Site, notices: Notices) -> Route:
    """For a command that sends nothing, and so can do with a bad gmond.conf."""
    try:
        return route(site)
    except UsageError as error:
        notices.warnings.append(str(error))
        return Route()


def gmond_reading(site: Site, polled: Sequence[Source], way: Route) -> SharedReading:
    heartbeats = [heartbeat_of(source.backend.name) for source in polled]
    return SharedReading(way.xml, site.config, (node_reports.PREFIX, *heartbeats))


def nodes_asker(site: Site, gmond: SharedReading, is_required: bool) -> AskNodes:
    """Unless gmond `is_required`, one that cannot be read is the same as one without reports."""

    def from_gmond(*_: object) -> Mapping[str, NodeReport]:
        try:
            return node_reports.in_gmond(gmond.hosts(None if is_required else OPTIONAL_SECONDS))
        except ReadError:
            if is_required:
                raise
            return {}

    if site.options.inputs:  # what the nodes do now says nothing of saved jobs
        return lambda *_: {}
    return demo_nodes.reports if site.options.demo else from_gmond


def pipeline(
    site: Site,
    source: Source,
    collecting: Collecting = "never",
    ask_nodes: AskNodes | None = None,
    outputs: Sequence[Output] = (),
    state: StateFolder | None = None,
    ended: Iterable[Job] = (),
) -> Pipeline:
    def collected_until() -> float | None:
        return next(filter(None, (output.collected_until() for output in outputs)), None)

    ended = itertools.chain(ended, *(output.recently_ended() for output in outputs))
    poller = Poller(source, site.domain, collecting, collected_until)
    state = state or StateFolder(site.state_folder)
    analyst_type = DemoAnalyst if site.options.demo else Analyst
    return Pipeline.of(poller, outputs, state, ask_nodes, ended, analyst_type)


def from_ganglia(
    site: Site,
    notices: Notices,
    is_daemon: bool = False,
    outputs_of: Callable[[Backend], Sequence[Output]] | None = None,
    state: StateFolder | None = None,
) -> list[Pipeline]:
    """Pipelines that ask no scheduler, but read another daemon's polls back.

    Outputs get only whole polls. A command also shows a part, and says that it is one.
    """
    target, gmond = next(iter(site.options.targets), None), optional_route(site, notices).xml
    keeps_history = outputs_of is not None
    mirror = Mirror(site.config, target, gmond, is_daemon, keeps_history, notices.warnings.append)
    pipelines = []
    for name in site.backends.named_anywhere() or mirror.backends():
        backend, make_poll = site.backends.get_or_blank(name), functools.partial(mirror.poll, name)
        outputs = outputs_of(backend) if outputs_of else ()
        folder = state if state and outputs else StateFolder("")
        pipelines.append(Pipeline(backend, make_poll, outputs, folder, {}))
    return pipelines

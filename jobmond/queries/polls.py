"""The present: one poll of each backend, from its scheduler or from Ganglia's copy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Callable, NamedTuple

from jobmond import assembly
from jobmond.analysis.poll import Poll
from jobmond.backend import Collector
from jobmond.errors import UsageError
from jobmond.ganglia.readback import SharedReading
from jobmond.history.output import recently_ended
from jobmond.model import Job
from jobmond.notices import Notices
from jobmond.pipeline import Pipeline, for_each
from jobmond.site import SERVICE_FOLDER, Site
from jobmond.state import StateFolder


class Cluster(NamedTuple):
    polls: list[Poll]
    gmond: SharedReading | None  # the reading that they have used, unless they are from Ganglia


def of_jobs(site: Site, notices: Notices, needs_usage: bool, explains: bool = False) -> list[Poll]:
    """Unless it `needs_usage`, a missing gmond is not worth a warning.

    No collector is asked, or if it `explains`, only those that add to waiting jobs.
    """
    if site.options.from_ganglia:
        return for_each(assembly.from_ganglia(site, notices), Pipeline.poll)
    route, sources = assembly.optional_route(site, notices), assembly.sources(site, notices)
    ask = assembly.nodes_asker(site, assembly.gmond_reading(site, sources, route), needs_usage)
    for source in sources:
        source.keep_collectors(lambda collector: explains and collector.is_for_jobs)
    pipelines = [assembly.pipeline(site, source, "wait", ask) for source in sources]
    return for_each(pipelines, Pipeline.poll)


def of_cluster(
    site: Site, notices: Notices, needs: Callable[[Collector], bool], with_workflows: bool = False
) -> Cluster:
    """Of the batch schedulers, with those of their collectors that it `needs`."""
    gmond, pipelines = None, []
    if site.options.from_ganglia:
        pipelines = assembly.from_ganglia(site, notices)
    else:
        route = assembly.optional_route(site, notices)
        sources = assembly.sources(site, notices, with_pings=True)
        gmond = assembly.gmond_reading(site, sources, route)
        ask = assembly.nodes_asker(site, gmond, is_required=False)
        for source in sources:
            source.keep_collectors(needs)
            ended = _recently_ended(site, source.backend.name)
            state = _daemons_state(site)
            pipelines.append(assembly.pipeline(site, source, "wait", ask, (), state, ended))
    chosen = [
        pipeline
        for pipeline in pipelines
        if pipeline.backend.batch or (with_workflows and not pipeline.backend.on_every_node)
    ]
    if not chosen:
        raise UsageError(f"{pipelines[0].backend.name} is no batch scheduler; try jobmond jobs")
    return Cluster(for_each(chosen, Pipeline.poll), gmond)


def _daemons_state(site: Site) -> StateFolder:
    """It is only read, for what the daemon has seen of nodes. It is closed to most accounts."""
    return StateFolder((site.state_folder or SERVICE_FOLDER) if site.options.live else "")


def _recently_ended(site: Site, backend: str) -> Iterator[Job]:
    """From the history. An account that may not read it has only the scheduler's few minutes."""
    if site.options.live:
        yield from recently_ended(site.history_path, backend)

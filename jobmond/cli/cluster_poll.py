"""The polls of the commands that show the cluster, and the note on how old those are."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Callable

from jobmond.analysis.poll import Poll
from jobmond.backend import Collector
from jobmond.cli.assembly import Assembly
from jobmond.cli.one_poll import for_each
from jobmond.errors import UsageError
from jobmond.history.output import recently_ended
from jobmond.model import Job
from jobmond.pipeline import Pipeline
from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import counted, span


def polls(
    assembly: Assembly, asks: Callable[[Collector], bool], is_batch_only: bool = True
) -> list[Poll]:
    """For `status`, `nodes` and `alerts`. `asks` chooses the collectors that are needed."""
    if assembly.options.from_ganglia:
        pipelines = assembly.from_ganglia()
    else:
        route, sources = assembly.route(required=False), assembly.sources()
        for source in sources:
            source.of_collectors = [
                one for one in source.of_collectors if one.collector and asks(one.collector)
            ]
        ended = functools.partial(_recently_ended, assembly)
        pipelines = assembly.for_listing(sources, route, collecting="wait", ended=ended)
    chosen = [
        one
        for one in pipelines
        if one.backend.batch or not (is_batch_only or one.backend.on_every_node)
    ]
    if not chosen:
        raise UsageError(f"{pipelines[0].backend.name} is no batch scheduler; try jobmond jobs")
    return for_each(chosen, Pipeline.poll)


def _recently_ended(assembly: Assembly, backend: str) -> Iterator[Job]:
    """From the history. An account that may not read it has only the scheduler's few minutes."""
    if assembly.options.live:
        yield from recently_ended(assembly.history_path, backend)


def notes_on_age(polls: Sequence[Poll]) -> list[str]:
    """For polls from Ganglia: how old they are, and what they lack."""
    return [
        f"{poll.backend}: from Ganglia, {span(poll.age_seconds)} old"
        + (f"; the cap left out {counted(poll.omitted, 'job record')}." if poll.omitted else ".")
        for poll in polls
        if poll.age_seconds is not None
    ]


def show(screen: Screen, text: str, polls: Sequence[Poll]) -> None:
    print("\n\n".join(filter(None, (text, screen.prose("\n".join(notes_on_age(polls)))))))

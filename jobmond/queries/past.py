"""The history that a question is put to: the site's, or one made for `--demo` or `--input`."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterator

from jobmond import assembly
from jobmond.analysis.poll import Poll
from jobmond.demo import nodes as demo_nodes
from jobmond.demo import past as demo_past
from jobmond.errors import ReadError
from jobmond.history import file, importing, outage_watch, sightings, store
from jobmond.history.journal import Import
from jobmond.history.watcher import Watcher
from jobmond.notices import Notices
from jobmond.pipeline import Pipeline, for_each
from jobmond.polling.sources import choose
from jobmond.polling.sources.accounting_file import AccountingFile
from jobmond.polling.sources.source import Source
from jobmond.site import Site


def chosen_backends(site: Site) -> list[str]:
    """Empty for all, unless --backend is given: a site's past may have had another scheduler."""
    return site.backends.named() if site.backends.are_chosen_by_flag else []


@contextlib.contextmanager
def history(site: Site, notices: Notices) -> Iterator[sqlite3.Connection]:
    if site.options.live:
        with file.reading(site.history_path) as connection:
            yield connection
        return
    with file.in_memory() as connection:
        if site.options.demo:
            for poll in _polls(site, assembly.sources(site, notices)):
                demo_past.fill(connection, poll)
        else:
            _load_listings(site, notices, connection, _load_accounting(site, notices, connection))
        yield connection


def _load_accounting(site: Site, notices: Notices, connection: sqlite3.Connection) -> list[str]:
    """Loads the inputs that are accounting files, and returns the others."""
    readers = choose.readers_of_files(site.backends)
    others, unfinished, into = [], 0, Import(connection)
    for path in site.options.inputs:
        if os.path.isdir(path):  # a recording
            others.append(path)
            continue
        with AccountingFile(path) as source:
            if reader := source.reader_among(readers):
                tally = importing.Tally()
                importing.load_file(site, notices, into, source, reader, tally)
                unfinished += tally.unfinished
            elif path == "-":
                raise source.refusal()
            else:
                others.append(path)
    if unfinished:
        notices.warnings.append(f"jobs that had not ended, and are left out: {unfinished:,}")
    return others


def _load_listings(
    site: Site, notices: Notices, connection: sqlite3.Connection, paths: list[str]
) -> None:
    sources, refused = choose.from_files(site.backends, paths) if paths else ([], [])
    notices.failures.extend(refused)
    for poll in _polls(site, sources):
        runs = Watcher().changes(poll.jobs or (), int(poll.as_of))
        with file.transaction(connection):
            store.add_runs(connection, poll.backend, runs)
            if nodes := sightings.of(poll.nodes or (), poll.jobs or ()):
                outage_watch.add_poll(connection, poll.backend, poll.as_of, nodes, 0, {})


def _polls(site: Site, sources: list[Source]) -> Iterator[Poll]:
    ask_nodes = demo_nodes.reports if site.options.demo else None
    batch = [source for source in sources if source.backend.batch]
    pipelines = [assembly.pipeline(site, source, ask_nodes=ask_nodes) for source in batch]
    for poll in for_each(pipelines, Pipeline.poll):
        if poll.failure:
            raise ReadError(poll.failure)
        yield poll

"""For the commands that do not use the queries yet."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Callable

from jobmond.analysis.usage import NodeReport
from jobmond.backend import Accounting, Backend
from jobmond.config import file, settings, verdict_settings
from jobmond.config.options import DEFAULT_CONFIG, Options
from jobmond.config.setting import Config, Entry, Setting
from jobmond.demo import nodes as demo_nodes
from jobmond.errors import ReadError, UsageError
from jobmond.ganglia import node_reports
from jobmond.ganglia.cap import StringBudget
from jobmond.ganglia.encoder import Encoder
from jobmond.ganglia.mirror import Mirror
from jobmond.ganglia.output import Ganglia
from jobmond.ganglia.readback import OPTIONAL_SECONDS, SharedReading
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.senders import SenderWatch, heartbeat_of
from jobmond.ganglia.targets import (
    Route,
    cleanup_seconds,
    find_route,
    no_target,
    string_cap,
)
from jobmond.model import Job
from jobmond.output import Output
from jobmond.pipeline import AskNodes, Pipeline
from jobmond.polling.backends import BY_FLAG, Backends
from jobmond.polling.policy import own_domain
from jobmond.polling.poller import Collecting, Poller
from jobmond.polling.sources import choose
from jobmond.polling.sources.source import Source
from jobmond.queries.dry_run import DryRun
from jobmond.state import StateFolder

if TYPE_CHECKING:
    from jobmond.history.output import History

SERVICE_FOLDER = "/var/lib/jobmond"
HISTORY_NAME = "history.sqlite"


class Assembly:
    """After a reload, `earlier` is the assembly that this one replaces."""

    def __init__(self, options: Options, earlier: Assembly | None = None) -> None:
        self.options = options
        self.config = _load_config(options)
        self.config.validate(settings.ALL)
        self.backends = Backends(self.config)
        # Made-up and saved jobs must not get into the site's state.
        folder = _state_folder(self.config) if options.live else ""
        self.state: StateFolder = StateFolder(folder, earlier.state if earlier else None)
        self.domain = own_domain()
        self.dmax = 2 * self.config[settings.POLL_INTERVAL]
        self.warnings = self._warnings_about_settings()
        self.unread: list[str] = []  # a message for each input that was refused
        self.gmond: SharedReading | None = None  # the reading that a listing has used

    def route(self, required: bool = True) -> Route:
        """Made-up and saved jobs go only to an explicit target, never to the site's by accident."""
        if not (self.options.live or self.options.targets):
            return Route()
        try:
            return find_route(self.config, self.options.targets)
        except UsageError as error:
            if required:
                raise
            self.warnings.append(str(error))
            return Route()

    @property
    def history_path(self) -> str:
        """For a command that reads or imports, which takes the service's if no other is named."""
        return self._named_history() or os.path.join(SERVICE_FOLDER, HISTORY_NAME)

    @property
    def keeps_history(self) -> bool:
        """Whether polls that are sent are also stored."""
        is_on = self.options.history_path or self.config[settings.HISTORY]
        return bool(self.options.live and is_on and self._named_history())

    def _named_history(self) -> str:
        folder = _state_folder(self.config)
        in_folder = folder and os.path.join(folder, HISTORY_NAME)
        return self.options.history_path or self.config[settings.HISTORY_FILE] or in_folder

    def sources(self, for_sending: bool = False) -> list[Source]:
        if self.options.inputs:
            sources, self.unread = choose.from_files(self.backends, self.options.inputs)
            return sources
        sources = choose.demo(self.backends) if self.options.demo else choose.live(self.backends)
        if for_sending and self.keeps_history:
            return sources
        for source in sources:  # only the history has a use for accounting
            source.of_collectors = [
                one for one in source.of_collectors if not isinstance(one.collector, Accounting)
            ]
        return sources

    def for_sending(
        self, sources: Sequence[Source], route: Route, collecting: Collecting
    ) -> list[Pipeline]:
        if not route.targets:
            raise UsageError(no_target(self.config))
        sender = Sender(route, self.dmax, self.config[settings.SEND_RATE])
        with_verdicts = self.config[verdict_settings.IS_ON] or self.options.demo
        gmond = self._gmond(sources, route)
        ask_nodes = self._ask_nodes(gmond, is_expected=True) if with_verdicts else None
        outputs = [
            Ganglia(encoder, sender, SenderWatch(encoder.backend.name, gmond))
            for encoder in self._encoders(sources, route)
        ]
        if self.options.history_path and not self.options.live:
            self.warnings.append(
                "made-up and saved jobs stay out of the history; see jobmond import"
            )
        return [
            self._with_history(source, collecting, ask_nodes, output)
            if self.keeps_history and source.backend.batch
            else self._pipeline(source, collecting, ask_nodes, output)
            for source, output in zip(sources, outputs)
        ]

    def for_dry_run(
        self, sources: Sequence[Source], route: Route
    ) -> tuple[list[Pipeline], list[DryRun]]:
        """A dry run opens no socket to gmond, so only the demo has verdicts."""
        ask_nodes = demo_nodes.reports if self.options.demo else None
        runs = [DryRun(encoder) for encoder in self._encoders(sources, route)]
        return [
            self._pipeline(one, "wait", ask_nodes, run) for one, run in zip(sources, runs)
        ], runs

    def for_listing(
        self,
        sources: Sequence[Source],
        route: Route,
        gmond_expected: bool = False,
        collecting: Collecting = "never",
        ended: Callable[[str], Iterable[Job]] = lambda backend: (),
    ) -> list[Pipeline]:
        """With verdicts, and without outputs: the caller shows the polls itself."""
        self.gmond = self._gmond(sources, route)
        ask_nodes = self._ask_nodes(self.gmond, gmond_expected)
        return [
            self._pipeline(source, collecting, ask_nodes, ended=ended(source.backend.name))
            for source in sources
        ]

    def from_ganglia(self, is_daemon: bool = False, stores: bool = False) -> list[Pipeline]:
        """They ask no scheduler, and send nothing. With `stores`, they keep the history."""
        target = next(iter(self.options.targets), None)
        gmond = self.route(required=False).xml
        mirror = Mirror(self.config, target, gmond, is_daemon, self.warnings.append)
        pipelines = []
        for name in self.backends.named_anywhere() or mirror.backends():
            backend = self.backends.get_or_blank(name)
            has_history = stores and self.keeps_history and backend.batch
            outputs = [self._history(backend, is_daemon)] if has_history else []
            make_poll = functools.partial(mirror.poll, name)
            pipelines.append(Pipeline(backend, make_poll, outputs, StateFolder(""), {}))
        return pipelines

    def _pipeline(
        self,
        source: Source,
        collecting: Collecting,
        ask_nodes: AskNodes | None,
        *outputs: Output,
        ended: Iterable[Job] = (),
    ) -> Pipeline:
        poller = Poller(source, self.domain, collecting)
        return Pipeline.of(poller, outputs, self.state, ask_nodes, ended)

    def _with_history(
        self, source: Source, collecting: Collecting, ask_nodes: AskNodes | None, first: Output
    ) -> Pipeline:
        history = self._history(source.backend, is_daemon=collecting == "background")
        poller = Poller(source, self.domain, collecting, history.collected_until)
        return Pipeline.of(
            poller, [first, history], self.state, ask_nodes, history.recently_ended()
        )

    def _history(self, backend: Backend, is_daemon: bool) -> History:
        # Imported here, so that the daemon on each compute node does without SQLite.
        from jobmond.history.output import History

        patience = min(self.config[settings.POLL_INTERVAL] / 5, 2) if is_daemon else None
        return History(self.history_path, backend.name, self.config, patience)

    def _encoders(self, sources: Sequence[Source], route: Route) -> list[Encoder]:
        backends = [source.backend for source in sources]
        owner = next((backend for backend in backends if backend.monarch), None)
        # A poll's strings may be sent until the next one begins. Then they expire, and are deleted.
        kept = self.config[settings.POLL_INTERVAL] + self.dmax + cleanup_seconds(self.config)
        budget = StringBudget(string_cap(self.config, route), [one.name for one in backends], kept)
        return [Encoder(one, one is owner, self.domain, budget) for one in backends]

    def _gmond(self, sources: Sequence[Source], route: Route) -> SharedReading:
        heartbeats = [heartbeat_of(source.backend.name) for source in sources]
        return SharedReading(route.xml, self.config, (node_reports.PREFIX, *heartbeats))

    def _ask_nodes(self, gmond: SharedReading, is_expected: bool) -> AskNodes:
        def from_gmond(*_: object) -> Mapping[str, NodeReport]:
            seconds = None if is_expected else OPTIONAL_SECONDS
            try:
                hosts = gmond.hosts(seconds)
            except ReadError:
                if is_expected:
                    raise
                return {}
            return node_reports.in_gmond(hosts)

        if self.options.inputs:  # what the nodes do now says nothing of saved jobs
            return lambda *_: {}
        return demo_nodes.reports if self.options.demo else from_gmond

    def _warnings_about_settings(self) -> list[str]:
        warnings = list(self.config.warnings)
        for setting in (settings.BATCH_PATH, settings.PLUGIN_PATH):
            origin = self.config.entry(setting).origin
            missing = [folder for folder in self.config[setting] if not os.path.isdir(folder)]
            warnings += [f"{origin}: {setting.key} has no folder {one}" for one in missing]
        if self.config.entries.keys() - {setting.key for setting in settings.ALL}:
            warnings += file.unknown_keys(self.config, self.backends.every_setting())
        return warnings


def _state_folder(config: Config) -> str:
    from_systemd = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
    return config[settings.STATE_DIRECTORY] or from_systemd


def _load_config(options: Options) -> Config:
    path = options.config_path
    # The site's filters would hide the made-up jobs, so the demo takes only an explicit file.
    if path is None and not options.demo and os.path.exists(DEFAULT_CONFIG):
        path = DEFAULT_CONFIG

    def read(known: Sequence[Setting[Any]]) -> Config:
        config = Config() if path is None else file.load(path, known)
        if options.backends:
            config.entries[settings.BATCH_API.key] = Entry(",".join(options.backends), BY_FLAG)
        return config

    config = read(settings.ALL)
    # A site's backend may have a key of one word, which is easier to tell once it is known.
    names = re.findall(r"\w+", config.entry(settings.BATCH_API).text)  # a key may have joined it
    declared = Backends(config).settings_of(names)
    one_word = [setting for setting in declared if "_" not in setting.key]
    return read([*settings.ALL, *one_word]) if one_word else config

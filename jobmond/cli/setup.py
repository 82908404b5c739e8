"""What the options and the settings add up to: backends, their sources, and the targets."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from jobmond.analysis.verdicts import Judge
from jobmond.backend import Answer, Backend
from jobmond.config import file, settings
from jobmond.config.setting import Config, Entry, Setting
from jobmond.errors import ReadError, UsageError
from jobmond.feed import Feed
from jobmond.outputs.ganglia.encoder import Reporter, StringBudget
from jobmond.outputs.ganglia.targets import Route, find_route, string_cap
from jobmond.polling import registry
from jobmond.polling.policy import own_domain
from jobmond.polling.sources import recording, saved_output
from jobmond.polling.sources.demo import Demo
from jobmond.polling.sources.source import Fixed, Live, Source
from jobmond.toolkit.network import Address
from jobmond.toolkit.runner import Runner


class Setup:
    """The settings, sources and targets that a command line stands for."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.live = not (arguments.demo or arguments.input)
        self.config = _load_config(arguments)
        self.warnings = list(self.config.warnings)
        self.unread: list[str] = []  # inputs that were refused
        self._backends: dict[str, Backend] = {}
        for setting in settings.ALL:
            self.config[setting]  # a bad value shows now, not at some later poll
        for setting in (settings.BATCH_PATH, settings.PLUGIN_PATH):
            origin = self.config.entry(setting).origin
            missing = [folder for folder in self.config[setting] if not os.path.isdir(folder)]
            self.warnings += [f"{origin}: {setting.key} has no folder {one}" for one in missing]
        if self.config.entries.keys() - {setting.key for setting in settings.ALL}:
            self.warnings += file.unknown_keys(self.config, self.every_setting())

    def route(self, required: bool = True) -> Route:
        """Made-up and saved jobs go only to an explicit target, never to the site's by accident."""
        if not (self.live or self.arguments.target):
            return Route()
        try:
            return find_route(self.config, self.arguments.target)
        except UsageError as error:
            if required:
                raise
            self.warnings.append(str(error))
            return Route()

    def sources(self, gmond: Address | None, gmond_expected: bool = True) -> list[Source]:
        """`gmond` is where live sources get the nodes' figures, if they are asked for them."""
        if self.arguments.input:
            return self._saved(self.arguments.input)
        if self.live:
            names = self._named() or self._detected()
            return [Live(self.backend(name), gmond, gmond_expected) for name in names]
        chosen = self._named() if self.arguments.backend else registry.BUNDLED
        demos: list[Source] = [
            Demo(one) for one in map(self.backend, chosen) if type(one).demo is not Backend.demo
        ]
        if not demos:
            raise UsageError(f"{' and '.join(chosen)} has no demo; leave out --backend")
        return demos

    def feeds(self, sources: Sequence[Source], route: Route, verdicts: bool) -> list[Feed]:
        backends = [source.backend for source in sources]
        owner = next((backend for backend in backends if backend.monarch), None)
        budget = StringBudget(string_cap(self.config, route), [one.name for one in backends])
        domain = own_domain()
        judge = Judge(self.config) if verdicts else None
        return [
            Feed(one, Reporter(one.backend, one.backend is owner, domain, budget), judge)
            for one in sources
        ]

    def backend(self, name: str) -> Backend:
        if name not in self._backends:
            kind = self._find(name)
            for setting in kind.settings:
                self.config[setting]
            self._backends[name] = kind(name, self.config, self._runner())
        return self._backends[name]

    def every_setting(self) -> list[Setting[Any]]:
        """Of jobmond, of the bundled backends, and of those of the site's own that it uses."""
        found = list(settings.ALL)
        for name in dict.fromkeys([*registry.BUNDLED, *self.config[settings.BATCH_API]]):
            with contextlib.suppress(UsageError):  # reported where the backend is needed
                found += self._find(registry.canonical(name)).settings
        return list(dict.fromkeys(found))

    @contextlib.contextmanager
    def polling(self) -> Iterator[None]:
        """However this is left, even by SIGTERM, no scheduler's command stays behind."""
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        try:
            yield
        finally:
            for backend in self._backends.values():
                backend.runner.close()

    def _find(self, name: str) -> type[Backend]:
        return registry.find(name, self.config[settings.PLUGIN_PATH])

    def _runner(self) -> Runner:
        config = self.config
        return Runner(
            config[settings.BATCH_PATH],
            config[settings.TIMEOUT],
            config[settings.MAX_REPLY_MB] << 20,
        )

    def _named(self) -> list[str]:
        names = list(dict.fromkeys(map(registry.canonical, self.config[settings.BATCH_API])))
        try:
            for name in names:
                self._find(name)
        except UsageError as error:
            origin = self.config.entry(settings.BATCH_API).origin
            key = "" if self.arguments.backend else ": BATCH_API"
            raise UsageError(f"{origin}{key}: {error}") from None
        return names

    def _detected(self) -> list[str]:
        """One at most: Slurm sites often have a qstat too, which shows the same jobs."""
        runner = self._runner()
        for name in registry.BUNDLED:
            commands = self._find(name).commands
            if commands and all(map(runner.find, commands)):
                return [name]
        raise UsageError(
            "no scheduler's commands are on the PATH; name a backend with --backend or BATCH_API, "
            "name the commands' folder in BATCH_PATH, or try --demo"
        )

    def _saved(self, paths: Sequence[str]) -> list[Source]:
        names = self._named() if self.arguments.backend else [*self._named(), *registry.BUNDLED]
        backends = [self.backend(name) for name in dict.fromkeys(names)]
        max_bytes = self.config[settings.MAX_REPLY_MB] << 20
        if os.path.basename(paths[0]) == recording.MANIFEST:
            paths = [os.path.dirname(paths[0]) or ".", *paths[1:]]
        if any(map(os.path.isdir, paths)):
            if len(paths) > 1:
                raise UsageError("a recording is a whole poll, so it must be the only --input")
            replayed = recording.replay(paths[0], self.backend, max_bytes)
            wanted = [
                one for one in replayed if one.backend in backends or not self.arguments.backend
            ]
            if not wanted:
                raise ReadError(f"{paths[0]} holds no poll of {' or '.join(names)}")
            return wanted
        answers: dict[Backend, list[Answer]] = {}
        for path in paths:
            try:
                backend, found = saved_output.recognise(
                    path, saved_output.read_file(path, max_bytes), backends
                )
                answers.setdefault(backend, []).extend(found)
            except ReadError as error:
                self.unread.append(str(error))
        if not answers:
            raise ReadError("; and ".join(self.unread))
        configured = [backend for backend in map(self.backend, self._named()) if backend in answers]
        return [Fixed(one, answers[one], None) for one in dict.fromkeys([*configured, *answers])]


def _load_config(arguments: argparse.Namespace) -> Config:
    path = arguments.config
    # The site's filters would hide the made-up jobs, so the demo takes only an explicit file.
    if path is None and not arguments.demo and os.path.exists(file.DEFAULT_PATH):
        path = file.DEFAULT_PATH
    config = Config() if path is None else file.load(path)
    if arguments.backend:
        config.entries[settings.BATCH_API.key] = Entry(",".join(arguments.backend), "--backend")
    return config

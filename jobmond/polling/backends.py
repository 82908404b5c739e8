"""The backends of one configuration: which are to be polled, and one instance of each."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from typing import Any

from jobmond.backend import Backend
from jobmond.config import settings
from jobmond.config.setting import Config, Setting
from jobmond.errors import UsageError
from jobmond.polling import bundled, registry
from jobmond.polling.collector_settings import with_those_of_collectors
from jobmond.toolkit.runner import Runner

BY_FLAG = "--backend"  # the origin of BATCH_API, when the command line overrides it


class Backends:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.are_chosen_by_flag = config.entry(settings.BATCH_API).origin == BY_FLAG
        self._made: dict[str, Backend] = {}

    def get(self, name: str) -> Backend:
        if name not in self._made:
            kind = self._find(name)
            self.config.validate(with_those_of_collectors(name, kind))
            self._made[name] = kind(name, self.config, self.runner())
        return self._made[name]

    def get_or_blank(self, name: str) -> Backend:
        """For jobs from Ganglia or the history, whose backend this host may not have."""
        try:
            self._find(name)
        except UsageError:
            return Backend(name, self.config, self.runner())
        return self.get(name)

    def named_anywhere(self) -> list[str]:
        """Those of BATCH_API, whether this host has them or not."""
        return list(dict.fromkeys(map(registry.canonical, self.config[settings.BATCH_API])))

    def named(self) -> list[str]:
        """Those of BATCH_API."""
        names = self.named_anywhere()
        try:
            for name in names:
                self._find(name)
        except UsageError as error:
            origin = self.config.entry(settings.BATCH_API).origin
            key = "" if self.are_chosen_by_flag else ": BATCH_API"
            raise UsageError(f"{origin}{key}: {error}") from None
        return names

    def detected(self) -> str:
        """The first whose commands are here. One scheduler may imitate another's commands."""
        runner = self.runner()
        needs = {name: self._find(name).commands for name in bundled.BUNDLED}
        installed = [name for name in needs if needs[name] and all(map(runner.find, needs[name]))]
        if installed:
            first = set(needs[installed[0]])
            # A command that two of them have belongs to the one whose others lie beside it.
            rivals = [name for name in installed if first.intersection(needs[name])]
            return min(rivals, key=lambda rival: len(_folders(runner, needs[rival])))
        raise UsageError(
            "no scheduler's commands are on the PATH; name a backend with --backend or BATCH_API, "
            "name the commands' folder in BATCH_PATH, or try --demo"
        )

    def every_setting(self) -> list[Setting[Any]]:
        """Of jobmond, of the bundled backends, and of the site's own backends that are in use."""
        names = [*bundled.BUNDLED, *self.config[settings.BATCH_API]]
        return list(dict.fromkeys([*settings.ALL, *self.settings_of(names)]))

    def settings_of(self, names: Iterable[str]) -> list[Setting[Any]]:
        found = []
        for name in map(registry.canonical, names):
            with contextlib.suppress(UsageError):  # reported where the backend is needed
                found += with_those_of_collectors(name, self._find(name))
        return found

    def _find(self, name: str) -> type[Backend]:
        return registry.find(name, self.config[settings.PLUGIN_PATH])

    def runner(self) -> Runner:
        return Runner(
            self.config[settings.BATCH_PATH],
            self.config[settings.TIMEOUT],
            self.config[settings.MAX_REPLY_MB] << 20,
        )


def _folders(runner: Runner, commands: Iterable[str]) -> set[str]:
    return {os.path.dirname(runner.find(command) or "") for command in commands}

"""A site as the flags and the settings describe it: its backends, and where its files are."""

from __future__ import annotations

import glob
import itertools
import os
import re
from collections.abc import Sequence
from typing import Any

from jobmond.config import file, settings
from jobmond.config.options import DEFAULT_CONFIG, Options
from jobmond.config.setting import Config, Entry, Setting
from jobmond.errors import UsageError
from jobmond.polling.backends import BY_FLAG, Backends
from jobmond.polling.policy import own_domain
from jobmond.toolkit import files

SERVICE_FOLDER = "/var/lib/jobmond"
HISTORY_NAME = "history.sqlite"


class Site:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.config = config = _load_config(options)
        config.validate(settings.ALL)
        self.backends = Backends(config)
        self.domain = own_domain()
        self.sends_to_ganglia = bool(options.targets) or config[settings.GANGLIA]

        from_systemd = os.environ.get("STATE_DIRECTORY", "").partition(":")[0]
        folder = config[settings.STATE_DIRECTORY] or from_systemd
        # Made-up and saved jobs must get neither into the site's state nor into its history.
        self.state_folder = folder if options.live else ""
        named = options.history_path or config[settings.HISTORY_FILE]
        is_history_on = options.history_path or config[settings.HISTORY]
        self.keeps_history = bool(options.live and is_history_on and (named or folder))
        # A command that reads or imports takes the service's file if no other is named.
        self.history_path = named or os.path.join(folder or SERVICE_FOLDER, HISTORY_NAME)
        # Ganglia's copy of a poll has lost its labels, and is the other daemon's to write.
        is_own_poll = options.live and not options.from_ganglia
        self.prometheus_path = config[settings.PROMETHEUS_FILE] if is_own_poll else ""
        written = {"the history": self.history_path, "GANGLIA_COPY": config[settings.GANGLIA_COPY]}
        # Its disk may hang, so it is looked at only if it could be such a file.
        if any(os.path.realpath(path).endswith(".prom") for path in self._settings_files()):
            written["PROMETHEUS_FILE"] = self.prometheus_path
        for path, what in itertools.product(self._settings_files(), written):
            if os.path.isfile(path) and files.is_same(path, written[what]):
                raise UsageError(f"{path} is a file of settings; name another file for {what}")

    def own_files(self) -> dict[str, str]:
        """What each file is that must not be written over. "-" is standard input."""
        history = os.path.realpath(self.history_path)
        histories = [history + ending for ending in files.DATABASE_ENDINGS]
        histories += glob.glob(glob.escape(self.history_path) + ".damaged-*")
        return {
            **dict.fromkeys(self._settings_files(), "a file of settings"),
            **dict.fromkeys(self.options.inputs, "an input"),
            **dict.fromkeys(histories, "part of the history"),
        }

    def _settings_files(self) -> list[str]:
        paths = _config_path(self.options), self.config[settings.GMOND_CONF]
        return [path for path in paths if path]

    def warnings(self) -> list[str]:
        """About the settings."""
        warnings = list(self.config.warnings)
        for setting in (settings.BATCH_PATH, settings.PLUGIN_PATH):
            origin = self.config.entry(setting).origin
            missing = [folder for folder in self.config[setting] if not os.path.isdir(folder)]
            warnings += [f"{origin}: {setting.key} has no folder {folder}" for folder in missing]
        # Loading the other backends, only to know their keys, would cost 8 MB.
        names = re.findall(r"\w+", self.config.entry(settings.BATCH_API).text)
        in_use = [*settings.ALL, *self.backends.settings_of(names)]
        if self.config.entries.keys() - {setting.key for setting in in_use}:
            warnings += file.unknown_keys(self.config, self.backends.every_setting())
        return warnings


def _config_path(options: Options) -> str | None:
    path = options.config_path
    # The site's filters would hide the made-up jobs, so the demo takes only an explicit file.
    if path is None and not options.demo and os.path.exists(DEFAULT_CONFIG):
        return DEFAULT_CONFIG
    return path


def _load_config(options: Options) -> Config:
    path = _config_path(options)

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

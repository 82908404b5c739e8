"""The two settings that every collector has. Their keys follow from its name."""

from __future__ import annotations

from typing import Any

from jobmond.backend import Backend, Collector
from jobmond.config.setting import SWITCH, Setting, whole_number


def switch(backend: str, collector: type[Collector]) -> Setting[bool]:
    key = f"{backend}_{collector.name}".upper()
    return Setting(key, SWITCH, str(int(collector.is_on)), f"Ask for {collector.subject}.")


def interval(backend: str, collector: type[Collector]) -> Setting[int]:
    return Setting(
        f"{switch(backend, collector).key}_INTERVAL",
        whole_number(1, 86400),
        str(collector.interval_seconds),
        f"Seconds between questions for {collector.subject}.",
    )


def with_those_of_collectors(name: str, backend: type[Backend]) -> list[Setting[Any]]:
    """All the settings of a backend."""
    found = list(backend.settings)
    for collector in backend.collector_types:
        found += [switch(name, collector), interval(name, collector)]
    return found

"""What has to outlive a reload or a restart: a JSON file for each backend, in one folder.

Nothing depends on it. A folder that is missing, read-only or damaged costs only what it held.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, Protocol

from jobmond.errors import explain
from jobmond.toolkit import files

FORMAT = 1
MAX_BYTES = 256 << 20  # room for all the runs that may wait for the history


class Keeper(Protocol):
    def save_state(self) -> Any: ...

    def restore_state(self, saved: Any) -> None: ...


class StateFolder:
    """With no path it holds the state in memory, which is enough for a reload."""

    def __init__(self, path: str, earlier: StateFolder | None = None) -> None:
        self.path = path
        self._latest: dict[str, str] = earlier._latest if earlier else {}  # as JSON, by backend
        self._written: dict[str, str] = {}

    def restore(self, backend: str, keepers: Mapping[str, Keeper]) -> list[str]:
        """Gives each keeper its part of the state. Returns warnings."""
        try:
            saved = self._load(backend)
        except (OSError, ValueError, RecursionError) as error:
            return [f"{self._file(backend)} cannot be read, and starts afresh: {explain(error)}"]
        warnings = []
        for part, keeper in keepers.items():
            try:
                if saved.get(part) is not None:
                    keeper.restore_state(saved[part])
            except Exception as error:
                where = f"the part '{part}' of {self._file(backend)}"
                warnings.append(f"{where} is damaged, and starts afresh: {explain(error)}")
        return warnings

    def save(self, backend: str, keepers: Mapping[str, Keeper]) -> list[str]:
        """Writes the file only if it has changed. Returns warnings."""
        try:
            parts = {part: keeper.save_state() for part, keeper in keepers.items()}
            text = self._latest[backend] = json.dumps({"format": FORMAT, **parts})
            if self.path and not (self._written.get(backend) == text and self._exists(backend)):
                files.replace(self._file(backend), text)
                self._written[backend] = text
        except Exception as error:
            cause = f"cannot write {self._file(backend)}: {explain(error)}"
            return [f"{cause}; a restart will forget its state. Check STATE_DIRECTORY"]
        return []

    def is_on_disk(self, backend: str) -> bool:
        """Whether a restart would find what was saved last."""
        return backend in self._written and self._written[backend] == self._latest.get(backend)

    def _load(self, backend: str) -> dict[str, Any]:
        text: str | bytes | None = self._latest.get(backend)
        if text is None:
            if not self._exists(backend):
                return {}
            with open(self._file(backend), "rb") as file:
                text = file.read(MAX_BYTES + 1)
            if len(text) > MAX_BYTES:
                raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        saved = json.loads(text)
        if not isinstance(saved, dict) or saved.get("format") != FORMAT:
            raise ValueError(f"it is not jobmond's state of format {FORMAT}")
        return saved

    def _exists(self, backend: str) -> bool:
        return bool(self.path) and os.path.isfile(self._file(backend))

    def _file(self, backend: str) -> str:
        return os.path.join(self.path, f"{backend}.json")

"""`--record DIR` saves one poll's raw answers; `--input DIR` repeats that poll."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Callable

from jobmond import __version__
from jobmond.backend import Answer, Backend
from jobmond.errors import ReadError, UsageError, explain
from jobmond.polling.sources.saved_output import read_file
from jobmond.polling.sources.source import Asked, Fixed, Source

FORMAT = 1
MANIFEST = "recording.json"


class Recording:
    """Collects what sources answer, to be saved when all have."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self.polls: dict[str, dict[str, object]] = {}
        self.files: dict[str, bytes] = {}
        try:
            os.makedirs(folder, mode=0o700, exist_ok=True)  # job names and owners are in it
            if os.listdir(folder):
                raise UsageError(f"{folder} is not empty; give --record a new folder")
        except OSError as error:
            raise UsageError(f"cannot record in {folder}: {explain(error)}") from None

    def tap(self, source: Source) -> Source:
        self.polls[source.backend.name] = {"backend": source.backend.name}
        return _Tapped(source, self)

    def add(self, backend: Backend, asked: Asked) -> None:
        listed = []
        for number, answer in enumerate(asked.answers, 1):
            name = re.sub(r"[^\w-]", "_", f"{backend.name}-{number}-{answer.kind}") + ".txt"
            self.files[name] = backend.redact(answer)
            listed.append({"kind": answer.kind, "origin": answer.origin, "file": name})
        self.polls[backend.name].update(time=asked.time, answers=listed)

    def save(self) -> None:
        manifest = {"format": FORMAT, "jobmond": __version__, "polls": list(self.polls.values())}
        try:
            for name, data in self.files.items():
                (self.folder / name).write_bytes(data)
            (self.folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
        except OSError as error:
            raise ReadError(f"cannot record in {self.folder}: {explain(error)}") from None


class _Tapped(Source):
    def __init__(self, source: Source, recording: Recording) -> None:
        super().__init__(source.backend)
        self.source, self.recording, self.live = source, recording, source.live

    def ask(self) -> Asked:
        try:
            answers, given_at = self.source.ask()
            asked = Asked([answer._replace(body=answer.data()) for answer in answers], given_at)
        except Exception as error:
            self.recording.polls[self.backend.name]["error"] = explain(error)
            raise
        self.recording.add(self.backend, asked)
        return asked


class _Failed(Source):
    def __init__(self, backend: Backend, cause: str) -> None:
        super().__init__(backend)
        self.cause = cause

    def ask(self) -> Asked:
        raise ReadError(self.cause)


def replay(folder: str, backend_named: Callable[[str], Backend], max_bytes: int) -> list[Source]:
    path = os.path.join(folder, MANIFEST)
    if not os.path.exists(path):
        raise ReadError(f"{folder} has no {MANIFEST}; name its files, each with an --input")
    sources: list[Source] = []
    try:
        manifest = json.loads(read_file(path, max_bytes))
        if manifest["format"] != FORMAT:
            raise ReadError(f"{path} has format {manifest['format']}, which needs a newer jobmond")
        for poll in manifest["polls"]:
            backend = backend_named(poll["backend"])
            if "error" in poll:
                sources.append(_Failed(backend, str(poll["error"])))
                continue
            answers = [
                Answer(
                    str(answer["kind"]),
                    read_file(os.path.join(folder, os.path.basename(answer["file"])), max_bytes),
                    str(answer["origin"]),
                )
                for answer in poll["answers"]
            ]
            sources.append(Fixed(backend, answers, poll["time"] and float(poll["time"])))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ReadError(f"{path} is damaged ({explain(error)}); record again") from None
    return sources

"""`--record DIR` saves one poll's raw answers; `--input DIR` repeats that poll.

Format 2 is format 1 with two more keys: an answer's `fields`, and a poll's `collectors`.
"""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, Callable

from jobmond import __version__
from jobmond.backend import Answer, Backend
from jobmond.errors import NotOffered, ReadError, UsageError, explain
from jobmond.polling.sources.saved_output import read_file
from jobmond.polling.sources.source import Asked, Fixed, Source

FORMAT = 2
READABLE_FORMATS = (1, 2)
MANIFEST = "recording.json"

Entry = dict[str, Any]  # of the manifest: how one question was answered


class Recording:
    """Keeps what sources answer, to be saved when the poll is over."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self._taps: list[_Tap] = []
        try:
            os.makedirs(folder, mode=0o700, exist_ok=True)  # job names and owners are in it
            if os.listdir(folder):
                raise UsageError(f"{folder} is not empty; give --record a new folder")
        except OSError as error:
            raise UsageError(f"cannot record in {folder}: {explain(error)}") from None

    def tap(self, source: Source) -> Source:
        """A source that answers as the given one does, and is recorded."""
        self._taps.append(_Tap(source))
        return self._taps[-1]

    def save(self) -> None:
        try:
            polls = [self._save_poll(tap) for tap in self._taps]
            manifest = {"format": FORMAT, "jobmond": __version__, "polls": polls}
            (self.folder / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
        except OSError as error:
            raise ReadError(f"cannot record in {self.folder}: {explain(error)}") from None

    def _save_poll(self, tap: _Tap) -> Entry:
        backend = tap.backend.name
        collectors = {}
        for collector_tap in tap.of_collectors:
            if collector_tap.is_offered:
                name = collector_tap.question.name
                collectors[name] = self._save_answers(collector_tap, f"{backend}-{name}")
        return {"backend": backend, **self._save_answers(tap, backend), "collectors": collectors}

    def _save_answers(self, tap: _Tap, stem: str) -> Entry:
        result = tap.result
        if isinstance(result, str):
            return {"error": result}
        listed = []
        for number, answer in enumerate(result.answers, 1):
            name = re.sub(r"[^\w-]", "_", f"{stem}-{number}-{answer.kind}") + ".txt"
            (self.folder / name).write_bytes(answer.data())
            about = {"kind": answer.kind, "origin": answer.origin, "fields": answer.fields}
            listed.append({**about, "file": name})
        return {"time": result.time, "answers": listed}


class _Tap(Source):
    of_collectors: list[_Tap]

    def __init__(self, source: Source) -> None:
        super().__init__(source.backend, source.collector)
        self.live = source.live
        self.of_collectors = list(map(_Tap, source.of_collectors))
        self.result: Asked | str = "it did not answer in time"  # without secrets; or the error
        self.is_offered = True
        self._source = source

    def ask(self) -> Asked:
        try:
            streams, given_at = self._source.ask()
            answers = [_with_body(answer, answer.data()) for answer in streams]
            redacted = [_with_body(answer, self.question.redact(answer)) for answer in answers]
        except Exception as error:
            self.result, self.is_offered = explain(error), not isinstance(error, NotOffered)
            raise
        self.result = Asked(redacted, given_at)
        return Asked(answers, given_at)


def _with_body(answer: Answer, body: bytes) -> Answer:
    return Answer(answer.kind, body, answer.origin, answer.fields)


def replay(folder: str, backend_named: Callable[[str], Backend], max_bytes: int) -> list[Source]:
    def recorded(entry: Entry) -> Asked | str:
        if "error" in entry:
            return str(entry["error"])
        answers = [
            Answer(
                str(answer["kind"]),
                read_file(os.path.join(folder, os.path.basename(answer["file"])), max_bytes),
                str(answer["origin"]),
                [str(field) for field in answer.get("fields", ())],
            )
            for answer in entry["answers"]
        ]
        return Asked(answers, entry["time"] and float(entry["time"]))

    def source_of(poll: Entry) -> Source:
        backend, collected = backend_named(poll["backend"]), poll.get("collectors", {})
        source = Fixed(backend, recorded(poll))
        source.of_collectors = [
            Fixed(backend, recorded(collected[collector.name]), collector(backend))
            for collector in backend.collector_types
            if collector.name in collected
        ]
        return source

    path = os.path.join(folder, MANIFEST)
    if not os.path.exists(path):
        raise ReadError(f"{folder} has no {MANIFEST}; name its files, each with an --input")
    try:
        manifest = json.loads(read_file(path, max_bytes))
        if manifest["format"] not in READABLE_FORMATS:
            raise ReadError(f"{path} has format {manifest['format']}, which needs a newer jobmond")
        return [source_of(poll) for poll in manifest["polls"]]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ReadError(f"{path} is damaged ({explain(error)}); record again") from None

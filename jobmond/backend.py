"""The plugin interface. The backend NAME is the one subclass of Backend in `jobmond_NAME`.

Asking (`fetch`) is apart from understanding (`read`), so that live polls, saved output,
recordings and the demo all pass through the same parsers.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from jobmond.config.setting import Config, Setting
from jobmond.model import Measure, Snapshot
from jobmond.toolkit.runner import Runner


class Answer(NamedTuple):
    """One raw reply. The body may be a stream of pieces, which can be read only once."""

    kind: str  # the backend's own word for the format
    body: bytes | Iterable[bytes]
    origin: str = ""  # the file or server that it came from

    def pieces(self) -> Iterable[bytes]:
        return [self.body] if isinstance(self.body, bytes) else self.body

    def data(self) -> bytes:
        return b"".join(self.pieces())

    def text(self) -> str:
        return self.data().decode(errors="replace")


class Finding(NamedTuple):
    """One line of `jobmond check`."""

    level: Literal["ok", "warning", "critical"]
    subject: str
    text: str


class Backend:
    commands: ClassVar[Sequence[str]] = ()  # with all of these on the PATH, the scheduler is here
    settings: ClassVar[Sequence[Setting[Any]]] = ()
    measures: ClassVar[Sequence[Measure]] = ()  # of the figures that its snapshots bring
    how_to_save: ClassVar[str] = ""  # commands whose output `--input` reads
    how_to_see_all_jobs: ClassVar[str] = "let this account see everyone's jobs"
    batch: ClassVar[bool] = True  # cluster and queue figures are derived from its jobs and nodes
    monarch: ClassVar[bool] = False  # may own Job Monarch's metric names
    on_every_node: ClassVar[bool] = False  # each graph then costs disk once per node: send few

    def __init__(self, name: str, config: Config, runner: Runner) -> None:
        self.name = name
        self.config = config
        self.runner = runner

    def prepare(self) -> None:
        """Called before live polls begin. Raises UsageError if the settings do not allow any."""

    def fetch(self) -> Sequence[Answer]:
        """Ask the scheduler. Raises ReadError if it cannot be asked."""
        raise NotImplementedError

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        """Parse answers that were given at `now`, which is None for output that somebody saved.

        Raises ReadError if they make no sense. One bad record goes to Snapshot.skip instead.
        """
        raise NotImplementedError

    def recognise(self, text: str) -> Sequence[str]:
        """The kinds of answer that this saved text holds; none if it is not this backend's."""
        return ()

    def redact(self, answer: Answer) -> bytes:
        """The answer as `--record` may save it: without secrets."""
        return answer.data()

    def demo(self, now: float) -> Sequence[Answer]:
        """Made-up answers for `--demo`, if this backend has any."""
        return ()

    def check(self) -> Iterable[Finding]:
        """What `jobmond check` should say besides the result of a poll."""
        return ()

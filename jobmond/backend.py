"""The plugin interface. The backend NAME is the one subclass of Backend in `jobmond_NAME`.

>>> from jobmond.model import Job
>>> class MyQueue(Backend):
...     def fetch(self):
...         return [Answer("jobs", self.runner.run(["myq"]))]
...     def read(self, answers, now):
...         return Snapshot([Job(line, "running") for line in answers[0].text().split()])

docs/reference/own-backend.md has a whole one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Callable, ClassVar, Literal, NamedTuple, get_args

from jobmond.config.setting import Config, Setting
from jobmond.errors import NotOffered
from jobmond.model import Fact, Job, Measure, Request, Run, Snapshot
from jobmond.toolkit.runner import Runner

__all__ = ["Accounting", "Answer", "Backend", "BadLine", "Collector", "Finding"]

# "batch": jobs that wait for nodes and run on them. "workflow": each job is a manager of many
# tasks. "node": it runs on every compute node. "other": only its records and its own figures.
BackendKind = Literal["batch", "workflow", "node", "other"]
BadLine = Callable[[int, object], None]  # takes a line's number, and why it cannot be read


class _Reply(NamedTuple):
    kind: str  # the backend's own word for the format
    body: bytes | Iterable[bytes]
    origin: str = ""  # the file or server that it came from


class Answer(_Reply):
    """One raw reply. The body may be a stream of pieces, which can be read only once.

    `fields` names the columns of a listing that does not name them itself. A recording keeps the
    names, so it still opens after the backend has begun to ask for other columns.

    >>> answer = Answer("jobs", b"17 run\\n", "myq's output", fields=("id", "state"))
    >>> dict(zip(answer.fields, answer.text().split()))
    {'id': '17', 'state': 'run'}
    """

    fields: tuple[str, ...] = ()  # not an item of the tuple, which backends may unpack as three

    def __new__(
        cls, kind: str, body: bytes | Iterable[bytes], origin: str = "", fields: Sequence[str] = ()
    ) -> Answer:
        answer = super().__new__(cls, kind, body, origin)
        answer.fields = tuple(fields)
        return answer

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


class Question:
    """Something that jobmond asks a scheduler: a backend's poll, or a collector's.

    Asking (`fetch`) is apart from understanding (`read`), so that live polls, saved output,
    recordings and the demo all pass through the same parsers.
    """

    name: str
    measures: ClassVar[Sequence[Measure]] = ()  # of the figures that its snapshots bring

    def fetch(self) -> Sequence[Answer]:
        """Asks the scheduler. Raises ReadError if it cannot be asked."""
        raise NotImplementedError

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        """Parses answers that were given at `now`, which is None for output that somebody saved.

        Raises ReadError if they make no sense. One bad record goes to Snapshot.skip instead.
        """
        raise NotImplementedError

    def redact(self, answer: Answer) -> bytes:
        """The answer as `--record` may save it: without secrets."""
        return answer.data()

    def demo(self, now: float) -> Sequence[Answer]:
        """Made-up answers for `--demo`, if there are any."""
        return ()


class Backend(Question):
    """One scheduler. Only `fetch` and `read` have to be written."""

    title: ClassVar[str] = ""  # for graphs and pages; if empty, the backend's name
    kind: ClassVar[BackendKind] = "batch"
    # The node backend's word for the scheduler. If empty, that of the bundled backend that has
    # the same `commands`, or else this backend's name.
    name_on_nodes: ClassVar[str] = ""
    commands: ClassVar[Sequence[str]] = ()  # with all of these on the PATH, the scheduler is here
    settings: ClassVar[Sequence[Setting[Any]]] = ()
    collector_types: ClassVar[Sequence[type[Collector]]] = ()
    how_to_save: ClassVar[str] = ""  # commands whose output `--input` reads
    how_to_see_all_jobs: ClassVar[str] = "let this account see everyone's jobs"
    list_details: ClassVar[Sequence[str]] = ()  # the keys of its jobs' details that hold lists
    monarch: ClassVar[bool] = False  # may own Job Monarch's metric names
    # These two follow from `kind`. A backend may also set them in its place.
    batch: ClassVar[bool] = True  # cluster and queue figures are derived from its jobs and nodes
    on_every_node: ClassVar[bool] = False  # each graph then costs disk once per node: send few

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if vars(cls).get("kind") in get_args(BackendKind):
            cls.batch, cls.on_every_node = cls.kind == "batch", cls.kind == "node"

    def __init__(self, name: str, config: Config, runner: Runner) -> None:
        self.name = name
        self.config = config
        self.runner = runner

    def prepare(self) -> None:
        """Called before live polls begin. Raises UsageError if the settings do not allow any."""

    def recognise(self, text: str) -> Sequence[str]:
        """The kinds of answer that this saved text holds; none if it is not this backend's."""
        return ()

    def is_accounting(self, start: str) -> bool:
        """Whether a file that begins so is for `read_accounting`."""
        return False

    def read_accounting(self, lines: Iterable[str], bad_line: BadLine) -> Iterator[Run]:
        """The runs in an accounting file of any length, those that have not ended included."""
        raise NotImplementedError

    def read_clusters(
        self, lines: Iterable[str], bad_line: BadLine
    ) -> Iterator[tuple[str | None, Run]]:
        """The same runs, each with the name of its cluster where the file tells it."""
        return ((None, run) for run in self.read_accounting(lines, bad_line))

    def take_doubts(self) -> list[str]:
        """What had to be guessed in the accounting files that were read since the last call."""
        return []

    def with_facts(self, jobs: list[Job], facts: Sequence[Fact]) -> list[Job]:
        """A poll's jobs, with what the collectors' facts add to them."""
        return jobs

    def why_it_waits(self, job: Job) -> tuple[str, str] | None:
        """The cause and what to do, if the scheduler's own reason says more than its class."""
        return None

    def why_it_ended(self, job: Job) -> str | None:
        """A sentence, if the scheduler's own state or exit code says more than the outcome."""
        return None

    def flags_for(self, job: Job, request: Request) -> str | None:
        """The request in the scheduler's own flags, to submit that job again.

        The job's peak of memory is the largest of its like runs.
        """
        return None

    def flags_for_tasks(self, job: Job, tasks: Sequence[int]) -> Sequence[str]:
        """Flags that submit only these tasks of the job's array; an item for each submission."""
        return ()

    def check(self) -> Iterable[Finding]:
        """What `jobmond check` should say besides the result of a poll."""
        return ()

    def processes_by_job(self) -> Mapping[str, Sequence[int]]:
        """For a backend of the kind "node": each job's pids, which `topology --job` watches."""
        return {}

    def save_state(self) -> Any:
        """What should outlive a reload or a restart, as JSON data. Called after each good poll."""
        return None

    def restore_state(self, saved: Any) -> None:
        """Takes that data back before the first poll. If it is damaged, raise an error."""


class Collector(Question):
    """A further, slower question of a backend, which lists it in `collector_types`.

    It runs in a thread of its own. The figures, facts and problems of its last good snapshot join
    each of the backend's polls. A subclass sets `name`, in lower case, and writes `fetch` and
    `read`.
    """

    subject: ClassVar[str] = "further figures"  # what it asks for, for the settings' reference
    interval_seconds: ClassVar[int] = 300  # the default of BACKEND_NAME_INTERVAL
    is_on: ClassVar[bool] = True  # the default of BACKEND_NAME

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.config = backend.config
        self.runner = backend.runner

    def explains(self, job: Job) -> bool:
        """Whether its facts may add to this queued job.

        A collector that writes this is asked only while there is such a job, by `jobs ID` too.
        """
        return False

    @property
    def is_for_jobs(self) -> bool:
        return type(self).explains is not Collector.explains


class Accounting(Collector):
    """A collector that asks the scheduler's own records for the history.

    `fetch` asks for the runs that ended between `since` and `until`, and `read` puts them into
    Snapshot.runs. jobmond sets both times, and runs it only while it keeps a history.
    """

    subject = "the jobs that have ended"
    since = until = 0

    def ping(self) -> None:
        """The cheapest question to accounting's daemon, for the alerts where no history is kept.

        Raises ReadError if it does not answer.
        """
        raise NotOffered("accounting has no daemon")

    def runs_of(self, job_id: str) -> Sequence[Run]:
        """For `jobmond jobs ID`. The id is as a user typed it."""
        return ()

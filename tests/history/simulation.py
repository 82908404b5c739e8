"""A made-up scheduler whose truth is known, watched by the real pipeline on an unlucky head node.

Only the clocks are stand-ins. A lock is a real one, and a full disk is a limit on file sizes.
"""

import contextlib
import functools
import random
import resource
import sqlite3
import time
from collections import Counter
from dataclasses import dataclass
from unittest import mock

from jobmond.backend import Accounting, Backend
from jobmond.config.setting import Config, Entry
from jobmond.errors import ReadError
from jobmond.history import backlog, file, importing, lookup
from jobmond.history.output import History
from jobmond.history.period import Period
from jobmond.model import HOLDING, Job, Node, Snapshot
from jobmond.pipeline import Pipeline
from jobmond.polling.poller import Poller
from jobmond.polling.sources.source import Live
from jobmond.state import StateFolder
from jobmond.toolkit import runs
from jobmond.toolkit.runner import Runner

BEGIN = 1_790_000_000
INTERVAL = 30
GAP = 3 * INTERVAL  # which still counts as watched
JUMPS = (8 * 3600, -8 * 3600, 2 * 365 * 86400, -BEGIN + 86400 * 10)
# Each mishap's chance at a poll, and the most polls for which it lasts.
MISHAPS = {
    "kill": (0.015, 1), "downtime": (0.004, 40), "reload": (0.02, 1), "lock": (0.008, 60),
    "full disk": (0.006, 40), "wrong clock": (0.006, 20), "failed poll": (0.02, 5),
    "empty poll": (0.02, 1), "import": (0.005, 1),
}  # fmt: skip
# If the scheduler's own clock goes wrong and right again while jobmond stores no poll, nothing is
# left to show that its records are misdated. The manual has that limit, and so it is left out here.
BLINDING = ("downtime", "lock", "full disk", "failed poll")


@dataclass
class TrueRun:
    job: Job  # as it is once it has ended, with the times of the scheduler's clock
    submit: int  # these three are true times
    start: int
    end: int


class Cluster(Backend):
    """With accounting, runs may be too short for any poll. Without, some poll has to see them."""

    def __init__(self, world):
        config = Config({"BATCH_POLL_INTERVAL": Entry(str(INTERVAL), "test")})
        super().__init__("myq", config, Runner([], 5, 1 << 20))
        self.world = world

    def fetch(self):
        if self.world.has("failed poll"):
            raise ReadError("no answer")
        return ()

    def read(self, answers, now):
        jobs = [] if self.world.has("empty poll") else self.world.listing()
        return Snapshot(jobs, [Node("n1", "idle", 8, 0)])


class Books(Accounting):
    name = "accounting"

    def fetch(self):
        return ()

    def read(self, answers, now):
        ended = self.backend.world.ended()
        return Snapshot(runs=[run for run in ended if self.since <= run.end_time <= self.until])


class World:
    def __init__(self, seed, folder):
        self.chance = random.Random(seed)
        self.has_accounting, self.is_clock_shared, self.lists_ended = (
            bool(seed >> bit & 1) for bit in range(3)
        )
        self.path, self.folder = str(folder / "history.sqlite"), str(folder)
        self.now, self.offset, self.jobs = BEGIN, 0, 0
        self.truth, self.recent = [], []
        self.lasting = Counter()  # the polls that each mishap has left
        self.tally, self.log = Counter(), []
        self.polled_at = []
        self.state = self.pipeline = None

    def has(self, mishap):
        return self.lasting[mishap] > 0

    def ended(self):
        return [runs.from_job(run.job) for run in self.truth if run.end <= self.now]

    def listing(self):
        listed = {}
        for run in self.recent:
            job = run.job._replace(outcome=None, end_time=None, run_seconds=None)
            if run.submit <= self.now < run.start:
                listed[job.id] = job._replace(state="queued", start_time=None)
            elif run.start <= self.now < run.end:
                listed[job.id] = job._replace(state="running")
            elif run.end <= self.now and self.lists_ended:
                listed[job.id] = run.job
        return list(listed.values())

    def run(self, polls):
        clocks = {"time": lambda: self.now + self.offset, "monotonic": lambda: self.now - BEGIN}
        with (
            mock.patch.multiple(time, **clocks),
            mock.patch.object(backlog, "MAX_WAITING", 40),
            mock.patch.object(file, "writing", functools.partial(file.writing, lock_seconds=0)),
        ):
            self._start(StateFolder(self.folder))
            for number in range(polls):
                self._choose_mishaps(is_calm=number < 5)
                self._advance(INTERVAL, submits=True)
                self._poll()
            self.lasting.clear()
            self.offset = 0
            while self.recent:
                self._advance(INTERVAL, submits=False)
                self._poll()
            for _ in range(30):  # for accounting to catch up
                self._advance(INTERVAL, submits=False)
                self._poll()
        return self

    def _start(self, state):
        backend = Cluster(self)
        source = Live(backend)
        source.of_collectors = [Live(backend, Books(backend))] if self.has_accounting else []
        history = History(self.path, backend.name, backend.config, None)
        poller = Poller(source, "", "wait", history.collected_until)
        self.state, self.pipeline = state, Pipeline.of(poller, [history], state)

    def _choose_mishaps(self, is_calm):
        was_empty = self.has("empty poll")
        self.lasting -= Counter(MISHAPS.keys())
        for mishap, (chance, longest) in MISHAPS.items():
            is_barred = is_calm or self.has(mishap) or (mishap == "empty poll" and was_empty)
            if self.is_clock_shared and mishap in (*BLINDING, "wrong clock"):
                others = BLINDING if mishap == "wrong clock" else ["wrong clock"]
                is_barred = is_barred or any(map(self.has, others))
            if self.chance.random() < chance and not is_barred:
                self.lasting[mishap] = self.chance.randint(1, longest)
                self.tally[mishap] += 1
        is_wrong = self.has("wrong clock")
        self.offset = (self.offset or self.chance.choice(JUMPS)) if is_wrong else 0

    def _advance(self, seconds, submits):
        before, self.now = self.now, self.now + seconds
        while submits and self.chance.random() < 0.55:
            self._submit(self.chance.randint(before + 1, self.now))
        shift = self.offset if self.is_clock_shared else 0
        for run in self.recent:
            for field, moment in (("submit", run.submit), ("start", run.start), ("end", run.end)):
                if before < moment <= self.now:
                    run.job = run.job._replace(**{f"{field}_time": moment + shift})
        self.recent = [run for run in self.recent if run.end > self.now - 300]

    def _submit(self, submit):
        self.jobs += 1
        for restarts in range(3):
            start = submit + self.chance.choice([1, 20, 200, 900])
            seconds = self.chance.choice([5 if self.has_accounting else 250, 300, 700, 2500])
            is_requeued = restarts < 2 and self.chance.random() < 0.1
            state, outcome = ("failed", "requeued") if is_requeued else ("completed", "completed")
            job = Job(str(self.jobs), state, "job", "user1", "batch", cores=1, hosts=("n1",))
            job = job._replace(outcome=outcome, restarts=restarts, run_seconds=seconds)
            self.truth.append(TrueRun(job, submit, start, start + seconds))
            self.recent.append(self.truth[-1])
            if not is_requeued:
                return
            self.tally["requeue"] += 1
            submit = start + seconds

    def _poll(self):
        if self.has("downtime"):
            self._start(StateFolder(self.folder))
            return
        if self.has("import") and not (self.has("lock") or self.has("full disk")):
            self._import()
        if self.has("reload"):
            self._start(StateFolder(self.folder, self.state))
        with self._locked(), self._full_disk():
            poll, faults = self.pipeline.poll_and_deliver()
            self.log += [fault.text for fault in faults]
            is_killed_early = self.has("kill") and self.chance.random() < 0.5
            if not (poll.error or is_killed_early):
                self.pipeline.save_state()
        self.polled_at += [] if poll.error else [self.now]
        if self.has("kill"):
            self._start(StateFolder(self.folder))

    def _import(self):
        since = self.now - self.chance.choice([600, 3600, 86400])
        told = [run for run in self.ended() if since <= run.end_time <= self.now]  # as sacct would
        for _ in range(2):
            with file.writing(self.path) as history:
                importing.load(history, "myq", told, importing.Tally(), self.log.append)

    @contextlib.contextmanager
    def _locked(self):
        with contextlib.closing(sqlite3.connect(self.path, isolation_level=None)) as other:
            if self.has("lock"):
                other.execute("BEGIN EXCLUSIVE")
            yield

    @contextlib.contextmanager
    def _full_disk(self):
        """It may fill in the middle of a write, and the state folder is on it too."""
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        if self.has("full disk"):
            room = self.chance.choice([0, 0, 0, 0, 0, 0, 40_000, 100_000])
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    def faults(self):
        """How the history differs from the truth."""
        with file.reading(self.path) as history:
            stored = {}
            for _, run in lookup.in_period(history, 0, 2**33):
                stored.setdefault((run.id, run.start_time), []).append(run)
            period = Period(history, BEGIN, BEGIN + 1)
            for run in self.truth:
                rows = stored.pop((run.job.id, run.job.start_time), [])
                if not rows:  # it may have been seen waiting, and then have vanished
                    stored.pop((run.job.id, None), None)
                self.tally["runs"] += 1
                self.tally["runs in unknown time"] += not rows
                if fault := self._fault(run, rows, period):
                    yield f"{fault}: {run}, stored as {rows}"
            yield from (f"no such run: {rows}" for rows in stored.values())
            watched = period.cluster(BEGIN, self.now).watched_hours * 3600
        gaps = [later - earlier for earlier, later in zip(self.polled_at, self.polled_at[1:])]
        if watched > sum(gap for gap in gaps if gap <= GAP) + 1:
            yield f"{watched} s count as watched, and some of them were not"

    def _fault(self, run, rows, period):
        if len(rows) > 1:
            return "stored twice"
        if not rows:
            is_unknown = period.cluster(run.start, run.end + 1).unknown_hours
            return None if is_unknown else "lost in time that counts as known"
        [row] = rows
        if row.state in HOLDING:
            return "left running"
        # A scheduler whose own clock jumped during a run gives it a wrong length itself.
        is_stamped_well = run.job.end_time - run.job.start_time == run.job.run_seconds
        if is_stamped_well and row.end_time > run.job.end_time + GAP:
            return "too long"
        if is_stamped_well and row.end_time < run.job.end_time - 2 * GAP:
            is_unknown = period.cluster(run.start, run.end + 1).unknown_hours
            return None if is_unknown else "cut short in time that counts as known"
        return None

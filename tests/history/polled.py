"""A history that is given made-up polls, whose times are seconds after T."""

import contextlib
import functools
import json
import sqlite3
import time
from unittest import mock

from jobmond.analysis.poll import Poll
from jobmond.config.setting import Config, Entry
from jobmond.history import file, lookup, store
from jobmond.history.output import History
from jobmond.history.period import Period
from jobmond.model import Node
from tests.standins import a_job

T = int(time.time()) // 3600 * 3600 - 3 * 86400
NODES = (Node("n1", "mixed", 8, 2, 2, 1), Node("n2", "down", 8, 8, 0, 0))


class Site:
    def __init__(self, path):
        self.path = str(path)
        self.restart()

    def restart(self, **settings):
        config = Config({key: Entry(str(value), "test") for key, value in settings.items()})
        self.output = History(self.path, "myq", config, None)

    def reload(self, **settings):
        saved = json.dumps(self.output.memory.save_state())
        self.restart(**settings)
        self.output.memory.restore_state(json.loads(saved))

    @contextlib.contextmanager
    def locked(self):
        impatient = functools.partial(file.writing, lock_seconds=0)
        with (
            contextlib.closing(sqlite3.connect(self.path, isolation_level=None)) as other,
            mock.patch.object(file, "writing", impatient),
        ):
            other.execute("BEGIN EXCLUSIVE")
            yield

    def poll(self, second, *jobs, **fields):
        poll = Poll("myq", T + second, T + second, jobs=jobs, nodes=NODES)._replace(**fields)
        return [fault.text for fault in self.output.take(poll)]

    def add(self, *runs):
        with file.writing(self.path) as history, file.transaction(history):
            return store.add_runs(history, "myq", runs)

    def runs(self, *fields):
        with file.reading(self.path) as history:
            runs = [run for _, run in lookup.in_period(history, 0, 2**33)]
        runs.sort(key=lambda run: (run.id, run.end_time))
        return [tuple(getattr(run, field) for field in fields) for run in runs]

    def seconds(self, since=0, until=1000):
        """Those that were watched, and those that are unknown."""
        return tuple(round(3600 * hours) for hours in self.report(since, until)[1][:2])

    def report(self, since=0, until=1000):
        with file.reading(self.path) as history:
            period = Period(history, T + since, T + until)
            return period.total(), period.cluster(T + since, T + until)


def running(number=1, start=0, **fields):
    usual = {"submit_time": T - 50, "start_time": T + start, "hosts": ("n1",), "cores": 2}
    return a_job(number, **{**usual, **fields})


def ended(job, end, **fields):
    usual = {"state": "completed", "outcome": "completed", "run_seconds": T + end - job.start_time}
    return job._replace(end_time=T + end, **{**usual, **fields})

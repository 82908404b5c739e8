"""What profiles add to a poll in which every job runs and is measured by its nodes.

.venv/bin/python -m tests.bench.profiles [JOBS]

Two daemons take turns, and one of them makes no profiles. Each writes a history and a state folder,
and sends to a real gmond. The scheduler's answers and the nodes' XML are made up, so the cost of
fetching them is missing, and the share is smaller in a real poll.
"""

import contextlib
import gc
import os
import random
import sys
import time
from unittest import mock

import jobmond_slurm.demo
from jobmond.analysis import measuring
from jobmond.config.setting import Config
from jobmond.daemon import life
from jobmond.ganglia import node_reports, readback
from jobmond.ganglia.output import Ganglia
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.targets import Route, Target
from jobmond.history import watcher
from jobmond.history.output import History
from jobmond.model import Node
from jobmond.pipeline import Pipeline
from jobmond.polling.poller import Poller
from jobmond.polling.sources.source import Asked, Demo
from jobmond.state import StateFolder
from jobmond.toolkit.network import Address
from tests import labs
from tests.bench import workload
from tests.standins import backend, encoder

POLLS, INTERVAL = 10, 60  # the history writes every job twice in that time


def held_by_gmond(jobs, now, chance):
    hosts = {}
    for job in jobs:
        for host in job.hosts:
            values = hosts.setdefault(host, {"jobmond_node_heartbeat": str(now)})
            values[f"jobmond_node_job_0_{job.id}"] = (
                f"status=R reported={now} backend=node poll_interval={INTERVAL} scheduler=slurm "
                f"cpu_seconds={now - job.start_time} cores_busy={chance.random():.2f} "
                f"memory_used_bytes={chance.randrange(1 << 30)} peak_memory_bytes={1 << 30} "
                f"owner={job.owner} start_timestamp={job.start_time} cores=1 parallel_percent=0 "
                f"peak_own_memory_bytes={1 << 30} disk_read_bytes=4096 disk_written_bytes=8192 "
                "processes=2 threads=2 load=1 busy_processes=1 load_mean=1 quiet_seconds=0"
            )
    lines = []
    for host, values in hosts.items():
        lines.append(f'<HOST NAME="{host}">')
        lines += [
            f'<METRIC NAME="{name}" VAL="{text}" TN="1" DMAX="0">' for name, text in values.items()
        ]
    return "\n".join(lines).encode()


@contextlib.contextmanager
def no_profiles():
    with (
        mock.patch.object(measuring, "_use_now", lambda *_: None),
        mock.patch.object(watcher, "has_use", lambda _: False),
    ):
        yield


class Daemon:
    def __init__(self, folder, gmond):
        self.seconds, self.folder = 0, folder
        self._source = Demo(backend("slurm"))
        history = History(f"{folder}/history.sqlite", "slurm", Config(), None)
        sender = Sender(Route([Target(Address("127.0.0.1", gmond.port))]), 2 * INTERVAL, 50_000)
        outputs = [Ganglia(encoder(self._source.backend), sender), history]
        self._pipeline = Pipeline.of(
            Poller(self._source, ""), outputs, StateFolder(folder), self._reports
        )

    def _reports(self, *_):
        return node_reports.in_gmond(readback.parse(self._xml, (node_reports.PREFIX,)))

    def poll(self, asked, xml):
        self._xml, self._source.ask = xml, lambda *_: asked
        gc.collect()  # or one daemon would pay for the other's garbage
        began = time.process_time()
        poll, faults = self._pipeline.poll_and_deliver()
        self._pipeline.save_state()
        self.seconds += time.process_time() - began
        assert not faults and all(job.measured_seconds for job in poll.jobs), faults

    def size(self, name):
        return os.path.getsize(f"{self.folder}/{name}")


def main(size):
    chance, count = random.Random(size), size // 50 + 10
    jobs = list(workload.made_up_jobs(range(3, 3 * size + 3, 3), count, chance))  # these run
    nodes = [Node(f"n{number:05}", "mixed", 64, 1, 0, 0, 1 << 38, 0) for number in range(count)]
    answers, start = jobmond_slurm.demo.listings(jobs, nodes), int(time.time())
    life.tune_memory()
    with (
        labs.scratch_folder() as first,
        labs.scratch_folder() as second,
        labs.Gmond(first) as gmond,
    ):
        plain, profiling = Daemon(first, gmond), Daemon(second, gmond)
        for now in range(start + INTERVAL, start + (POLLS + 2) * INTERVAL, INTERVAL):
            poll = Asked(answers, now), held_by_gmond(jobs, now, chance)
            with no_profiles():
                plain.poll(*poll)
            profiling.poll(*poll)
            if now == start + INTERVAL:  # the first poll parses every job
                plain.seconds = profiling.seconds = 0
        for name, daemon in (("without", plain), ("with", profiling)):
            sizes = daemon.size("history.sqlite"), daemon.size("slurm.json")
            print(f"{name}: {daemon.seconds / POLLS:.2f} CPU s a poll; history and state {sizes}")
        print(f"profiles add {profiling.seconds / plain.seconds - 1:.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)

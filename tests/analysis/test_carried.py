"""What is carried from poll to poll equals what is worked out afresh from the same listing."""

import random
import statistics

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond.history.watcher import Watcher
from jobmond.model import HOLDING, Job, Node, Share, Snapshot
from jobmond.polling.poller import Reading
from jobmond.toolkit import measures
from jobmond_slurm import columns
from jobmond_slurm.demo import listings
from tests.standins import a_job, backend, encoder

START = 1_800_000_000
USERS, ACCOUNTS = ("ann", "bob", "cy"), ("bio", "geo")
SHARES = [
    Share(account, user, 10 * place) for place, account in enumerate(ACCOUNTS) for user in USERS
]
OF_THE_PAST = set(measures.PER_MINUTE.values())  # a first poll has none


def any_job(chance, number, now):
    state = chance.choice(["running", "queued"] * 3 + ["held", "suspended", "completed", "failed"])
    waits, gpus = state in ("queued", "held"), chance.choice([0, 0, 1, 2])
    is_array = waits and chance.random() < 0.2
    return Job(
        f"{number}_[1-3]" if is_array else str(number),
        state,
        name=f"job{chance.randrange(3)}",
        owner=chance.choice(USERS),
        account=chance.choice(ACCOUNTS),
        queue=chance.choice(["a", "b", "b,a"] if waits else ["a", "b"]),
        count=3 if is_array else 1,
        node_side_id=str(number) if is_array else None,
        nodes=1,
        cores=chance.choice([1, 2, 8, 99]),
        gpus=gpus,
        gpu_type=chance.choice([None, "a100"]) if gpus else None,
        memory_bytes=chance.choice([1, 60]) << 30,
        priority=chance.randint(1, 3),
        reason_class=chance.choice(["resources", "priority", "dependency"]),
        submit_time=now - chance.randrange(200, 210),
        start_time=None if waits else now - 100,
        end_time=now if state in ("completed", "failed") else None,
        hosts=() if waits else (chance.choice(["n1", "n2"]),),
    )


def moments(seed):
    """The time, the jobs, the nodes, and whether the poll is good, fails, or follows a reload."""
    chance, jobs, now = random.Random(seed), {}, START
    for _ in range(60):
        now += chance.choice([0, 15, 15, 4000])
        if chance.random() < 0.05:
            jobs.clear()
        for number in chance.sample(range(1, 40), chance.choice([0, 2, 15])):
            other = any_job(chance, number, now)
            field = chance.choice(["name", "owner", "account", "cores", "priority", "submit_time"])
            changed = jobs.get(number, other)._replace(**{field: getattr(other, field)})
            jobs[number] = chance.choice([other, changed, changed])
        for number in chance.sample(sorted(jobs), len(jobs) // 10):
            del jobs[number]
        nodes = [
            Node(
                name, "mixed", 8, chance.choice([1, 7]), 2, 0, 64 << 30, 8 << 30, queues=("a", "b")
            )
            for name in ("n1", "n2")
        ]
        listed = chance.sample(list(jobs.values()), len(jobs))
        yield now, listed, nodes, chance.choice(["good"] * 10 + ["failure", "failure", "reload"])


class Daemon:
    def __init__(self):
        self.slurm = backend("slurm")
        self.analyst, self.encoder = Analyst(self.slurm), encoder(self.slurm)

    def poll(self, snapshot, now):
        snapshot.facts = SHARES
        poll = self.analyst.analyse(Reading(snapshot, now, now))
        figures = {key: value for key, value in poll.figures.items() if key not in OF_THE_PAST}
        records = [metric for metric in self.encoder.encode(poll) if "_job_" in metric.name]
        # Which queues and accounts have graphs is meant to depend on the past.
        figures = {key: value for key, value in figures.items() if not key.subject}
        return figures, poll.overview, poll.jobs, poll.places, poll.job_counts, records


def assert_plain_sums(figures, overview, jobs, now):
    running = [job for job in jobs if job.state == "running"]
    queued = [job for job in jobs if job.state == "queued" and not job.can_never_start]
    eligible = [job for job in queued if job.reason_class != "dependency"]
    waits = [now - job.submit_time for job in eligible for _ in range(job.count)] or [0]
    assert figures[measures.WAIT_MEDIAN] == int(statistics.median(waits))
    assert figures[measures.WAIT_LONGEST] == max(waits)
    assert figures[measures.MEMORY_WAITING] == sum(job.memory_bytes * job.count for job in queued)
    for user in overview.users:
        assert user.cores_used == sum(job.cores for job in running if job.owner == user.name)
    for queue in overview.queues:
        own = [job for job in queued if queue.name in job.queues]
        assert queue.gpus_waiting == sum(job.gpus * job.count for job in own)


@pytest.mark.parametrize("seed", range(3))
def test_from_the_listing_to_the_records(seed):
    daemon = Daemon()
    for now, jobs, nodes, event in moments(seed):
        squeue, sinfo = listings(jobs, nodes)
        answers = [Answer("squeue", squeue.body, fields=columns.SQUEUE), sinfo]
        if event == "failure" and jobs:
            pieces = [
                squeue.body[: len(squeue.body) // 2],
                squeue.body[len(squeue.body) // 2 : -20],
            ]
            with pytest.raises(ReadError):
                daemon.slurm.read([Answer("squeue", pieces, fields=columns.SQUEUE)], now)
            continue
        daemon, fresh = Daemon() if event == "reload" else daemon, Daemon()
        carried = daemon.poll(daemon.slurm.read(answers, now), now)
        assert carried == fresh.poll(fresh.slurm.read(answers, now), now)
        assert_plain_sums(*carried[:3], now)


@pytest.mark.parametrize("seed", range(4, 8))
def test_with_unknown_sizes_shared_ids_and_a_backend_s_bad_value(seed):
    daemon, chance = Daemon(), random.Random(seed)
    for now, jobs, _, event in moments(seed):
        for job in chance.sample(jobs, min(len(jobs), chance.choice([0, 0, 3]))):
            unknown = chance.choice(["cores", "gpus", "memory_bytes", "submit_time", "owner"])
            jobs.insert(0, job._replace(id=chance.choice([job.id, "99"]), **{unknown: None}))
        if event == "failure":
            with pytest.raises(TypeError):
                daemon.poll(Snapshot([a_job(98, cores="many"), *jobs]), now)
        else:
            assert daemon.poll(Snapshot(jobs), now) == Daemon().poll(Snapshot(jobs), now)


@pytest.mark.parametrize("seed", range(3))
def test_the_history_hears_the_same_of_kept_jobs_as_of_copies(seed):
    of_kept, of_copies, told = Watcher(), Watcher(), []
    for now, jobs, _, event in moments(seed):
        wants_all = event != "good"
        changes = of_kept.changes(jobs, now, wants_all)
        assert changes == of_copies.changes([job._replace() for job in jobs], now, wants_all)
        told += changes
    assert any(run.state in HOLDING for run in told)

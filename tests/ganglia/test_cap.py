"""The cap bounds what gmond holds, however quickly jobs come and go."""

import itertools
import random
import subprocess
import time

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.ganglia.cap import StringBudget
from jobmond.ganglia.encoder import Encoder
from jobmond.model import STATES_IN_ORDER, Node, Snapshot
from jobmond.polling.poller import Reading
from tests.ganglia.test_encoder import report, reporter
from tests.standins import a_job, backend, plugin
from tests.support import JOBMOND, environment, eventually, jobmond

CHURN = """
    class Churn(Backend):
        def fetch(self): return []
        def read(self, answers, now):
            ids = [f"short{time.time_ns()}.{number}" for number in range(190)]
            short = [Job(one, "running", cores=1, start_time=int(now)) for one in ids]
            long = [Job(f"long{number}", "running", cores=1, start_time=9) for number in range(50)]
            return Snapshot(short + long)
"""


def strings(values):
    return [name for name in values if "_job_" in name or name.endswith("heartbeat")]


@pytest.mark.slow
def test_a_real_gmond_holds_at_most_twice_the_cap(gmond, conf, tmp_path):
    plugin(tmp_path, "churn", CHURN)
    path = conf(
        BATCH_API="churn",
        PLUGIN_PATH=tmp_path,
        GMOND_CONF=gmond.conf,
        BATCH_POLL_INTERVAL=1,
        MAX_STRING_METRICS=200,
    )
    most = 0
    with subprocess.Popen([*JOBMOND, "-c", path], env=environment()) as daemon:
        try:
            eventually(lambda: "jobmond_churn_heartbeat" in gmond.values())
            for _ in range(30):
                values = gmond.values()
                most = max(most, len(strings(values)))
                assert sum("_0_long" in name for name in values) == 50
                assert values["jobmond_churn_jobs_running"] == "240"
                assert int(values["jobmond_churn_records_omitted"]) >= 41
                time.sleep(0.3)
        finally:
            daemon.terminate()
    assert 300 < most <= 400


def test_a_restart_does_not_forget_what_gmond_holds(gmond, conf, tmp_path):
    plugin(tmp_path, "churn", CHURN)
    path = conf(PLUGIN_PATH=tmp_path, STATE_DIRECTORY=tmp_path, MAX_STRING_METRICS=200)
    for _ in range(4):
        jobmond("--once", "-c", path, "--backend", "churn", "--target", gmond.address)
    eventually(lambda: gmond.values()["jobmond_churn_records_omitted"] == "190")
    assert 300 < len(strings(gmond.values())) <= 400


@pytest.mark.parametrize("seed", range(6))
def test_any_churn_in_several_backends(seed, monkeypatch):
    chance, clock, ids = random.Random(seed), [1e9], itertools.count()
    monkeypatch.setattr("time.time", lambda: clock[0])
    backends = [backend(name) for name in ("slurm", "torque")[: 1 + seed % 2]]
    budget = StringBudget(100, [kind.name for kind in backends], 390)
    encoders = {kind: Encoder(kind, kind.name == "slurm", "", budget) for kind in backends}
    last_sent = {}
    for _ in range(60):
        clock[0] += 30
        for kind, encoder in encoders.items():
            hosts = [tuple(f"node{n}" for n in range(size)) for size in (1, 1, 1, 300)]
            jobs = [
                a_job(next(ids), chance.choice(STATES_IN_ORDER), hosts=chance.choice(hosts))
                for _ in range(chance.choice((0, 5, 150)))
            ]
            snapshot = Snapshot(
                [*jobs, a_job("old", start_time=1)], [Node("n", chance.choice(("down", "idle")))]
            )
            metrics = encoder.encode(Analyst(kind).analyse(Reading(snapshot, clock[0], clock[0])))
            last_sent.update(
                {name: clock[0] for name, _, label in metrics if label.type == "string"}
            )
            assert any(metric.name.endswith("_job_0_old") for metric in metrics)
            assert sum(clock[0] - sent < 390 for sent in last_sent.values()) <= 200
    assert len(last_sent) > 400


def test_one_users_queue_does_not_push_out_anothers_job():
    jobs = [a_job(number, "queued") for number in range(99)] + [a_job(99, "queued", owner="user2")]
    assert "zplugin_monarch_job_0_99" in report(jobs, by=reporter(cap=20))


def test_cancelled_jobs_leave_room_for_a_queued_one():
    slurm = backend("slurm")
    by = Analyst(slurm), Encoder(slurm, True, "", StringBudget(200, ["slurm"], 600))
    for state in ("queued", "failed"):
        report([a_job(number, state) for number in range(190)], by=by)
    assert "zplugin_monarch_job_0_999" in report([a_job(999, "queued")], by=by)

"""The demo's history is the past of the cluster that the demo shows."""

import collections
import json
import time

import pytest

from tests.standins import NOW
from tests.support import jobmond


@pytest.fixture(autouse=True)
def fixed_day(monkeypatch):
    """The date is part of the demo's seed: each day has another past."""
    monkeypatch.setattr(time, "time", lambda: float(NOW))


@pytest.fixture(params=["slurm", "torque", "sge", "lsf"])
def ask(request):
    flags = "--demo", "--backend", request.param, "--format=json"
    return lambda *words: json.loads(jobmond(*words, *flags).stdout)


@pytest.mark.slow
def test_it_leads_up_to_the_present_on_the_same_nodes(ask):
    nodes = {node["name"]: node for node in ask("nodes")["nodes"]}
    present = {job["id"]: job for job in ask("jobs")["jobs"] if job["start_time"]}
    runs = {run["id"]: run for run in ask("jobs", "--since", "200d")["jobs"]}
    keys = ("state", "owner", "name", "hosts", "start_time", "outcome")
    for job_id, job in present.items():
        assert [runs[job_id][key] for key in keys] == [job[key] for key in keys]
    earlier = [run for job_id, run in runs.items() if job_id not in present]
    assert len(earlier) > 150 * len(nodes)
    assert {run["state"] for run in earlier} == {"completed", "failed"}
    waits_again = {job["id"] for job in ask("jobs")["jobs"] if job["restarts"]}
    ids = [int(run["id"]) for run in earlier if run["id"] not in waits_again]
    assert max(ids) < min(map(int, present))
    assert {run["name"] for run in earlier} <= {job["name"] for job in ask("jobs")["jobs"]}

    changes = [
        (moment or time.time(), sign, run["id"], host, size, sign * run[size] // len(run["hosts"]))
        for run in [*earlier, *(job for job in present.values() if job["state"] == "running")]
        for moment, sign in ((run["start_time"], 1), (run["end_time"], -1))
        for host in run["hosts"]
        for size in ("cores", "gpus")
    ]
    held = collections.Counter()
    for moment, sign, _, host, size, amount in sorted(changes):
        node = nodes[host]
        held[host, size] += amount
        assert held[host, size] <= (node[size] or 0)
        assert node["state"] not in ("down", "offline") or moment <= node["since"], sign


def test_its_report_has_the_same_cores(ask):
    [cluster], report = ask("status")["clusters"], ask("report", "--since", "7d")["cluster"]
    assert report["capacity_core_hours"] == pytest.approx(7 * 24 * cluster["cores_total"], rel=1e-3)
    assert 50 < report["utilisation_percent"] < 97


def test_it_has_node_failures_and_preemptions_of_which_some_ran_again():
    listed = jobmond("jobs", "--since", "200d", "--demo", "--backend=slurm", "--format=json")
    runs = json.loads(listed.stdout)["jobs"]
    again = {run["id"] for run in runs if run["restarts"]}
    for outcome in ("node_failure", "preempted"):
        lost = {run["id"] for run in runs if run["outcome"] == outcome}
        assert lost & again and lost - again


def test_a_job_waits_again_after_the_node_that_is_down_has_killed_it():
    def ask(*words):
        return json.loads(jobmond(*words, "--demo", "--backend=slurm", "--format=json").stdout)

    [down] = [node["name"] for node in ask("nodes")["nodes"] if node["state"] == "down"]
    [waiting] = [job["id"] for job in ask("jobs")["jobs"] if job["restarts"]]
    now, before = ask("jobs", waiting)["jobs"]
    assert (now["state"], before["outcome"], before["hosts"]) == ("queued", "node_failure", [down])

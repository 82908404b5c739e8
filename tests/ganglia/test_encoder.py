import random
import re
import statistics
from unittest.mock import ANY

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.analysis.verdicts import KINDS
from jobmond.ganglia.cap import StringBudget
from jobmond.ganglia.records import syntax
from jobmond.ganglia.records.ids import wire_id
from jobmond.model import Node, Snapshot
from jobmond.polling.poller import Reading
from tests.standins import a_job, backend, encoder
from tests.support import dry_run

NOW = 100_000


def reporter(cap=None, monarch=True, **settings):
    slurm = backend("slurm", **settings)
    return Analyst(slurm), encoder(slurm, cap, monarch, "example.org")


def report(jobs, nodes=None, by=None):
    analyst, to_metrics = by or reporter()
    metrics = to_metrics.encode(analyst.analyse(Reading(Snapshot(jobs, nodes), NOW, NOW)))
    assert len({metric.name for metric in metrics}) == len(metrics)
    return {metric.name.removeprefix("jobmond_slurm_"): metric.value for metric in metrics}


def test_a_record_in_job_monarchs_format():
    job = a_job(
        "102_7",
        name="two words",
        nodes=2,
        cores=9,
        memory_bytes=3 << 29,
        time_limit_seconds=360_061,
        submit_time=5,
        start_time=7,
        hosts=("n1", "n2"),
        account="a",
        qos="q",
        priority=0,
    )
    assert report([job])["zplugin_monarch_job_0_102[7]"] == (
        "status=R reported=100000 backend=slurm poll_interval=30 domain=example.org id=102_7 "
        "name=two_words name_encoded=two%20words owner=user1 queue=batch node_count=2 cores=9 "
        "gpus=0 requested_memory=1536mb requested_time=100:01:01 queued_timestamp=5 "
        "start_timestamp=7 account=a qos=q priority=0 ppn=4 nodes=n1;n2"
    )


def test_each_job_goes_once_under_the_right_name():
    states = ("running", "queued", "held", "suspended", "completed", "failed", "unknown")
    jobs = [a_job(number, state, count=2) for number, state in enumerate(states)]
    values = report(jobs)
    assert [name for name in values if "monarch_job" in name] == [
        f"zplugin_monarch_job_0_{n}" for n in (0, 1)
    ]
    assert sorted(name for name in values if name.startswith("job_")) == [
        f"job_0_{n}" for n in range(2, 7)
    ]
    assert (values["zplugin_monarch_rj"], values["zplugin_monarch_qj"]) == (2, 2)
    assert (values["cores_used"], values["cores_waiting"]) == (2, 2)
    assert list(values)[-2:] == ["heartbeat", "zplugin_monarch_heartbeat"]
    assert values["packets_sent"] == 2 * len(values)
    assert not any("monarch" in name for name in report(jobs, by=reporter(monarch=False)))


def test_odd_ids_stay_distinct():
    ids = ("a:1", "a_1", "a-1", "x" * 99 + "1", "x" * 99 + "2", "7_[1-3]", "7_[4-5]", "7_1", "7+1")
    on_the_wire = {wire_id(a_job(job_id, "failed")) for job_id in ids}
    assert len(on_the_wire) == len(ids) and not any("_" in name for name in on_the_wire)


def test_unknown_is_never_zero():
    values = report(
        [a_job(cores=None, gpus=None), a_job(2, "queued", cores=None)], [Node("n1", "down")]
    )
    unknown = ("cores_used", "gpus_used", "cores_waiting", "cores_total", "wait_median_seconds")
    assert not values.keys() & {*unknown, "memory_used_bytes"}
    assert values["jobs_unsized"] == 2
    assert "jobs_running" not in report(None, []) and "nodes_total" not in report([])


def test_waits_count_array_tasks():
    chance = random.Random(6)
    for _ in range(100):
        jobs = [
            a_job(n, "queued", submit_time=2 * chance.randrange(1, 999), count=chance.randint(1, 4))
            for n in range(chance.randint(1, 6))
        ]
        waits = [NOW - job.submit_time for job in jobs for _ in range(job.count)]
        values = report([*jobs, a_job(9, "queued", submit_time=1, reason_class="dependency")])
        assert (values["wait_median_seconds"], values["wait_longest_seconds"]) == (
            statistics.median(waits),
            max(waits),
        )
        assert (
            sum(value for name, value in values.items() if name.startswith("waiting_"))
            == values["jobs_queued"]
        )


@pytest.mark.parametrize(
    "asks", [{"cores": 10**6}, {"gpus": 3}, {"memory_bytes": 10**40}, {"can_never_start": True}]
)
def test_a_job_that_can_never_start_is_counted_apart(asks):
    nodes = [Node("n1", "down", 8, 0, 2, 0, 100)]
    waits = a_job(1, "queued", cores=8, gpus=2, memory_bytes=100, submit_time=NOW - 5)
    never = a_job(2, "queued", count=3, submit_time=1, **asks)
    alone, both = report([waits], nodes), report([waits, never], nodes)
    changed = {name: value for name, value in both.items() if value != alone.get(name)}
    assert " can_never_start=1 " in changed.pop("zplugin_monarch_job_0_2")
    counts = ("jobs_queued", "queue_batch_jobs_queued", "waiting_unstated", "zplugin_monarch_qj")
    others = {"jobs_unstartable": 3, "packets_sent": ANY, "overview_0": ANY}
    assert changed == {**dict.fromkeys(counts, 4), **others}


def test_a_job_is_not_too_large_for_a_cluster_of_unknown_size():
    large, node = a_job(1, "queued", cores=99, gpus=1), Node("n1", "idle", 8, 0, 0)
    assert report([large], [node, Node("n2", "down")])["jobs_unstartable"] == 0
    assert (
        report([large._replace(cores=10**6)], [node, Node("n2", "down")])["jobs_unstartable"] == 1
    )
    assert report([large, a_job(2, hosts=("unlisted",))], [node])["jobs_unstartable"] == 0


def test_the_same_queues_keep_their_graphs():
    def queues(values):
        return {
            name[6:-12]: value
            for name, value in values.items()
            if re.fullmatch("queue_.*_jobs_queued", name)
        }

    by = reporter(MAX_QUEUES=2)
    assert queues(
        report([a_job(1, "queued", queue="z,m"), a_job(2, "queued", queue="z")], by=by)
    ) == {"m": 1, "z": 2}
    assert queues(report([a_job(3, "queued", queue="a")], by=by)) == {"m": 0, "z": 0}
    assert queues(report([a_job(1, "queued", queue="closed,")])) == {"closed": 1}
    odd = queues(report([a_job(1, "queued", queue="a.b"), a_job(2, "queued", queue="a/b")]))
    assert len(odd) == 2 and all(re.fullmatch(r"a_b-\w{8}", name) for name in odd)


def test_the_cap_keeps_running_jobs_and_exact_totals():
    jobs = [a_job(n, "running" if n % 10 == 9 else "queued") for n in range(100)]
    values = report(jobs, [Node("n1", "idle", 1, 0)], reporter(cap=20))
    strings = [value for value in values.values() if isinstance(value, str)]
    assert len(strings) == 20 and sum(value.startswith("status=R") for value in strings) == 10
    assert (values["jobs_queued"], values["zplugin_monarch_qj"], values["records_omitted"]) == (
        90,
        90,
        84,
    )


def test_backends_share_the_cap():
    budget = StringBudget(100, ["a", "b"])
    assert budget.allowance("a") == 50
    budget.used["b"] = 10
    assert budget.allowance("a") == 90
    budget.used["a"] = 90
    assert budget.allowance("b") == 50


def test_nodes_and_a_down_list_that_is_too_long():
    nodes = [Node(f"node{n:04}", "down", 8, 0, reason="no; power") for n in range(500)]
    values = report([], nodes)
    down = syntax.parse(values["zplugin_monarch_down"])
    assert list(down) == ["nodes", "domain", "reported", "omitted"]
    assert down["nodes"].split(";") == [node.name for node in nodes[: 500 - int(down["omitted"])]]
    chunks = [
        syntax.parse(value) for name, value in values.items() if re.fullmatch(r"nodes_\d+", name)
    ]
    assert {chunk["chunks"] for chunk in chunks} == {str(len(chunks))}
    items = ";".join(chunk["nodes"] for chunk in chunks).split(";")
    assert items == [f"{node.name},down,0,8,,,no%3B%20power" for node in nodes]


def test_a_changed_job_is_not_served_from_the_last_poll():
    by = reporter()
    report([a_job(name="old")], by=by)
    assert " name=new " in report([a_job(name="new")], by=by)["zplugin_monarch_job_0_1"]


@pytest.fixture(scope="module")
def demo():
    return dry_run("--demo")


def test_the_demo_passes_through_every_parser(demo):
    assert demo["problems"] == []
    assert {job["backend"] for job in demo["jobs"]} == {"slurm", "torque", "workqueue"}
    for name in ("slurm", "torque"):
        held = [
            job["cores"]
            for job in demo["jobs"]
            if (job["backend"], job["state"]) == (name, "running")
        ]
        assert demo["value"][f"jobmond_{name}_cores_used"] == sum(held) > 0
    verdicts = {job["details"].get("verdict") for job in demo["jobs"]}
    assert verdicts == {None, *KINDS} - {"time_limit"}


def test_every_graph_is_well_declared(demo):
    for metric in demo["metrics"]:
        if metric["type"] != "string":
            assert re.fullmatch(r"(jobmond_|zplugin_monarch_)[a-z0-9_]+", metric["name"])
            assert metric["title"] and metric["group"].startswith("jobmond_")
            assert isinstance(metric["value"], int if metric["type"] == "uint32" else (int, float))


def test_any_one_chunk_serves_job_monarchs_archiver():
    job = a_job(
        hosts=tuple(f"node{n:03}" for n in range(300)), start_time=7, memory_bytes=4_000_000_001
    )
    chunks = [syntax.parse(value) for name, value in report([job]).items() if "monarch_job" in name]
    needed = {
        "domain": "example.org",
        "owner": "user1",
        "start_timestamp": "7",
        "requested_memory": "3906251kb",
    }
    assert len(chunks) > 2 and all(needed.items() <= chunk.items() for chunk in chunks)


def test_the_archiver_gets_a_domain_and_in_time_every_node_from_whichever_chunk_it_keeps():
    slurm = backend("slurm", MONARCH_ARCHIVER=1)
    by, hosts = (Analyst(slurm), encoder(slurm)), tuple(f"node{n:03}" for n in range(140))
    polls = [report([a_job(hosts=hosts)], by=by) for _ in range(2)]
    for chunk in (0, 1):
        kept = [syntax.parse(values[f"zplugin_monarch_job_{chunk}_1"]) for values in polls]
        assert sorted(";".join(record["nodes"] for record in kept).split(";")) == list(hosts)
        assert [record["domain"] for record in kept] == ["", ""]

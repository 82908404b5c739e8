import json
import subprocess

import pytest

from jobmond.analysis.judge import Judge
from jobmond.analysis.usage import Samples
from jobmond.config.setting import Config
from jobmond.ganglia.node_reports import in_gmond
from jobmond.ganglia.readback import Held
from jobmond.toolkit.runs import from_job, to_job
from tests import labs
from tests.standins import a_job
from tests.support import JOBMOND, eventually, jobmond, need_root

NOW, GIB = 100_000, 1 << 30


def node(busy=None, age=1000, reported=NOW, **figures):
    """What gmond holds for a node where job 1 keeps `busy` cores busy, or has no process."""
    pairs = {
        "status": "R",
        "reported": reported,
        "scheduler": "slurm",
        "cpu_seconds": (busy or 0) * age,
        **figures,
    }
    record = " ".join(f"{key}={value}" for key, value in pairs.items())
    held = {"jobmond_node_heartbeat": Held(str(NOW), 0)}
    return held if busy is None else {**held, "jobmond_node_job_0_1": Held(record, 0)}


def judged(*nodes, age=1000, hosts=None, others=(), **fields):
    """The job with its verdicts, and the cluster's figures. The scheduler has a node "n9" too."""
    names = tuple(f"n{number}" for number in range(hosts or len(nodes)))
    job = a_job(**{"cores": 8, "hosts": names, "start_time": NOW - age, **fields})
    held = {f"{name}.example.org": node for name, node in zip(names, nodes)}
    reports = in_gmond({**held, **dict(others)})
    [job], figures = Judge(Config()).judge([job], Samples("slurm", reports, (*names, "n9")), NOW)
    return job, figures


def verdict(*nodes, **fields):
    return ",".join(verdict.name for verdict in judged(*nodes, **fields)[0].verdicts) or None


def test_each_verdict():
    assert verdict(node(7.9)) is None
    assert verdict(node(0.01)) == "idle"
    assert verdict(node(0.99)) == "serial"
    assert verdict(node(0.99), cores=1) is verdict(node(0.99), gpus=1) is None
    assert verdict(node(4), node(0)) == verdict(node(4), node()) == "unused_node"
    assert verdict(node(8, load=10)) == "oversubscribed"
    assert verdict(node(8, load=9)) is verdict(node(8, age=500, load=99), age=500) is None
    assert verdict(node(1, busy_processes=8, busy_cpus_allowed=1)) == "pinned"
    assert verdict(node(8, peak_memory_bytes=GIB), memory_bytes=64 * GIB) == "memory"
    assert verdict(node(8, peak_memory_bytes=GIB), memory_bytes=4 * GIB) is None


ALONE = {"parallel_percent": 0, "load_mean": 0.5}


def on_gpus(share, gpus=1, busy=4, **changes):
    figures = {
        "gpus_held": gpus,
        "gpus_busy": gpus * share,
        "gpu_seconds": 1000 * gpus * share,
        "gpu_measured_seconds": 1000 * gpus,
        "gpus_used": gpus if share else 0,
        "gpu_samples": 16,
        "peak_gpu_memory_bytes": GIB if share else 0,
    }
    return node(busy, **{**figures, **changes})


@pytest.mark.parametrize(
    ("nodes", "job", "expected"),
    [
        ([node(0.09, **ALONE)], {"cores": 10}, "low_efficiency"),
        ([node(3)], {}, "low_efficiency"),
        ([node(4)], {}, None),  # as with one thread for each core of two
        ([node(2, load_mean=8)], {}, None),  # its node is overfull
        ([node(0.5, **ALONE)], {}, "serial"),  # it waits for I/O
        ([node(0.2, parallel_percent=0, load_mean=1)], {}, "serial"),  # it shares its core
        ([node(0.5, parallel_percent=30)], {}, "low_efficiency"),
        ([node(0.5)], {}, "low_efficiency"),  # an earlier release's node tells no more
        ([node(8, load=20, load_mean=8)], {}, None),
        ([node(6, quiet_seconds=1800)], {}, "stalled"),
        ([node(1, quiet_seconds=1800)], {}, "stalled"),
        ([node(6, quiet_seconds=1700)], {}, None),
        ([node(0, quiet_seconds=1800)], {}, "idle"),
        ([node(3, quiet_seconds=1800), node(3, quiet_seconds=0)], {}, None),
        ([node(3, quiet_seconds=1800), node(3)], {}, None),
        (
            [
                node(6, quiet_seconds=1800),
                {**node(), "jobmond_node_departed": Held("slurm,1,900", 0)},
            ],
            {},
            "stalled",
        ),
        ([node(1, busy_processes=2, busy_cpus_allowed=1)], {"cores": 1}, None),  # a pipeline
        ([node(7.9, busy_processes=2, busy_cpus_allowed=1)], {}, None),  # for one poll
        ([on_gpus(0, 4), node()], {"gpus": 8}, "unused_node,idle_gpu"),
        ([on_gpus(0, gpus_busy="")], {"gpus": 1}, "idle_gpu"),  # nvidia-smi has just failed
        ([on_gpus(0.9)], {"gpus": 1}, None),
        ([on_gpus(0.9, busy=0.01)], {"gpus": 1}, None),
        ([on_gpus(0.9, busy=1)], {"gpus": 0}, None),  # as with a shard
        ([node(0.01, gpus_held=1, peak_gpu_memory_bytes=GIB)], {"gpus": 1}, None),  # under MIG
        ([on_gpus(0)], {"gpus": 1}, "idle_gpu"),
        ([on_gpus(0, busy=0)], {"gpus": 1}, "idle,idle_gpu"),
        ([on_gpus(0.45, 2, gpus_used=1)], {"gpus": 2}, "idle_gpu"),
        ([on_gpus(0.1)], {"gpus": 1}, "low_gpu"),
        ([on_gpus(0, gpu_samples=9)], {"gpus": 1}, None),
        ([on_gpus(0, gpu_measured_seconds=200)], {"gpus": 1}, None),
        ([on_gpus(0)], {"gpus": 2}, None),  # the node has found only one of them
        ([on_gpus(0.9, busy=0.01, gpu_memory_bytes=GIB), on_gpus(0.9)], {"gpus": 2}, None),
    ],
)
def test_ordinary_waste_and_gpus(nodes, job, expected):
    assert verdict(*nodes, **job) == expected


def test_final_figures_convict_unless_the_nodes_knew_better():
    def after_its_end(job):
        run = from_job(job)
        ended = Judge(Config()).judge_ended(to_job(run), was_cleared=run.verdicts == ())
        return [verdict.name for verdict in ended.verdicts]

    starved = judged(node(2, load_mean=8))[0]
    assert after_its_end(starved) == []
    assert after_its_end(starved._replace(measured_seconds=None)) == ["low_efficiency"]
    assert after_its_end(judged(on_gpus(0), gpus=1)[0]._replace(verdicts=())) == ["idle_gpu"]


def test_the_gpus_figures():
    job, figures = judged(on_gpus(0.1, 2, gpu_watts=150), gpus=2)
    assert (job.gpu_seconds, job.wasted_gpu_hours) == (200, 0.5)
    assert list(figures.values())[5:] == [2, 0.2, 1.8, 10, 150]
    assert job.waste_score == job.wasted_core_hours + 8


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ["time_limit"]),
        ({"outcome": "failed"}, []),
        ({"run_seconds": 20_000}, []),
        ({"time_limit_seconds": 7200}, []),
        ({"run_seconds": 10}, []),
        ({"time_limit_seconds": None}, []),
    ],
)
def test_a_time_limit_far_above_the_run(changes, expected):
    job = a_job(1, "completed", outcome="completed", run_seconds=600, time_limit_seconds=86400)
    ended = Judge(Config()).judge_ended(job._replace(**changes))
    assert [verdict.name for verdict in ended.verdicts] == expected


@pytest.mark.parametrize(
    "exempt", [{"USERS": "user04"}, {"ACCOUNTS": "statistics"}, {"QUEUES": "x, long"}]
)
@pytest.mark.parametrize("period", [(), ("--since", "9d")])
@pytest.mark.slow
def test_exemptions(conf, exempt, period):
    def names(**settings):
        words = ("jobs", "--demo", "--wasteful", "--format=json", "-c", conf(**settings), *period)
        key = {"USERS": "owner", "ACCOUNTS": "account", "QUEUES": "queue"}[kind]
        return {job[key] for job in json.loads(jobmond(*words).stdout)["jobs"]}

    [(kind, listed)] = exempt.items()
    assert names() - names(**{f"VERDICT_EXEMPT_{kind}": listed}) == {listed.split()[-1]}


def test_a_node_between_two_steps_is_not_unused():
    earlier = {**node(), "jobmond_node_departed": Held("slurm,7,50;slurm,1,3900", 0)}
    assert verdict(node(4), earlier) is None
    assert judged(node(4), earlier)[0].cpu_seconds == 7900


def with_lists(held, **strings):
    return {**held, **{f"jobmond_node_{name}": Held(text, 0) for name, text in strings.items()}}


def test_only_the_jobs_own_hosts_count():
    for other in ("n9", "login1"):
        assert judged(node(7.9), others={other: node(0)}) == judged(node(7.9))
    assert verdict(hosts=1, others={"n9": node(0)}) is None
    assert verdict(hosts=1, others={"10.0.0.7": node(0, owner="user1")}) == "idle"
    assert verdict(hosts=1, others={"10.0.0.7": node(0, owner="user2")}) is None


def test_nodes_whose_names_begin_alike_stay_apart():
    reports = in_gmond({"n1.rack1.org": node(1), "n1.rack2.org": node(2)})
    samples = Samples("slurm", reports, ["n1.rack1", "n1.rack2", "n1.rack3"])
    seen = [samples.of(a_job(hosts=(f"n1.rack{number}",))) for number in (1, 2, 3)]
    assert [[sample.cpu_seconds for sample in some] for some in seen] == [[1000], [2000], []]


def test_only_the_jobs_own_owner_counts():
    assert verdict(node(4), node(0, owner="user1")) == "unused_node"
    assert verdict(node(4), node(0, owner="user2")) is None
    second = node(0, owner="user2", id="1@2")["jobmond_node_job_0_1"].value
    assert judged(with_lists(node(7.9, owner="user1"), job_0_x=second))[0].cpu_seconds == 7900


def test_what_the_owner_started_through_ssh_is_use_and_anothers_strays_are_not():
    def beside(owner):
        return judged(node(4), with_lists(node(), stray_jobs=f"slurm,1,{owner},2,3000"))[0]

    assert (beside("user1").verdicts, beside("user1").cpu_seconds) == ((), 7000)
    assert beside("user2") == judged(node(4), node())[0]
    assert beside("").cpu_seconds is None
    assert (
        judged(with_lists(node(7, processes=7), stray_jobs="slurm,1,,2,9"))[0].cpu_seconds == 7000
    )


@pytest.mark.parametrize(
    "second",
    [
        node(4, reported=NOW - 60),
        node(4, chunks=2),
        with_lists(node(), contents="jobs=1 lists="),
        with_lists(node(), contents="jobs=0 lists=departed"),
    ],
)
def test_a_record_that_is_late_or_lost_gives_no_verdict(second):
    job, figures = judged(node(4), second)
    assert (job.verdicts, job.cpu_seconds, figures) == ((), None, {})
    assert verdict(node(4), with_lists(node(), contents="jobs=0 lists=")) == "unused_node"


def test_no_verdict_for_a_young_job_or_without_figures():
    assert verdict(node(0, age=299), age=299) is None
    assert verdict(node()) is verdict(node(0), hosts=2) is None
    assert verdict(node(0, reported=NOW - 60)) is verdict(node(0, scheduler="torque")) is None
    assert judged(node())[1] == {}


@pytest.mark.parametrize("junk", ["nan", "inf", "-5", "x", "1e99"])
def test_a_figure_that_makes_no_sense_is_unknown(junk):
    assert verdict(node(0, cpu_seconds=junk)) is None


def test_the_schedulers_own_figures_serve_on_one_node():
    assert verdict(hosts=1, cpu_seconds=0, run_seconds=1000) == "idle"
    assert verdict(hosts=2, cpu_seconds=0, run_seconds=1000) is None


def test_the_figures():
    job, figures = judged(node(1, age=3600, cores_busy=2), age=3600)
    assert job.verdicts == (("serial", "serial code on many cores: 1.0 of 8 cores busy"),)
    assert job.wasted_core_hours == 7
    assert list(figures.values()) == [8, 2, 6, 25, 1]


def test_a_nodes_record_of_two_chunks_is_read_whole_or_not_at_all():
    first = node(1, chunks=2)
    rest = f"status=R reported={NOW} chunks=2 busy_processes=8 busy_cpus_allowed=1"
    assert verdict({**first, "jobmond_node_job_1_1": Held(rest, 0)}) == "pinned"
    assert verdict(first) is None


def test_the_worst_comes_first():
    listed = json.loads(jobmond("jobs", "--demo", "--wasteful", "--format", "json").stdout)["jobs"]
    details = [job["details"] for job in listed]
    hours = [
        detail["wasted_core_hours"] + 16 * detail.get("wasted_gpu_hours", 0) for detail in details
    ]
    assert any(detail.get("wasted_gpu_hours") for detail in details)
    assert len(hours) > 5 and hours == sorted(hours, reverse=True)


@pytest.mark.slow
def test_an_idle_job_and_a_busy_one_in_real_slurm(gmond, conf):
    need_root()
    # The ids must not be those of another lab's jobs, since all are on this one machine.
    with labs.slurm(SLURM_LAB_EXTRA=f"FirstJobId={gmond.port * 100}") as slurm:
        idle = slurm.submit("-c", "2")
        busy = slurm.submit(command="while :; do :; done")
        path = conf(GMOND_CONF=gmond.conf, BATCH_POLL_INTERVAL=2, VERDICT_MIN_SECONDS=5, VERDICTS=1)
        on_the_node = [*JOBMOND, "-c", path, "--backend", "node"]
        with subprocess.Popen(on_the_node, env=slurm.env, stderr=subprocess.DEVNULL) as node_daemon:
            try:

                def listed(*more):
                    done = jobmond("jobs", "-c", path, "--format", "json", *more, **slurm.env)
                    return {job["id"]: job for job in json.loads(done.stdout)["jobs"]}

                eventually(
                    lambda: all((job["run_seconds"] or 0) > 7 for job in listed().values()), 90
                )
                wasteful = eventually(lambda: listed("--wasteful"))
                assert list(wasteful) == [idle] and wasteful[idle]["details"]["verdict"] == "idle"
                assert listed()[busy]["cpu_efficiency_percent"] > 10
                assert not any("monarch" in name for name in gmond.values())

                jobmond("--once", "-c", path, **slurm.env)
                values = gmond.values()
                assert " verdict=idle " in values[f"zplugin_monarch_job_0_{idle}"]
                assert float(values["jobmond_slurm_cores_idle_allocated"]) > 1.9
            finally:
                node_daemon.terminate()

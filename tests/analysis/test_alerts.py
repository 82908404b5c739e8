"""Each rule fires on its fault, and on nothing that only looks like it."""

import re
import time

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.analysis.usage import FromNodes
from jobmond.config.options import Options
from jobmond.daemon.plan import Plan
from jobmond.ganglia import node_reports
from jobmond.model import GpuType, Node, Snapshot
from jobmond.polling.poller import Reading
from jobmond.toolkit import measures
from jobmond.toolkit.network import parse_address
from tests.node.machine import Machine
from tests.standins import NOW, TORQUE, Listener, a_job, backend
from tests.support import as_json, eventually, jobmond

NODES = [Node(f"n{n}", "idle", 8, 0, 0, 0, 64, 0) for n in range(1, 5)]


def rules(poll):
    return [(alert.rule, alert.level, alert.subject) for alert in poll.alerts]


def ended(history):
    """Such as "a1! b2": a job of user a fails on n1, and then one of b completes on n2."""
    outcomes = {"!": "failed", "": "completed", "c": "cancelled", "t": "timeout"}
    return [
        a_job(
            number,
            "completed" if not word[2:] else "failed",
            outcome=outcomes[word[2:]],
            owner=word[0],
            hosts=(f"n{word[1]}",),
            start_time=NOW - 500 + number,
            end_time=NOW - 499 + number,
        )
        for number, word in enumerate(history.split())
    ]


@pytest.mark.parametrize(
    ("history", "holes"),
    [
        ("a2 " + "a1! b1! " * 3, ["n1"]),
        ("a1 " * 100 + "a2 " + "a1! b1! a1c " * 3, ["n1"]),  # it was well until just now
        ("c3 c4 " + "a1! b1! a2! b2! " * 3, ["n1", "n2"]),
        ("a2 " + "c2! c3! " * 50 + "a1! b1! " * 3, ["n1"]),  # beside somebody's failing array
        ("b2 " + "a1! " * 51, []),  # one user's failing array
        ("b2 b1! " + "a1! " * 51, []),  # and another's one mistake
        ("c2 " + "a1! b1! " * 3 + "c1", []),  # it has been mended
        ("c2 " + "a1! b1! c1 " * 5, []),
        ("c4 a2! b3! " + "a1! b1! " * 3, []),  # their jobs fail anywhere
        ("c4 " + "a1! b1! a2! b2! a3! b3! " * 3, []),  # a file system is down
        ("a2 " + "a1t b1t a1c b1c " * 3, []),
        ("a1! b1! " * 3, []),  # nothing shows that other nodes would do better
    ],
)
def test_black_hole(analyse, history, holes):
    assert rules(analyse(ended(history), NODES)) == [
        ("black_hole", "critical", hole) for hole in holes
    ]


def test_a_black_hole_is_remembered_for_an_hour_or_until_it_is_drained(analyse):
    jobs = ended("a2 " + "a1! b1! " * 3)
    for job in jobs:  # each is listed for one poll only
        poll = analyse([job], NODES)
    counts = [(node.jobs_ended, node.jobs_failed) for node in poll.nodes[:3]]
    assert rules(poll) and counts == [(6, 6), (1, 0), (0, 0)]
    drained = [NODES[0]._replace(state="offline"), *NODES[1:]]
    assert rules(analyse([], drained)) == [("node_drained", "warning", "n1")]
    assert rules(analyse([], NODES, NOW + 3000)) and not rules(analyse([], NODES, NOW + 3700))


def test_a_black_hole_is_remembered_across_a_restart(conf, torque, tmp_path):
    def first_poll(jobs):
        settings = conf(BATCH_API="torque", BATCH_PATH=torque.folder, STATE_DIRECTORY=tmp_path)
        with Listener() as gmond:
            options = Options(str(settings), targets=[parse_address(gmond.address, 0)])
            [pipeline] = Plan(options, is_daemon=False).pipelines
            pipeline.backend.read = lambda *_: Snapshot(jobs, NODES)
            poll = pipeline.poll()
            pipeline.deliver(poll)
        return rules(poll)

    shift = int(time.time()) - NOW
    jobs = [
        job._replace(start_time=job.start_time + shift, end_time=job.end_time + shift)
        for job in ended("a2 " + "a1! b1! " * 3)
    ]
    assert first_poll([]) == []
    assert first_poll(jobs) == first_poll([]) == [("black_hole", "critical", "n1")]


@pytest.mark.parametrize(
    ("states", "level"),
    [("down", "warning"), ("down down", "critical"), ("offline powered_down", None)],
)
def test_nodes_down(analyse, states, level):
    nodes = [Node(f"x{n}", state) for n, state in enumerate(states.split())]
    assert [alert.level for alert in analyse([], nodes + NODES).alerts] == [level] * bool(level)
    assert not analyse([], [node._replace(drained=True) for node in nodes]).alerts


def test_an_alert_about_many_nodes_knows_them_all(analyse):
    names = tuple(f"x{2 * number}" for number in range(1000))
    [alert] = analyse([], [*(Node(name, "down") for name in names), *NODES]).alerts
    assert alert.members == names and len(alert.subject) <= 120


@pytest.mark.parametrize(
    ("job", "node", "fires"),
    [
        ({}, {}, True),
        ({"cores": 1, "count": 4}, {}, True),
        ({"cores": 1}, {}, False),  # under a tenth of the cores
        ({"submit_time": NOW - 60}, {}, False),
        ({"cores": 9}, {}, False),
        ({"eligible_time": NOW - 60}, {}, False),
        ({"is_choosy": True}, {}, False),
        ({"cores": 16, "nodes": 2}, {}, True),
        ({"memory_bytes": 40}, {"memory_used_bytes": 30}, False),
        ({"gpus": 1}, {"gpus": 1, "gpus_used": 1}, False),
        ({"gpus": 1, "gpu_type": "b"}, {"gpus": 1, "gpu_types": (GpuType("a", 1, 0),)}, False),
        ({"gpus": 1, "gpu_type": "a"}, {"gpus": 1, "gpu_types": (GpuType("a", 1, 0),)}, True),
        ({"reason_class": "limit"}, {}, False),
        ({"reason_class": "dependency"}, {}, False),
        ({"reason": "Licenses"}, {}, False),
        ({"state": "held"}, {}, False),
        ({}, {"withheld_for": "planned"}, False),
        ({"time_limit_seconds": 60}, {"booked_for": "planned"}, False),
        ({"time_limit_seconds": 61}, {"booked_for": "reserved", "free_until": NOW + 60}, False),
        ({"time_limit_seconds": 60}, {"booked_for": "reserved", "free_until": NOW + 60}, True),
        ({}, {"state": "powered_down"}, False),
        ({}, {"queues": ("another",)}, False),
    ],
)
def test_idle_while_waiting(analyse, job, node, fires):
    waits = a_job(1, "queued", cores=8, submit_time=NOW - 3600, reason_class="resources")
    poll = analyse([waits._replace(**job)], [healthy._replace(**node) for healthy in NODES])
    assert rules(poll) == [("idle_while_waiting", "warning", "batch")] * fires


@pytest.mark.parametrize(
    ("job", "fires"),
    [
        ({}, True),
        ({"submit_time": NOW - 47 * 3600}, False),
        ({"can_never_start": True}, False),
        ({"eligible_time": NOW - 3600}, False),
        *(({"reason_class": reason}, False) for reason in ("limit", "dependency", "begin_time")),
    ],
)
def test_long_wait(analyse, job, fires):
    waits = a_job(1, "queued", submit_time=NOW - 49 * 3600)._replace(**job)
    assert rules(analyse([waits])) == [("long_wait", "warning", "batch")] * fires


def test_thresholds_and_rules_are_settings(analyse):
    def fired(**settings):
        waits = [a_job(1, "queued", submit_time=NOW - 120)]
        poll = analyse(waits, figures={measures.ACCOUNTING_QUEUE: 1000}, **settings)
        return [alert.rule for alert in poll.alerts]

    assert fired() == ["scheduler"]
    assert fired(ALERT_WAIT_MINUTES=1) == ["long_wait", "scheduler"]
    assert fired(ALERT_WAIT_MINUTES=1, ALERT_RULES='"Long_Wait, strays"') == ["long_wait"]
    assert fired(ALERT_RULES_OFF="scheduler") == fired(ALERT_MESSAGES=1001) == []


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--demo"], 2),
        (["--demo", "--skip", "black_hole,gpu_missing"], 1),
        (["--demo", "--backend", "torque", "--rule", "black_hole,long_wait"], 0),
        (["--input", TORQUE / "busy.qstat-x-t.xml", "--rule", "nodes_down,strays"], 3),
        (["--demo", "--rule", "nothing"], 3),
        (["--no-such-flag"], 3),
        (["-c", "/no/such/file"], 3),
        (["--input", "/dev/null"], 3),
        (["--input", "/dev/null", "--input", TORQUE / "empty.qstat-x.xml"], 3),
    ],
)
def test_it_is_a_nagios_plugin(words, status):
    done = jobmond("alerts", *words)
    level = ("OK", "WARNING", "CRITICAL", "UNKNOWN")[status]
    first = done.stdout.split("\n")[0]
    assert done.returncode == status and done.stdout.count("|") <= 1
    assert re.fullmatch(rf"jobmond {level}: [^|]+(\|( \w+=\d+s?)+)?", first)
    assert "|" in first or status == 3


def test_the_rules_that_the_demo_shows():
    raised = {alert["rule"] for alert in as_json("alerts", "--demo", status=2)["alerts"]}
    assert raised == {
        "nodes_down",
        "black_hole",
        "idle_while_waiting",
        "long_wait",
        "strays",
        "scheduler",
        "gpu_missing",
        "node_drained",
        "node_flapping",
        "collector",
    }


def test_a_stale_feed_and_a_dead_scheduler(site, daemon, torque, gmond):
    path = site(ALERT_RULES="stale, scheduler")

    def raised(*words):
        done = jobmond("alerts", "-c", path, *words)
        return done.returncode, re.findall(r"(?m)^CRITICAL (\w+)", done.stdout)

    assert raised() == (2, ["stale"])
    running = daemon("-c", path)
    eventually(lambda: raised() == (0, []))
    torque.reply("qstat -x -t", stderr="cannot connect", exit=1)
    eventually(lambda: raised() == (2, ["scheduler", "stale"]))
    assert raised("--from-ganglia", "--target", gmond.address) == (2, ["stale"])
    assert raised("--rule", "nodes_down") == (3, [])
    assert running.process.poll() is None


def test_strays_are_not_what_a_running_job_started_through_ssh(site, gmond):
    def node(host, processes, claimed=""):
        lists = {"jobmond_node_stray_jobs": claimed} if claimed else {}
        gmond.send(
            host,
            {"jobmond_node_heartbeat": "1", "jobmond_node_stray_processes": processes, **lists},
        )

    def subjects(status):
        found = as_json("alerts", "--rule", "strays", "-c", site(), status=status)["alerts"]
        return [(alert["subject"], alert["text"].split()[0]) for alert in found]

    node("node01", 2, "torque,2,alice,2,50")
    node("login1", 40)
    assert subjects(0) == []
    node("node02", 3, "torque,99999,alice,3,50")
    assert subjects(1) == [("node02", "3")]
    listed = "bob,a%20b,7200,1,0,torque,99999;bob,bash,60,2,1,,"
    gmond.send("node02", {"jobmond_node_strays": f"logins=2 listed={listed}"})
    gmond.send("node01", {"jobmond_node_strays": "logins=0 listed=alice,orted,9,2,0,torque,2"})
    assert subjects(1) == [("node02", "1")]
    lines = jobmond("nodes", "--strays", "-c", site()).stdout.splitlines()[1:]
    assert [" ".join(line.split()) for line in lines] == [
        "node02 bob a b 1 2 h left by job 99999",
        "node02 bob bash 2 60 s a login session",
    ]


def test_a_lost_gpu_reaches_the_head_node_and_is_over_once_it_answers(site, conf, gmond, tmp_path):
    machine = Machine(tmp_path)
    named = tmp_path / "node-gmond.conf"
    named.write_text("globals { override_hostname = node01 }")

    def alerts_after(health, status):
        on_node = conf(**machine.settings, GMOND_CONF=named)
        jobmond("--once", "--backend", "node", "--target", gmond.address, "-c", on_node)
        eventually(lambda: gmond.values().get("jobmond_node_gpu_health", "").startswith(health))
        found = as_json("alerts", "--rule", "gpu_missing", "-c", site(), status=status)["alerts"]
        return [(alert["subject"], alert["text"]) for alert in found]

    assert jobmond("alerts", "--rule", "gpu_missing", "-c", site()).returncode == 3
    for number in range(3):
        machine.device(number)
    machine.smi.script("echo NVIDIA-SMI has failed; exit 9")
    cause = "nvidia-smi failed (exit 9): NVIDIA-SMI has failed"
    assert alerts_after("cards=3 missing=3", 2) == [
        ("node01", f"3 of 3 GPUs on node01 do not answer ({cause}); drain the node")
    ]
    machine.smi.has((10,), (0,), (0,))
    machine.smi.loses(1)
    [(_, text)] = alerts_after("cards=3 missing=1", 2)
    assert text.startswith("1 of 3 GPUs on node01 does not answer (0000:02:00.0: nvidia-smi failed")
    assert float(eventually(lambda: gmond.values().get("jobmond_node_gpu_watts"))) == 120
    machine.smi.has((10,), (0,), (0,))
    assert alerts_after("cards=3 missing=0", 0) == []


def test_a_poll_knows_which_nodes_tell_of_their_gpus():
    beat = {"jobmond_node_heartbeat": str(NOW)}
    well = {**beat, "jobmond_node_gpu_health": "cards=4 missing=0"}
    reports = FromNodes("slurm", {"n1": node_reports.decode(well), "n2": node_reports.decode(beat)})
    poll = Analyst(backend("slurm")).analyse(Reading(Snapshot([], NODES), NOW, NOW), reports)
    assert poll.reporting_nodes == {"n1": True, "n2": False}


def test_missing_gpus_are_one_alert_for_the_nodes_that_are_in_service():
    def texts(nodes, **health):
        reports = {
            host: node_reports.decode(
                {"jobmond_node_heartbeat": str(NOW), "jobmond_node_gpu_health": record}
            )
            for host, record in health.items()
        }
        reading = Reading(Snapshot([], nodes), NOW, NOW)
        analyst = Analyst(backend("slurm", ALERT_RULES="gpu_missing"))
        return [
            alert.text for alert in analyst.analyse(reading, FromNodes("slurm", reports)).alerts
        ]

    lost, dead = "cards=4 missing=1 buses=0000:3b:00.0 cause=a%20b", "cards=2 missing=2"
    assert texts(NODES, n1=lost, n2=dead, n3="cards=4 missing=0", n4="missing=x", login1=dead) == [
        "3 of 6 GPUs on n[1-2] do not answer (n1: 0000:3b:00.0: a b); drain the nodes"
    ]
    for closed in ({"drained": True}, {"state": "offline"}, {"state": "down"}):
        assert texts([NODES[0]._replace(**closed)], n1=lost) == []

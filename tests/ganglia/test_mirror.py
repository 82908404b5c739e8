"""`--from-ganglia`, through a real gmond and gmetad."""

import json
import subprocess
import sys
import time

import pytest

from jobmond.fields import FIELDS
from jobmond.history import file
from tests import labs
from tests.released.releases import WITH_HISTORY
from tests.standins import Listener, plugin, server
from tests.support import FIXTURES, as_json, environment, eventually, jobmond

pytestmark = pytest.mark.slow

RECORDING = ("--input", FIXTURES / "slurm/24.11/recording")
NOT_SENT = {field.name for field in FIELDS if field.form == "local"}


@pytest.fixture
def login(conf, gmond, tmp_path):
    """Runs a command on a host that has no scheduler."""

    def run(*words, status=0, **settings):
        flags = [] if "GMETAD" in settings else ["--target", gmond.address]
        path = conf(**{"GANGLIA_COPY": tmp_path / "copy.json", **settings})
        return as_json(
            *words,
            "--from-ganglia",
            "-c",
            path,
            *flags,
            status=status,
            PATH="",
            XDG_RUNTIME_DIR=str(tmp_path),
        )

    return run


def send(gmond, *words):
    assert jobmond("--once", "--target", gmond.address, *words).returncode == 0


def test_jobs_and_nodes_come_back_as_they_were(gmond, login):
    send(gmond, *RECORDING)

    def comparable(jobs):
        short = [job for job in jobs if len(job["name"]) < 200 and "\ufffd" not in job["name"]]
        return [
            {
                key: job[key]
                for key in job.keys() - NOT_SENT - {"run_seconds", "time_limit_used_percent"}
            }
            for job in short
        ]

    theirs, ours = as_json("jobs", *RECORDING), login("jobs")
    assert len(ours["jobs"]) == len(theirs["jobs"]) > 50
    assert comparable(ours["jobs"]) == comparable(theirs["jobs"])
    assert ours["from_ganglia"][0]["age_seconds"] < 30 and ours["problems"] == []
    keys = ("name", "state", "cores", "cores_used", "cores_free", "gpus_free", "reason", "drained")
    keys += ("is_empty", "empty_by")
    assert [[node[key] for key in keys] for node in login("nodes")["nodes"]] == [
        [node[key] for key in keys] for node in as_json("nodes", *RECORDING)["nodes"]
    ]


@pytest.mark.parametrize("cap", [0, 30])
def test_status_and_alerts_are_the_daemons_whatever_the_cap(gmond, login, conf, cap):
    demo = ("--demo", "--backend", "slurm")
    send(gmond, *demo, "-c", conf(MAX_STRING_METRICS=cap))
    theirs, ours = as_json("status", *demo), login("status")
    for key in ("queues", "users", "accounts", "gpus", "licences", "callers", "alerts"):
        assert ours[key] == theirs[key] != []
    assert ours["clusters"][0]["summary"] == theirs["clusters"][0]["summary"]
    assert login("alerts", status=2)["alerts"] == theirs["alerts"]
    [hole] = [node for node in login("nodes")["nodes"] if node["is_black_hole"]]
    assert (hole["jobs_failed"], hole["jobs_ended"], hole["queues"]) == (8, 8, ["gpu"])
    listed = login("jobs")
    assert len(listed["jobs"]) + listed["from_ganglia"][0]["records_omitted"] == 141
    text = jobmond("jobs", "--from-ganglia", "--target", gmond.address).stdout
    assert "s old" in text and ("the cap left out" in text) == bool(cap)


def test_gmetad_is_read_in_place_of_gmond_and_a_cluster_can_be_chosen(gmond, login, tmp_path):
    with labs.Gmond(tmp_path, "other") as other:
        send(gmond, *RECORDING)
        values = {"heartbeat": "5", "up": 1, "packets_sent": 6}
        other.send("head2", {f"jobmond_torque_{name}": value for name, value in values.items()})
        with labs.gmetad(tmp_path, [gmond, other]) as port:
            eventually(lambda: labs.fetch(port).count(b"_heartbeat") == 3)
            gmond.stop()
            gmetad = {"GMETAD": f"127.0.0.1:{port + 1}"}
            assert [feed["backend"] for feed in login("jobs", **gmetad)["from_ganglia"]] == [
                "slurm",
                "torque",
            ]
            chosen = login("jobs", **gmetad, GANGLIA_CLUSTER="lab")
            assert len(chosen["jobs"]) > 50 and len(chosen["from_ganglia"]) == 1


def test_without_a_fresh_poll_it_says_so_and_shows_no_empty_cluster(gmond, login):
    done = jobmond("status", "--from-ganglia", "--target", gmond.address)
    assert (done.returncode, done.stdout) == (1, "") and "no fresh poll" in done.stderr
    assert [alert["rule"] for alert in login("alerts", status=2)["alerts"]] == ["stale"]


def test_through_a_real_gmetad_a_daemon_that_has_died_is_told(gmond, login, site, torque, tmp_path):
    with labs.gmetad(tmp_path, [gmond]) as port:
        assert jobmond("--once", "-c", site(BATCH_POLL_INTERVAL=4)).returncode == 0
        eventually(lambda: b"jobmond_torque_heartbeat" in labs.fetch(port))
        eventually(lambda: b"jobmond_torque_heartbeat" not in labs.fetch(port))
        [alert] = login("alerts", status=2, GMETAD=f"127.0.0.1:{port + 1}")["alerts"]
    assert "no fresh poll" in alert["text"]


@pytest.mark.parametrize("release", WITH_HISTORY)
def test_the_poll_of_a_released_daemon_is_whole(release, gmond, login, tmp_path):
    source = release.unpack(tmp_path / "released")
    words = [sys.executable, "-m", "jobmond", "--once", "--demo", "--target", gmond.address]
    env = environment(PYTHONPATH=f"{source}:{source}/plugins")
    subprocess.run(words, env=env, cwd=source, check=True)
    listed = login("jobs")
    assert len(listed["from_ganglia"]) == 3 and listed["problems"] == []


def test_a_slow_gmond_is_read_once_by_a_user_who_keeps_asking(gmond, tmp_path):
    send(gmond, *RECORDING)
    xml, readings = gmond.xml(), []
    with server(lambda _: readings.append(time.sleep(0.4)) or xml, asks=False) as address:
        runs = [
            jobmond("status", "--from-ganglia", "--target", address, XDG_RUNTIME_DIR=str(tmp_path))
            for _ in range(3)
        ]
    assert len(readings) == 1 and all("15 jobs run" in done.stdout for done in runs)
    assert "set GMETAD" in runs[0].stderr


def test_a_daemon_keeps_a_history_and_a_copy_for_all_and_sends_nothing(
    site, daemon, torque, gmond, tmp_path
):
    head = daemon("-c", site())
    eventually(lambda: "jobmond_torque_heartbeat" in gmond.values())
    copy, history, path = (
        tmp_path / "copy.json",
        tmp_path / "history.sqlite",
        tmp_path / "login.conf",
    )
    path.write_text(f"BATCH_POLL_INTERVAL: 1\nGANGLIA_COPY: {copy}\nHISTORY_FILE: {history}\n")

    def stored():
        done = jobmond("jobs", "--since", "1980-01-01", "--format=json", "--history", history)
        return {job["id"]: job["state"] for job in json.loads(done.stdout).get("jobs", [])}

    with (
        server(lambda _: gmond.xml(), asks=False) as address,
        Listener(port=int(address.split(":")[1])) as udp,
    ):
        relay = daemon("--from-ganglia", "--target", address, "-c", path, PATH="")
        eventually(lambda: list(stored().values()).count("running") == 7)
        assert copy.stat().st_mode & 0o777 == 0o644
        torque.reply("qstat -x -t", stderr="cannot connect", exit=1)
        relay.await_log("polls of the scheduler fail")
        assert list(stored().values()).count("running") == 7
        torque.reply("qstat -x -t", "<Data></Data>")
        torque.reply("pbsnodes -x", "<Data></Data>")
        eventually(lambda: "running" not in stored().values())
        assert udp.packets() == []
        relay.process.terminate()
        relay.process.wait(30)
    # Its gmond is gone now, so only the copy can answer.
    copy.write_text(json.dumps({**json.loads(copy.read_text()), "seconds": 600}))
    assert as_json("jobs", "--from-ganglia", "--target", address, "-c", path)["from_ganglia"]
    assert head.process.poll() is None


def test_hidden_owners_are_not_taken_for_a_user_without_jobs(gmond, conf):
    send(gmond, *RECORDING, "-c", conf(HIDE_OWNERS=1))
    done = jobmond("jobs", "--me", "--from-ganglia", "--target", gmond.address)
    assert (done.returncode, done.stdout) == (1, "") and "keeps owners" in done.stderr


def test_a_history_from_ganglia_has_the_idle_hours_and_the_schedulers_own_flags(gmond, tmp_path):
    pbs_pro = FIXTURES / "pbspro/qstat-f.txt"
    history = ("--history", tmp_path / "history.sqlite")
    send(gmond, "--demo", "--backend", "slurm")
    send(gmond, "--input", pbs_pro)
    assert jobmond("--once", "--from-ganglia", "--target", gmond.address, *history).stderr == ""
    worst = as_json("jobs", "--demo", "--backend=slurm", "--wasteful")["jobs"][0]
    [stored] = as_json("jobs", worst["id"], "--since", "1d", *history)["jobs"]
    for key in ("wasted_core_hours", "wasted_gpu_hours"):
        assert stored["details"][key] == pytest.approx(worst["details"][key], rel=0.01)
    with file.reading(str(history[1])) as kept:
        dialects = kept.execute("SELECT DISTINCT dialect FROM runs WHERE backend = 'torque'")
        assert dialects.fetchall() == [("pbspro",)]


def test_a_backend_whose_name_begins_with_anothers_is_listed(gmond, login):
    values = {"heartbeat": str(int(time.time())), "up": 1, "packets_sent": 6}
    gmond.send("head", {f"jobmond_slurm_{name}": value for name, value in values.items()})
    gmond.send("head", {f"jobmond_slurm_gpu_{name}": value for name, value in values.items()})
    gmond.send("head", {"jobmond_slurm_links_up": 3})  # only a figure
    assert [poll["backend"] for poll in login("jobs")["from_ganglia"]] == ["slurm", "slurm_gpu"]


def test_such_a_backend_is_missed_by_no_alert_while_its_polls_fail(gmond, login, conf, tmp_path):
    plugin(tmp_path, "slurm_gpu", "class Broken(Backend): pass")
    send(gmond, *RECORDING)
    path = conf(BATCH_API="slurm_gpu", PLUGIN_PATH=tmp_path)
    assert jobmond("--once", "-c", path, "--target", gmond.address).returncode == 1
    alerts = login("alerts", "--rule", "stale", status=2)["alerts"]
    assert [alert["backend"] for alert in alerts] == ["slurm_gpu"]

"""A real Grid Engine, through the daemon with Job Monarch's settings, into a real gmond."""

import re
import subprocess
from collections import Counter

import pytest

from tests import labs
from tests.node import machine
from tests.running import Past
from tests.support import JOBMOND, LAB, as_json, dry_run, eventually, jobmond

pytestmark = [pytest.mark.live, pytest.mark.slow]

G1 = "g1.rack-twelve.cluster.example.org"
OLD_SETTINGS = """[DEFAULT]
DEBUG_LEVEL		: 0
DAEMONIZE		: 0
BATCH_API		: sge
BATCH_SERVER		: localhost
BATCH_POLL_INTERVAL	: 1
SGE_QSTAT_XML_FILE	: /tmp/.jobmonarch.sge.qstat.xml
GMOND_CONF		: {gmond}
GMETRIC_BINARY		: /usr/bin/gmetric
BATCH_HOST_TRANSLATE	:
DETECT_TIME_DIFFS	: 1
USE_SYSLOG		: 0
"""


@pytest.fixture(scope="module")
def lab():
    with labs.grid_engine() as running:
        running.run("env", "SGE_FILL_KEEP_N2=1", LAB / "sge-fill")
        eventually(lambda: len(re.findall(r" r +\d\d/", running.run("qstat", "-u", "*"))) == 9)
        yield running


@pytest.fixture
def settings(gmond, tmp_path):
    (tmp_path / "old.conf").write_text(OLD_SETTINGS.format(gmond=gmond.conf))
    return tmp_path / "old.conf"


@pytest.fixture
def daemon(lab, gmond, settings, tmp_path):
    """Yields a function that gives the values in gmond, and the history."""
    past = Past(tmp_path / "history.sqlite")
    settings.write_text(settings.read_text() + "SGE_ACCOUNTING_INTERVAL : 1\n")
    command = [*JOBMOND, "-c", settings, "--history", past.path]
    with subprocess.Popen(command, env=lab.env, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: gmond.values().get("jobmond_sge_up") == "1")
            yield (
                lambda: {k.removeprefix("jobmond_sge_"): v for k, v in gmond.values().items()},
                past,
            )
        finally:
            process.terminate()


def test_counts_slots_and_hosts_equal_its_own(lab, daemon):
    values = eventually(lambda: "zplugin_monarch_job_0_8" in (found := daemon[0]()) and found)
    tasks = [line.split() for line in lab.run("qstat", "-u", "*", "-g", "d").splitlines()[2:]]
    states = Counter(task[4] for task in tasks)
    assert states == {"r": 9, "s": 1, "qw": 10, "hqw": 1010, "Eqw": 1}
    counts = [int(values[f"jobs_{state}"]) for state in ("running", "suspended", "queued", "held")]
    assert counts == [states["r"], states["s"], states["qw"], states["hqw"] + states["Eqw"]]
    assert (values["zplugin_monarch_rj"], values["zplugin_monarch_qj"]) == ("9", "10")
    queues = [line.split() for line in lab.run("qstat", "-g", "c").splitlines()[2:]]
    assert int(values["cores_used"]) == sum(int(queue[2]) for queue in queues) == 21
    hosts = lab.run("qconf", "-sel").split()
    limits = [re.search(r"slots=(\d+)", lab.run("qconf", "-se", host))[1] for host in hosts]
    assert int(values["nodes_total"]) == len(hosts) == 4
    assert int(values["cores_total"]) == sum(map(int, limits))
    assert values["zplugin_monarch_down"].startswith("nodes=dead ")
    assert (values["gpus_total"], values["gpus_used"], values["records_skipped"]) == ("4", "2", "0")
    assert (values["waiting_begin_time"], values["jobs_timeout"]) == ("1", "1")
    assert f" nodes=n1;{G1};n2" in values["zplugin_monarch_job_0_8"]


def test_check_and_a_recording(lab, settings, tmp_path):
    lines = jobmond("check", "-c", settings, **lab.env).stdout
    assert "SGE 8.1.9" in lines and "h_vmem for each slot" in lines and "no setting" not in lines
    assert re.search(r"WARNING +sge resources +gpu_job is not counted", lines)
    live = dry_run("-c", settings, "--record", tmp_path / "poll", **lab.env)
    assert dry_run("--input", tmp_path / "poll")["jobs"] == live["jobs"]
    assert live["job"]["9"]["time_limit_seconds"] == 3600  # that of short.q


def test_the_node_backend_finds_the_jobs_processes(lab):
    """The lab's hosts share this machine, so a job's parts on all of them are found together."""
    node = machine.backend()
    jobs = eventually(lambda: (found := machine.poll(node)[0])["8"]["processes"] >= 4 and found)
    ours = {key: job for key, job in jobs.items() if job["scheduler"] == "sge"}
    assert ours.keys() >= {"5", "6", "7", "8", "9", "10", "11", "12.1", "12.3", "13"}
    sizes = {key: (ours[key]["processes"], ours[key]["cores"]) for key in ("5", "7", "9", "12.3")}
    assert sizes == {"5": (1, 1), "7": (1, 4), "9": (1, 1), "12.3": (1, 1)}
    assert ours["8"]["cores"] == 2


def test_a_job_goes_from_the_queue_to_the_history_with_advice(lab, daemon, settings):
    values, past = daemon
    burn = "import time\nwhile time.process_time() < 2: pass"
    script = lab.folder / "home" / "burn.py"
    script.write_text(burn)
    job = lab.submit("-q", "all.q@n1", "-l", "h_rt=9:00:00", "/usr/bin/python3", script)
    eventually(lambda: "status=C" in values().get(f"job_0_{job}", ""), 60)
    [run] = eventually(
        lambda: [run for run in past.runs() if run["id"] == job and run["outcome"]], 60
    )
    assert (run["outcome"], run["hosts"], run["memory_bytes"]) == ("completed", ["n1"], 1 << 30)
    assert run["cpu_seconds"] == pytest.approx(2, abs=0.5)
    shown = past.run("jobs", job, "-c", settings, **lab.env).stdout
    assert "Your one run like this took" in shown and "Flags:" not in shown


def test_the_accounting_answers_for_a_job_that_nothing_else_knows(lab, settings, tmp_path):
    text = f"{settings.read_text()}SGE_ACCOUNTING_FILE : {LAB.parent}/fixtures/sge/8.1.9/accounting"
    settings.write_text(text)
    done = jobmond("jobs", "34", "-c", settings, "--history", tmp_path / "none", **lab.env)
    assert "reached its time limit" in done.stdout


def test_a_job_on_an_unreachable_host_is_not_called_idle(lab, settings):
    settings.write_text(settings.read_text() + "VERDICT_MIN_SECONDS : 1\n")

    def listed():
        return {job["id"]: job for job in as_json("jobs", "-c", settings, **lab.env)["jobs"]}

    eventually(lambda: listed()["7"]["details"].get("verdict") == "idle")  # it sleeps, on n2
    lab.run(LAB / "sge-lab", "stop", lab.folder, "n2")
    jobs = eventually(lambda: (found := listed())["7"]["down_hosts"] and found, 90)
    assert (jobs["7"]["state"], jobs["7"]["details"].get("verdict")) == ("running", None)
    assert jobs["7"]["time_left_seconds"] == 26 * 3600 + 180 - jobs["7"]["run_seconds"]
    assert [jobs[key]["down_hosts"] for key in "578"] == [[], ["n2"], ["n2"]]
    assert jobs["5"]["details"]["verdict"] == "idle"
    assert "n2; n2 is down" in jobmond("jobs", "-c", settings, **lab.env).stdout
    assert "n2 is down, so" in jobmond("jobs", "7", "-c", settings, **lab.env).stdout


@pytest.fixture
def with_verdicts(settings):
    settings.write_text(settings.read_text() + "VERDICTS : 1\nVERDICT_MIN_SECONDS : 1\n")


def test_nor_does_the_daemon_call_it_idle(lab, with_verdicts, daemon):
    def records():
        values = daemon[0]()
        return [values.get(f"zplugin_monarch_job_0_{job}", "") for job in (5, 7)]

    lab.run(LAB / "sge-lab", "stop", lab.folder, "n2")
    eventually(lambda: daemon[0]().get("nodes_down") == "2" and all(records()), 90)
    eventually(lambda: [" verdict=idle" in record for record in records()] == [True, False])


def test_a_job_that_is_deleted_from_a_dead_host_is_cancelled(lab, settings):
    lab.run(LAB / "sge-lab", "stop", lab.folder, "n2")
    lab.run("qdel", "-f", "7")
    job = eventually(lambda: dry_run("-c", settings, **lab.env)["job"].get("7"))
    assert (job["outcome"], job["cpu_seconds"]) == ("cancelled", None)


def test_with_qmaster_stopped_it_is_not_up(lab, daemon):
    lab.run(LAB / "sge-lab", "stop", lab.folder, "qmaster")
    assert eventually(lambda: daemon[0]()["up"] == "0")

"""Real schedulers have incidents, and a stand-in sendmail gets each opening and closing once."""

import os
import re
import signal
import subprocess

import pytest

from jobmond.analysis.alert_tracker import SETTLE
from tests import labs
from tests.support import as_json, eventually
from tests.told import Receiver

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture
def sendmail(tmp_path):
    return Receiver(tmp_path / "sendmail")


@pytest.fixture
def flags(conf, sendmail, tmp_path):
    def write(backend, **settings):
        usual = {"BATCH_POLL_INTERVAL": 1, "GANGLIA": 0, "STATE_DIRECTORY": tmp_path}
        mail = {"ALERT_MAIL": "root", "NOTIFY_SENDMAIL": sendmail.path}
        # On a busy machine, the lab's scheduler does struggle.
        quiet = {"ALERT_RULES_OFF": "scheduler, history"}
        return "-c", conf(BATCH_API=backend, **usual, **mail, **quiet, **settings)

    return write


def pid_of(lab, name):
    return int((lab.folder / f"{name}.rec").read_text().split()[0])


def told(sendmail, number):
    """Each event's rule, kind and text, once there are that many."""

    def events():
        found = re.findall(r"^\w+: (.*)\n\w+ (\w+), (\w+) ", sendmail.bodies(), re.M)
        return len(found) >= number and sorted((rule, kind, text) for text, rule, kind in found)

    return eventually(events, 150)


def await_polls(running, number):
    running.await_log("slurm: polled", running.log.count("slurm: polled") + number)


def test_slurm_loses_two_nodes_and_its_accounting(daemon, flags, sendmail):
    with labs.slurm_with_accounting("ReturnToService=0") as slurm:
        words = flags("slurm", SLURM_SACCT_INTERVAL=2, DEBUG_LEVEL=1)
        victim = slurm.submit("-w", "n2", "--no-requeue")
        eventually(lambda: slurm.run("squeue", "-hj", victim, "-o%T").strip() == "RUNNING", 60)
        running = daemon(*words, **slurm.env)
        await_polls(running, 1)
        slurm.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=power")
        slurm.run("scontrol", "update", "NodeName=g1", "State=DRAIN", "Reason=ECC errors")
        os.kill(pid_of(slurm, "slurmdbd"), signal.SIGKILL)
        accounting, drain, down = (text for _, _, text in told(sendmail, 3))
        assert accounting.startswith("accounting cannot be read")
        assert "g1" in drain and "ECC errors" in drain and down.endswith("down: n2 (power)")
        raised = as_json("alerts", *words, status=1, **slurm.env)["alerts"]
        assert {alert["rule"] for alert in raised} == {"collector", "node_drained", "nodes_down"}

        running.process.send_signal(signal.SIGHUP)
        await_polls(running, 3)
        running.process.terminate()
        running.process.wait(30)
        first_log, running = running.log, daemon(*words, **slurm.env)
        await_polls(running, SETTLE + 2)  # enough to close what it had forgotten
        assert ": alert " not in running.log

        beside = ["nsenter", "--uts", "--mount", "--root", "-t", str(pid_of(slurm, "slurmctld"))]
        again = [*beside, "/usr/sbin/slurmdbd", "-D"]
        with subprocess.Popen(again, env=slurm.env, stderr=subprocess.DEVNULL) as slurmdbd:
            try:
                slurm.run("scontrol", "update", "NodeName=g1", "State=UNDRAIN")
                slurm.run("scontrol", "update", "NodeName=n2", "State=RESUME")
                events = told(sendmail, 6)
            finally:
                running.process.terminate()
                slurmdbd.kill()
    assert events == [
        ("collector", "closed", "accounting answers again"),
        ("collector", "opened", accounting),
        ("node_drained", "closed", "g1: back in service"),
        ("node_drained", "opened", drain),
        ("nodes_down", "closed", "n2: back in service"),
        ("nodes_down", "opened", down),
    ]
    kept = as_json("alerts", "--since", "1h", *words)["alerts"]
    logged = re.findall(r": alert (\w+), \w+ (\w+): ", first_log + running.log)
    assert sorted((it["event"], it["rule"]) for it in kept) == sorted(logged)
    assert sorted((it["rule"], it["event"]) for it in kept) == [event[:2] for event in events]


def test_grid_engine_cannot_reach_a_host(daemon, flags, sendmail):
    with labs.grid_engine() as lab:
        running = daemon(*flags("sge"), **lab.env)
        os.kill(pid_of(lab, "n1"), signal.SIGSTOP)
        try:
            first, further = told(sendmail, 2)  # the lab's host `dead` never answers
        finally:
            os.kill(pid_of(lab, "n1"), signal.SIGCONT)
        events = told(sendmail, 3)
        running.process.terminate()
    assert first[:2] == ("nodes_down", "opened") and "down: dead" in first[2]
    assert further[:2] == ("nodes_down", "worsened") and further[2].endswith("; new: n1")
    assert events == [("nodes_down", "closed", "n1: back in service"), first, further]

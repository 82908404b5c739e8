"""A real Slurm with slurmdbd has its nodes drained and reserved, and loses its accounting."""

import json
import os
import signal
import time

import pytest

from tests import labs
from tests.support import as_json, eventually, jobmond

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture(scope="module")
def slurm():
    with labs.slurm_with_accounting("RebootProgram=/bin/true") as lab:
        yield lab


def test_a_node_is_empty_by_the_time_that_was_said(conf, slurm):
    def told(*words):
        return as_json(*words, "-c", conf(BATCH_API="slurm"), **slurm.env)

    brief, endless = slurm.submit("-w", "n1", "-t", "1"), slurm.submit("-w", "n2")
    slurm.await_state(brief, "RUNNING")
    slurm.await_state(endless, "RUNNING")
    first, second = told("nodes", "n[1-2]")["nodes"]
    assert (first["is_empty"], second["is_empty"], second["empty_by"]) == (False, False, None)
    assert 60 < first["empty_by"] - time.time() <= 180
    for ahead, ids in (("+1m", [brief, endless]), ("+3m", [endless])):
        assert [job["id"] for job in told("jobs", "--running-at", ahead)["jobs"]] == ids
    slurm.run("scancel", endless)
    eventually(lambda: not slurm.run("squeue", "-h", "-w", "n1"), first["empty_by"] - time.time())
    assert time.time() <= first["empty_by"] and told("nodes", "n1")["nodes"][0]["is_empty"]


def test_a_drain_and_a_dead_slurmdbd_are_told_and_planned_work_is_not(conf, daemon, gmond, slurm):
    path = conf(
        BATCH_API="slurm", BATCH_POLL_INTERVAL=2, SLURM_SACCT_INTERVAL=2, GMOND_CONF=gmond.conf
    )

    def raised(*words):
        rules = "--rule", "node_drained,collector", "--format", "json"
        done = jobmond("alerts", "-c", path, *rules, *words, **slurm.env)
        alerts = json.loads(done.stdout)["alerts"] if done.returncode < 3 else None
        return alerts and {alert["subject"]: alert["text"] for alert in alerts}

    daemon("-c", path, **slurm.env)
    job = slurm.submit("-w", "g[1-2]", "-N", "2")
    slurm.await_state(job, "RUNNING")
    slurm.run("scontrol", "reboot", "ASAP", "g1")
    slurm.run("scontrol", "update", "NodeName=g2", "State=POWER_DOWN_ASAP")
    window = "StartTime=now", "Duration=60", "Users=root", "Flags=MAINT"
    slurm.run("scontrol", "create", "reservation", "Reservation=bios", "Nodes=n2", *window)
    eventually(lambda: "maint" in slurm.run("sinfo", "-h", "-n", "n2", "-o", "%T"))
    assert raised() == []
    [node] = as_json("nodes", "n2", "-c", path, **slurm.env)["nodes"]
    assert node["reason"] == "maintenance: bios"
    assert node["maintenance_until"] - 3600 == node["since"] > time.time() - 600

    slurm.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=ECC <b>errors")
    os.kill(int((slurm.folder / "slurmdbd.rec").read_text().split()[0]), signal.SIGKILL)
    live = raised()
    assert live.keys() == {"n1", "accounting"} and "(ECC <b>errors)" in live["n1"]
    eventually(lambda: raised("--from-ganglia", "--target", gmond.address) == live)

"""A real Slurm with slurmdbd has its nodes drained and reserved, and loses its accounting."""

import json
import os
import signal

import pytest

from tests import labs
from tests.support import eventually, jobmond

pytestmark = [pytest.mark.live, pytest.mark.slow]


def test_a_drain_and_a_dead_slurmdbd_are_told_and_planned_work_is_not(conf, daemon, gmond):
    path = conf(
        BATCH_API="slurm", BATCH_POLL_INTERVAL=2, SLURM_SACCT_INTERVAL=2, GMOND_CONF=gmond.conf
    )

    def raised(*words):
        rules = "--rule", "node_drained,collector", "--format", "json"
        done = jobmond("alerts", "-c", path, *rules, *words, **slurm.env)
        alerts = json.loads(done.stdout)["alerts"] if done.returncode < 3 else None
        return alerts and {alert["subject"]: alert["text"] for alert in alerts}

    with labs.slurm_with_accounting("RebootProgram=/bin/true") as slurm:
        daemon("-c", path, **slurm.env)
        job = slurm.submit("-w", "g[1-2]", "-N", "2")
        slurm.await_state(job, "RUNNING")
        slurm.run("scontrol", "reboot", "ASAP", "g1")
        slurm.run("scontrol", "update", "NodeName=g2", "State=POWER_DOWN_ASAP")
        window = "StartTime=now", "Duration=60", "Users=root", "Flags=MAINT"
        slurm.run("scontrol", "create", "reservation", "Nodes=n2", *window)
        eventually(lambda: "maint" in slurm.run("sinfo", "-h", "-n", "n2", "-o", "%T"))
        assert raised() == []

        slurm.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=ECC <b>errors")
        os.kill(int((slurm.folder / "slurmdbd.rec").read_text().split()[0]), signal.SIGKILL)
        live = raised()
        assert live.keys() == {"n1", "accounting"} and "(ECC <b>errors)" in live["n1"]
        eventually(lambda: raised("--from-ganglia", "--target", gmond.address) == live)

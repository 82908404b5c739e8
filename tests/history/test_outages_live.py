"""Outages of real nodes, watched by the real daemon, against the scheduler's own account."""

import os
import re
import signal
import time

import pytest

from tests import labs
from tests.support import LAB, eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

LATE = 15  # seconds by which a poll may follow a change, on a busy machine


@pytest.fixture
def watch(daemon, conf, gmond, past):
    """Starts the daemon, and waits until the history has these jobs as running."""

    def start(lab, jobs, **settings):
        usual = {"BATCH_POLL_INTERVAL": 3, "GMOND_CONF": gmond.conf, "HISTORY_FILE": past.path}
        running = daemon("-c", conf(**usual, **settings), **lab.env)
        eventually(past.path.exists)
        eventually(lambda: jobs <= {run["id"] for run in past.runs() if run["start_time"]}, 60)
        return running

    return start


def outages(past, *names):
    return past.json("nodes", "--since", "1h", *names)["outages"]


def test_slurms_events_and_its_victims(watch, past):
    with labs.slurm_with_accounting("ReturnToService=0") as slurm:
        slurm.env["SLURM_TIME_FORMAT"] = "%s"
        victims = {
            slurm.submit("-w", "n2", "--no-requeue"),
            slurm.submit("-w", "n2", "--requeue"),
            slurm.submit("-w", "n1,n2", "--no-requeue"),
        }
        spared = slurm.submit("-w", "g1")
        settings = {"BATCH_API": "slurm", "SLURM_SACCT_INTERVAL": 2}
        first = watch(slurm, {*victims, spared}, **settings)
        slurm.run("scontrol", "update", "node=g1", "state=power_down_asap")
        slurm.run("scontrol", "update", "node=g2", "state=drain", "reason=ECC errors")
        slurm.run("scontrol", "update", "node=n2", "state=down", "reason=no power")
        eventually(lambda: len(outages(past)) == 2)
        first.process.terminate()
        first.process.wait(30)
        stopped = time.time()
        watch(slurm, {spared}, **settings)
        eventually(lambda: all(row["known_until"] > stopped + 1 for row in outages(past)), 60)
        slurm.run("scontrol", "update", "node=n2,g2", "state=resume")

        def events():
            columns = "format=NodeName,Reason,Start,End"
            lines = slurm.run("sacctmgr", "-nP", "show", "event", "event=node", columns)
            rows = sorted(line.split("|") for line in lines.splitlines())
            of_no_outage = "cold-start", "First Registration", "Powered down"
            return [row for row in rows if row[1] not in of_no_outage]

        def failed():
            lines = slurm.run("sacct", "-aDXnP", "-S", "now-3600", "-o", "JobID,State").split()
            return {line.split("|")[0] for line in lines if line.endswith("|NODE_FAIL")}

        eventually(lambda: [end.isdigit() for *_, end in events()] == [True, True])
        eventually(lambda: failed() == victims)
        eventually(lambda: all(row["until"] for row in outages(past)), 60)
        eventually(lambda: set(outages(past, "n2")[0]["jobs_killed"]) == victims, 60)
        ours = sorted(outages(past), key=lambda row: row["node"])
        assert [(row["state"], len(row["jobs_killed"])) for row in ours] == [
            ("offline", 0),
            ("down", 3),
        ]
        for row, (node, reason, start, end) in zip(ours, events()):
            assert (row["node"], row["reason"]) == (node, reason)
            assert abs(row["since"] - int(start)) <= 1 and -2 <= row["until"] - int(end) <= LATE
        assert not past.json("nodes", "--since", "1h", "n1")["killed_without_outage"]


def test_grid_engines_host_that_hangs_and_one_that_crashes(watch, past):
    with labs.grid_engine() as sge:
        killed, spared = (sge.submit("-q", f"all.q@n{n}", "/bin/sleep", "600") for n in (1, 2))
        eventually(lambda: len(list(sge.folder.glob("spool/*/active_jobs/*/job_pid"))) == 2, 60)
        watch(sge, {killed, spared}, BATCH_API="sge")

        def turns(host, is_unreachable):
            states = ("qstat", "-f", "-q", f"all.q@{host}", "-qs", "u")
            eventually(lambda: (f"all.q@{host}" in sge.run(*states)) == is_unreachable, 90)
            return time.time()

        execd = int((sge.folder / "n2.rec").read_text().split()[0])
        os.kill(execd, signal.SIGSTOP)
        try:
            sge.run(LAB / "sge-lab", "crash", sge.folder, "n1")
            since = turns("n2", True)
            eventually(lambda: outages(past, "n1") and outages(past, "n2"), 60)
        finally:
            os.kill(execd, signal.SIGCONT)
        until = turns("n2", False)
        sge.run(LAB / "sge-lab", "boot", sge.folder, "n1")
        [row] = eventually(lambda: [row for row in outages(past, "n2") if row["until"]])
        assert (row["state"], row["reason"]) == ("down", "unreachable")
        assert abs(row["since"] - since) <= LATE and abs(row["until"] - until) <= LATE
        # The job has outlived it, and Grid Engine blames no node.
        assert (row["jobs_killed"], row["jobs_stranded"]) == ([], [spared])
        assert spared in sge.run("qstat", "-u", "*", "-s", "r")

        [row] = eventually(lambda: [row for row in outages(past, "n1") if row["jobs_killed"]], 120)
        assert (row["jobs_killed"], row["jobs_stranded"]) == ([killed], [])
        assert re.search(r"^failed +(19|21) ", sge.run("qacct", "-j", killed), re.M)
        [never_up] = outages(past, "dead")
        assert never_up["since"] is None and never_up["is_ongoing"]

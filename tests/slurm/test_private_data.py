"""A real Slurm that keeps things private, asked by an unprivileged account."""

import os
import shutil
import signal
import time

import pytest

from jobmond.history import file
from tests import labs
from tests.running import Past
from tests.support import (
    AS_NOBODY,
    NOBODY,
    as_process,
    dry_run,
    eventually,
    jobmond,
    need,
    need_root,
)

pytestmark = [pytest.mark.live, pytest.mark.slow]


def test_what_is_hidden_is_reported(conf, tmp_path):
    need("setpriv")
    need_root()
    for name in ("squeue", "sinfo"):
        as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups"
        (tmp_path / name).write_text(f'#!/bin/sh\nexec {as_nobody} {shutil.which(name)} "$@"')
        (tmp_path / name).chmod(0o755)
    for private, cause in (("jobs", "no job is shown"), ("nodes", "no nodes: sinfo failed")):
        with labs.slurm(SLURM_LAB_EXTRA=f"PrivateData=cloud,{private}") as slurm:
            slurm.await_state(slurm.submit(), "RUNNING")
            result = dry_run("-c", conf(BATCH_PATH=tmp_path), **slurm.env)
            open_and_hidden = [
                jobmond("check", "-c", conf(**settings), **slurm.env).stdout
                for settings in ({}, {"HIDE_JOB_NAMES": 1, "HIDE_OWNERS": 1})
            ]
        warned = ["set HIDE_JOB_NAMES and HIDE_OWNERS" in said for said in open_and_hidden]
        assert warned == [private == "jobs", False]
        [problem] = result["problems"]
        assert cause in problem and "AdminLevel=Operator" in problem
        assert len(result["jobs"]) == (private == "nodes")


def test_what_slurmdbd_alone_hides_is_reported_and_fetched_later(conf, gmond):
    need("setpriv")
    with labs.slurm_with_accounting("MinJobAge=2") as slurm, labs.scratch_folder() as folder:
        os.chown(folder, NOBODY, NOBODY)
        past = Past(folder / "history.sqlite")
        with open(slurm.folder / "slurmdbd.conf", "a") as settings:
            settings.write("PrivateData=jobs\n")
        os.kill(int((slurm.folder / "slurmdbd.rec").read_text().split()[0]), signal.SIGHUP)
        eventually(lambda: "= jobs" in slurm.run("sacctmgr", "show", "config", check=False))

        def as_nobody(command, **settings):
            path = conf(BATCH_API="slurm", HISTORY_FILE=past.path, **settings)
            words = command, "-c", path, "--target", gmond.address
            done = as_process(*words, prefix=AS_NOBODY, **slurm.env)
            return " ".join((done.stdout + done.stderr).split())

        def accounted_until():
            with file.reading(str(past.path)) as history:
                return history.execute("SELECT max(until) FROM accounted").fetchone()[0]

        for said in (as_nobody("--once"), as_nobody("check")):
            assert "PrivateData=jobs in slurmdbd.conf" in said and "AdminLevel=Operator" in said
        assert "slurmdbd.conf" not in as_nobody("check", SLURM_SACCT=0)
        job = slurm.submit(command="true")
        eventually(lambda: "COMPLETED" in slurm.run("sacct", "-j", job))
        ended = time.time()
        eventually(lambda: not slurm.run("squeue", "-h", "-t", "all"), 90)  # only sacct has it now
        as_nobody("--once")
        assert (accounted_until(), past.runs()) == (None, [])

        slurm.run("sacctmgr", "-i", "add", "user", "nobody", "Account=root", "AdminLevel=Operator")
        assert "slurmdbd.conf" not in as_nobody("--once") + as_nobody("check")
        assert [(run["id"], run["outcome"]) for run in past.runs()] == [(job, "completed")]
        assert accounted_until() >= int(ended)

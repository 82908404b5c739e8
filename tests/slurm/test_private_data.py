"""A real Slurm that keeps things private, asked by an unprivileged account."""

import shutil

import pytest

from tests import labs
from tests.support import dry_run, jobmond, need, need_root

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

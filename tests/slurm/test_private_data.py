"""A real Slurm that keeps things private, asked by an unprivileged account."""

import shutil

from tests import labs
from tests.support import dry_run, need, need_root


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
        [problem] = result["problems"]
        assert cause in problem and "AdminLevel=Operator" in problem
        assert len(result["jobs"]) == (private == "nodes")

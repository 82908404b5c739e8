"""A real catalog, manager and worker, with a real Slurm, through one jobmond into a real gmond.

All of them run in the Work Queue lab's network namespace.
"""

import json
import os
import signal
import subprocess

import pytest

from tests import labs
from tests.support import JOBMOND, environment, eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture(scope="module")
def lab():
    with labs.work_queue() as running:
        yield running


def test_a_manager_asked_directly(lab, conf):
    path = conf(BATCH_API="workqueue", WORKQUEUE_MANAGERS="127.0.0.1:9123")
    command = [*lab[1], *JOBMOND, "jobs", "--format", "json", "-c", path]
    [job] = json.loads(subprocess.check_output(command, env=environment()))["jobs"]
    assert (job["name"], job["details"]["tasks_running"]) == ("labproject", 2)
    assert [category["name"] for category in job["categories"]] == ["processing", "merge"]


def test_two_schedulers_and_then_one(lab, conf, tmp_path):
    folder, inside = lab
    with labs.slurm(prefix=inside) as slurm, labs.Gmond(tmp_path, prefix=inside) as gmond:
        slurm.run(*inside, "sbatch", "-o", "/dev/null", "--wrap", "sleep 600")
        path = conf(BATCH_API="workqueue, slurm", BATCH_POLL_INTERVAL=2)
        command = [*inside, *JOBMOND, "-c", path, "--target", gmond.address]
        with subprocess.Popen(command, env=slurm.env, stderr=subprocess.PIPE, text=True) as daemon:
            try:
                eventually(lambda: gmond.values().get("zplugin_monarch_rj") == "1")
                values = eventually(
                    lambda: "jobmond_workqueue_heartbeat" in (held := gmond.values()) and held
                )
                tasks = [
                    values[f"jobmond_workqueue_tasks_{key}"]
                    for key in ("running", "waiting", "succeeded")
                ]
                assert tasks == ["2", "3", "2"]
                assert (
                    values["jobmond_workqueue_cores_used"]
                    == values["jobmond_workqueue_cores_total"]
                    == "2"
                )
                assert any(
                    "name=labproject" in text
                    for name, text in values.items()
                    if "workqueue_job_0" in name
                )

                os.kill(int((folder / "catalog.pid").read_text().split()[0]), signal.SIGSTOP)
                try:
                    beat = eventually(
                        lambda: (held := gmond.values()).get("jobmond_workqueue_up") == "0" and held
                    )["zplugin_monarch_heartbeat"]
                    later = eventually(
                        lambda: (
                            (held := gmond.values())["zplugin_monarch_heartbeat"] > beat and held
                        )
                    )
                    assert (later["jobmond_slurm_up"], later["jobmond_workqueue_up"]) == ("1", "0")
                finally:
                    os.kill(int((folder / "catalog.pid").read_text().split()[0]), signal.SIGCONT)
                eventually(lambda: gmond.values().get("jobmond_workqueue_up") == "1")
            finally:
                daemon.terminate()
        assert daemon.returncode == 0

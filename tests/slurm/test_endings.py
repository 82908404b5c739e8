"""What sacct's steps and Slurm's reasons tell of an ended job."""

import pytest

from jobmond.toolkit.runs import from_job, to_job
from jobmond_slurm import sacct
from tests.slurm.test_listings import one_job
from tests.standins import backend
from tests.support import FIXTURES

ENDINGS = (FIXTURES / "slurm/24.11/sacct-endings.txt").read_text()


def runs_in(text):
    return {run.id: run for run in sacct.runs(text.splitlines(), pytest.fail)}


def why(run):
    return backend("slurm").why_it_ended(to_job(run))


def test_the_script_and_sruns_steps_add_up():
    run = runs_in((FIXTURES / "cases/sacct-batch-plus-srun-memory.txt").read_text())["503"]
    assert (run.peak_memory_bytes, run.peak_own_memory_bytes) == (26 << 30, None)


def test_cpu_time_far_over_the_cores_is_unknown():
    runs = runs_in((FIXTURES / "cases/sacct-cpu-far-over-allocation.txt").read_text()).values()
    assert [(run.cpu_seconds, run.measured_seconds) for run in runs] == [(None, None), (1440, 7200)]


@pytest.mark.parametrize("job", ["19", "20"])  # its script was killed; a step of srun's was
def test_over_memory_kill(job):
    run = runs_in(ENDINGS)[job]
    assert run.outcome == "out_of_memory" and run.peak_own_memory_bytes > 5 * run.memory_bytes
    within_its_request = ENDINGS.replace("mem=20M", "mem=1G")
    assert runs_in(within_its_request)[job].outcome == "failed"
    assert runs_in(ENDINGS.replace("CANCELLED by 0", "FAILED"))[job].outcome == "failed"
    by_the_kernel = within_its_request.replace("CANCELLED by 0", "OUT_OF_MEMORY")
    assert runs_in(by_the_kernel)[job].outcome == "out_of_memory"


def test_why_by_sacct_alone():
    runs = runs_in(ENDINGS)
    assert "output or error file could not be opened" in why(runs["16"])
    assert "whose dependency can never be met" in why(runs["17"])
    assert why(runs["18"]) == "It was cancelled by root before it started."
    with_a_reason = runs_in(ENDINGS.replace("CANCELLED|None", "CANCELLED|PartitionTimeLimit"))
    assert "as it was submitted (PartitionTimeLimit)" in why(with_a_reason["17"])


def test_why_as_the_history_keeps_it():
    removed = one_job(State="CANCELLED", Reason="DependencyNeverSatisfied", NodeList="")
    assert "did not end as required (DependencyNeverSatisfied)" in why(from_job(removed))
    unstarted = one_job(State="FAILED", Reason="JobLaunchFailure", exit_code="4021")
    assert "could not start its script (JobLaunchFailure)" in why(from_job(unstarted))

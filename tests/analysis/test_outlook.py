"""`jobs ID` for a job that waits, and `nodes`."""

import re

import pytest

from jobmond.analysis import outlook
from jobmond_torque.jobs import to_job
from tests.standins import TORQUE, a_job, backend
from tests.support import FIXTURES, as_json, jobmond

SLURM = FIXTURES / "slurm/24.11"


@pytest.mark.parametrize("listing", ["squeue.json.gz", "scontrol-show-job.txt.gz", "recording"])
@pytest.mark.parametrize(
    ("job_id", "words"),
    [
        ("12", ["owner has put it on hold", "scontrol release 12"]),
        ("14", ["not to start before", "2026-12-26 17:25:40", "scheduler's estimate"]),
        ("42", ["limit for each user", "ahead of no job"]),
        ("45", ["licences"]),
        ("46", ["2026-12-27 17:25:39", "GPU type:", "a100"]),
        ("7_5", ["arraytaskthrottle", "job=7 "]),
        ("18", ["partition is closed", "has no estimate"]),
    ],
)
def test_slurms_reasons(listing, job_id, words):
    text = jobmond("jobs", job_id, "--input", SLURM / listing).stdout
    assert [word for word in words if word not in text] == []


@pytest.mark.parametrize(
    ("listing", "why"),
    [("squeue.json.gz", "not free yet"), ("recording", "short of GPUs of the type a100.")],
)
def test_it_takes_the_nodes_to_tell_what_is_short(listing, why):
    assert why in jobmond("jobs", "46", "--input", SLURM / listing).stdout


@pytest.mark.parametrize(
    ("listing", "job_id", "dependency"),
    [
        (SLURM / "squeue.json.gz", "13", {"id": "1", "state": "running"}),
        (SLURM / "scontrol-show-job.txt.gz", "56", {"id": "13", "state": "queued"}),
        (TORQUE / "busy.qstat-x-t.xml", "14", {"id": "1", "state": "failed"}),
        (FIXTURES / "openpbs/23.06/qstat-f-t.txt", "7", {"id": "0", "state": "running"}),
    ],
)
def test_the_job_that_it_depends_on(listing, job_id, dependency):
    [job] = as_json("jobs", job_id, "--input", listing)["jobs"]
    assert (job["outlook"]["dependencies"], job["outlook"]["places"]) == ([dependency], [])


def test_its_place_counts_the_tasks_that_compete(analyse):
    jobs = [
        a_job("1_[1-5]", "queued", count=5, priority=9, submit_time=50),
        a_job(2, "queued", priority=99, reason_class="dependency"),
        a_job(3, "held", priority=99),
        a_job(4, "queued", priority=1, submit_time=10),
        a_job(5, "queued", priority=1, submit_time=20, queue="batch,gpu"),
        a_job(6, "queued", priority=0, submit_time=1),
    ]
    places = outlook.of(jobs[4], analyse(jobs), backend("slurm")).places
    assert places == [("batch", 7, 8), ("gpu", 1, 1)]


def test_ties_go_by_id_and_places_follow_the_jobs_own_order_of_queues(analyse):
    ids = ["8", "9_[1-3]", "9_10", "10"]
    jobs = [a_job(job_id, "queued", submit_time=5) for job_id in reversed(ids)]
    places = analyse([*jobs, a_job(11, "queued", submit_time=5, queue="gpu,batch,gpu")]).places
    assert places["11"] == [("gpu", 1, 1), ("batch", 5, 5)]
    assert (places["8"][0].place, places["10"][0].place) == (1, 4)


@pytest.mark.parametrize(
    ("reason", "kind", "words"),
    [
        ("Resources", "resources", "cannot meet"),
        ("PartitionTimeLimit", "limit", "time limit"),
        (None, "dependency", "depends on"),
    ],
)
def test_a_job_that_can_never_start_is_not_told_to_wait(analyse, reason, kind, words):
    job = a_job(1, "queued", reason=reason, reason_class=kind, can_never_start=True)
    places, why, advice, *_ = outlook.of(job, analyse([job]), backend("slurm"))
    assert not places and words in why and "Wait" not in advice


def test_nodes_that_are_out_come_first_with_their_reason_and_time():
    saved = ("--input", SLURM / "scontrol-show-node.txt.gz")
    lines = [" ".join(line.split()) for line in jobmond("nodes", *saved).stdout.splitlines()]
    dead = r"ghost200 1 down 16 0 0 0 0 B - (Dec 25 17:25|2026-12-25) now dead"
    assert re.fullmatch(dead, lines[1])
    assert lines[2].startswith("g2 1 offline") and "fan 2 | State=IDLE; jobs are still" in lines[2]
    [node] = as_json("nodes", "g[2-3]", "--queue", "gpu", "--state", "drained", *saved)["nodes"]
    assert (node["since"], node["cores_free"], node["queues"]) == (1798219569, 0, ["batch", "gpu"])


def test_like_nodes_are_folded():
    text = jobmond("nodes", "--input", SLURM / "recording").stdout
    assert len(text.splitlines()) < 16 and "ghost[190-191]" in text
    assert len(jobmond("nodes", "--all", "--input", SLURM / "recording").stdout.splitlines()) == 207


@pytest.mark.parametrize(
    ("resource", "request_text", "is_choosy"),
    [
        ("nodes", "2:ppn=4:gpus=1+3", False),
        ("nodes", "1:ppn=4:bigmem", True),
        ("nodes", "node07", True),
        ("select", "2:ncpus=4:mem=2gb", False),
        ("select", "1:ncpus=4:host=n1", True),
        ("ncpus", "4", False),
    ],
)
def test_a_request_for_certain_nodes(resource, request_text, is_choosy):
    attributes = {"Job_Id": "1", "job_state": "Q", f"Resource_List.{resource}": request_text}
    assert to_job(attributes).is_choosy == is_choosy

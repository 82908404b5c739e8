"""A place counts only what competes, in each of the job's queues."""

import pytest

from jobmond.analysis import outlook
from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond_slurm.priorities import Sprio
from tests.slurm.test_listings import JOB, NODE, listing
from tests.standins import a_job, backend, read
from tests.support import jobmond


def waiting(job_id, priority, **fields):
    return a_job(job_id, "queued", priority=priority, **fields)


@pytest.mark.parametrize("kind", ["limit", "unavailable", "dependency", "begin_time"])
def test_a_job_that_waits_for_something_else_is_ahead_of_nobody(analyse, kind):
    jobs = [waiting("1_[3-1000]", 9, count=998, reason_class=kind), waiting(2, 1)]
    poll = analyse(jobs)
    assert poll.places == {"2": (("batch", 1, 1),)}
    assert "ahead of no job" in outlook.of(jobs[0], poll, backend("slurm")).why_no_place


@pytest.mark.parametrize(("running", "place"), [(0, 4), (1, 3), (3, 1), (4, 1)])
def test_a_throttle_lets_only_so_many_tasks_compete(analyse, running, place):
    tasks = [a_job(f"1_{task}", "running") for task in range(running)]
    parts = [waiting("1_9", 9), waiting("1_[10-1000%3]", 9, count=991)]
    assert analyse([*tasks, *parts, waiting(2, 1)]).places["2"] == (("batch", place, place),)


def test_a_reservation_has_a_line_of_its_own(analyse):
    places = analyse([waiting(1, 9, reservation="course"), waiting(2, 1)]).places
    assert places == {"1": (("batch", 1, 1),), "2": (("batch", 1, 1),)}


def places_with(analyse, *answers):
    pending = {"State": "PENDING", "Reason": "Priority"}
    rows = [
        {"JobID": job, "JobArrayID": job, "Partition": queue, "PriorityLong": priority, **pending}
        for job, queue, priority in (
            ("1", "batch", "50"),
            ("2", "gpu", "50"),
            ("3", "batch,gpu", "9"),
        )
    ]
    slurm = backend("slurm")
    jobs = slurm.with_facts(read(listing(JOB, *rows)).jobs, Sprio(slurm).read(answers, 0).facts)
    return outlook.of(jobs[2], analyse(jobs), slurm)


def test_each_partition_ranks_a_job_by_its_priority_there(analyse):
    sprio = Answer("sprio", b"1|batch|50\n2|gpu|50\n3|batch|9\n3|gpu|900\n")
    assert places_with(analyse, sprio).places == [("batch", 2, 2), ("gpu", 1, 2)]
    assert places_with(analyse, Answer("basic", b"")).places == [("batch", 2, 2), ("gpu", 2, 2)]


@pytest.mark.parametrize("answers", [[], [Answer("sprio", b"1|batch|50\n")]])
def test_without_those_priorities_the_place_is_unknown(analyse, answers):
    found = places_with(analyse, *answers)
    assert not found.places and found.why_no_place.startswith("unknown; each of its queues")


def test_sprio_that_makes_no_sense_is_refused(analyse):
    with pytest.raises(ReadError):
        places_with(analyse, Answer("sprio", b"Segmentation fault"))


@pytest.mark.parametrize("setting", ["HIDE_OWNERS", "HIDE_JOB_NAMES"])
def test_a_jobs_reservation_stays_behind(conf, setting):
    saved = listing(JOB, {"State": "PENDING", "Reservation": "user01_secret"})
    words = "--dry-run", "--format=gmetric", "--input=-"
    assert "user01_secret" in jobmond(*words, stdin=saved).stdout
    assert "user01_secret" not in jobmond(*words, "-c", conf(**{setting: 1}), stdin=saved).stdout


@pytest.mark.parametrize(
    ("state", "asked", "kind"),
    [
        ("mixed", {"NumNodes": "2"}, "resources"),
        ("down", {}, "resources"),
        ("down", {"NumNodes": "2"}, "unavailable"),
        ("down", {"ReqNodes": "n2"}, "unavailable"),
        ("down", {"Feature": "ib", "SchedNodes": "n1"}, "resources"),
    ],
)
def test_slurms_one_reason_for_full_nodes_and_for_dead_ones(state, asked, kind):
    reason = "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority"
    job = {**JOB, "State": "PENDING", "Reason": reason, "Partition": "batch"}
    node = {**NODE, "Timestamp": "", "PartitionName": "batch"}
    answers = [
        Answer("squeue", listing(job, asked).encode()),
        Answer("sinfo", listing(node, {}, {"NodeList": "n2", "StateComplete": state}).encode()),
    ]
    assert backend("slurm").read(answers, None).jobs[0].reason_class == kind

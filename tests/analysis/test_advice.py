"""The request for next time follows from a job's like runs, and errs on the safe side."""

import random
import time
from unittest import mock

import pytest

from jobmond.analysis import advice, postmortem
from jobmond.history import file, like_runs, store
from jobmond.model import Request, Run, Verdict
from jobmond.toolkit import runs
from tests.bench.advice import replay
from tests.standins import backend
from tests.support import as_json, public_sample

GIB, HOUR, DAY = 1 << 30, 3600, 86400
BEGIN = 1_600_000_000
USUAL = Run(
    "0", "completed", "completed", owner="user1", name="job", queue="batch", nodes=1, tasks=1,
    cores=16, gpus=0, memory_bytes=64 * GIB, time_limit_seconds=24 * HOUR, run_seconds=HOUR,
    measured_seconds=HOUR, cpu_seconds=3590.0, peak_memory_bytes=4 * GIB,
    dialect="mem/node",
)  # fmt: skip
ALL_LOWER = Request(6 * HOUR, 1, 16 * GIB)  # from 36 usual runs


def a_run(number, **changes):
    run = USUAL._replace(id=str(number), start_time=BEGIN + number * HOUR)._replace(**changes)
    return run._replace(end_time=run.start_time + run.run_seconds)


def advised(number=36, other=None, **changes):
    """For the last of so many equal runs. `other` is how one more differs."""
    known = [a_run(place, **changes) for place in range(number)]
    job = runs.to_job(known[-1])
    known += [a_run(-1, **{**changes, **other})] if other else []
    return postmortem.examine(job, backend("slurm"), known)


def test_it_says_its_evidence():
    found = advised()
    assert found.request == ALL_LOWER
    assert found.advice == (
        "Your 36 runs like this took at most 1:00:00 and 4 GiB. "
        "For the same work, ask for a limit of 6:00:00, 1 core, 16 GiB of memory."
    )


def test_it_says_what_the_flags_lack():
    found = advised(dialect=None)
    assert found.flags == "--time=6:00:00"
    assert found.advice.endswith("The flags lack the cores and memory: change that in your script.")


@pytest.mark.parametrize("limit, flags", [("mem=64gb", "mem=40gb"), ("pmem=64gb", "pmem=40gb")])
def test_torques_limit_has_to_hold_the_virtual_size(tmp_path, limit, flags):
    asked = f"Resource_List.nodes=1:ppn=1 Resource_List.{limit} exec_host=n1/0 queue=q"
    used = [f"resources_used.{use}" for use in ("cput=900", "mem=1gb", "vmem=40gb")]
    times = f"start={BEGIN} end={BEGIN + 1000} Exit_status=0"
    record = f"user=user1 {asked} {times} {' '.join(used)}"
    lines = [f"09/13/2020 12:43:20;E;{number}.head;{record}" for number in range(9)]
    (tmp_path / "log").write_text("\n".join(lines))
    [job] = as_json("jobs", "3", "--input", tmp_path / "log")["jobs"]
    assert job["post_mortem"]["flags"] == f"-l {flags}"


def test_few_runs_give_figures_and_no_flags_and_more_runs_a_deeper_cut():
    few = advised(4)
    assert (few.flags, few.request) == (None, None)
    assert "Your 4 runs like this took at most 1:00:00 and 4 GiB" in few.advice
    limits = [advised(number).request.time_limit_seconds // HOUR for number in (5, 36, 1000)]
    assert limits == [12, 6, 3]


@pytest.mark.parametrize(
    "other, request_",
    [
        ({"outcome": "timeout", "run_seconds": DAY}, Request(None, None, 16 * GIB)),
        ({"outcome": "out_of_memory"}, Request(6 * HOUR, 1, 64 * GIB)),
        ({"outcome": "cancelled", "run_seconds": 20 * HOUR}, Request(None, None, 16 * GIB)),
        ({"outcome": None, "run_seconds": 20 * HOUR}, Request(None, None, 16 * GIB)),
        ({"outcome": "failed", "peak_memory_bytes": 20 * GIB}, Request(6 * HOUR, 1, 30 * GIB)),
        ({"outcome": "failed", "busiest_cores": 15}, Request(6 * HOUR, None, 16 * GIB)),
        ({"outcome": "out_of_memory", "memory_bytes": 16 * GIB}, Request(6 * HOUR, 1, 24 * GIB)),
        ({"owner": "user2", "outcome": "failed", "run_seconds": DAY}, ALL_LOWER),
    ],
)  # fmt: skip
def test_one_run_that_needed_more_counts_against_a_cut(other, request_):
    assert advised(other=other).request == request_


def test_advice_that_killed_a_job_is_not_given_again():
    killed = {"outcome": "timeout", "time_limit_seconds": 6 * HOUR, "run_seconds": 6 * HOUR}
    assert advised(other=killed, tasks=None).request.time_limit_seconds == 10 * HOUR


@pytest.mark.parametrize(
    "changes, cores",
    [
        ({"tasks": 8}, 8),
        ({"tasks": 16}, None),
        ({"tasks": None}, None),
        ({"tasks": 2, "cpu_seconds": 5.0 * HOUR}, 6),
        ({"busiest_cores": 7.0}, 9),
        ({"nodes": 2}, None),
        ({"gpus": 1}, None),
        ({"measured_seconds": 600}, None),
        ({"verdicts": (Verdict("idle", "idle"),)}, None),
    ],
)
def test_cores_keep_the_tasks_and_fit_the_busiest_stretch(changes, cores):
    assert advised(**changes).request.cores == cores


def test_where_the_tasks_are_unknown_it_uses_words():
    assert "They did the work of 1 of 16 cores" in advised(tasks=None).advice


def test_fewer_cores_always_leave_enough_time():
    chance, cuts = random.Random(1), 0
    for _ in range(300):
        seconds, share = chance.randrange(600, 12 * HOUR), chance.random()
        work = share * 32 * seconds  # on all its cores at once, and on none for the rest
        use = {"run_seconds": seconds, "measured_seconds": seconds, "cpu_seconds": work}
        request = advised(5, cores=32, time_limit_seconds=12 * HOUR, **use).request or Request()
        if request.cores:
            cuts += 1
            takes = (1 - share) * seconds + work / request.cores
            assert takes < (request.time_limit_seconds or 12 * HOUR)
    assert cuts > 20


@pytest.mark.parametrize("verdict, hint", [("pinned", "bound to cores"), ("stalled", "hangs")])
@pytest.mark.parametrize("outcome", ["completed", "timeout"])
def test_wrong_binding_or_a_hang_gets_a_hint_and_no_request(verdict, hint, outcome):
    found = advised(verdicts=(Verdict(verdict, ""),), outcome=outcome)
    assert found.request is None and hint in found.advice


@pytest.mark.parametrize(
    "use, memory",
    [
        ({"peak_memory_bytes": 64 * GIB}, None),
        ({"peak_memory_bytes": 64 * GIB, "peak_own_memory_bytes": GIB}, 16 * GIB),
        ({"peak_memory_bytes": 64 * GIB, "peak_own_memory_bytes": 64 * GIB}, 80 * GIB),
        ({"peak_memory_bytes": 20 * GIB, "nodes": 2}, None),
        ({"peak_memory_bytes": None}, None),
    ],
)
def test_a_peak_that_may_be_cache_never_asks_for_more(use, memory):
    assert advised(tasks=None, **use).request.memory_bytes_per_node == memory


@pytest.mark.parametrize(
    "changes, request_",
    [
        ({"outcome": "timeout"}, Request(48 * HOUR)),
        ({"outcome": "out_of_memory"}, Request(None, None, 128 * GIB)),
        ({"outcome": "out_of_memory", "memory_bytes": None}, None),
        ({"outcome": "out_of_memory", "nodes": 4}, Request(None, None, 32 * GIB)),
        ({"outcome": "out_of_memory", "peak_memory_bytes": 190 * GIB},
         Request(None, None, 285 * GIB)),
        *(({"outcome": outcome}, None) for outcome in ("failed", "cancelled", "requeued", None)),
    ],
)  # fmt: skip
def test_after_a_kill_there_is_a_figure_to_try(changes, request_):
    assert advised(1, **changes).request == request_


@pytest.mark.parametrize(
    "use, other, gpus",
    [
        ({"gpus_used": 1}, None, 1),
        ({"gpus_used": 0}, None, 0),
        ({"gpus_used": 0, "peak_gpu_memory_bytes": GIB}, None, 1),
        ({"gpus_used": 1}, {"gpus_used": 4}, None),
        ({"gpus_used": 0, "gpu_measured_seconds": 4000}, None, None),
    ],
)
def test_gpus_that_were_never_at_work(use, other, gpus):
    assert (
        advised(5, other, **{"gpus": 4, "gpu_measured_seconds": 14000, **use}).request.gpus == gpus
    )


def test_a_job_with_idle_cores_on_several_nodes_is_told_to_try_fewer():
    verdicts = (Verdict("low_efficiency", "low efficiency"),)
    assert "try fewer nodes" in advised(1, nodes=2, verdicts=verdicts).advice
    assert "fewer" not in advised(1, nodes=2).advice


def test_an_array_is_sized_by_its_largest_task_and_each_kill():
    tasks = [a_run(number, tasks=None, run_seconds=(number + 1) * HOUR) for number in range(6)]
    jobs, slurm = list(map(runs.to_job, tasks)), backend("slurm")
    together = postmortem.examine_together(jobs, slurm, ())
    assert together.request.time_limit_seconds == 12 * HOUR
    assert {each.advice for each in postmortem.examine_each(jobs, slurm, ())} == {together.advice}
    jobs[:2] = [job._replace(outcome=end) for job, end in zip(jobs, ("timeout", "out_of_memory"))]
    assert postmortem.examine_together(jobs, slurm, ()).request == Request(2 * DAY, None, 128 * GIB)


def test_only_runs_up_to_now_count_however_old_they_are():
    stored = [
        a_run(1),
        a_run(2, run_seconds=9 * HOUR, outcome="timeout"),
        a_run(9),
        a_run(-70 * 24),
        a_run(-1, owner="user2"),
        a_run(-2, cores=2),
        a_run(-3, cores=2, outcome="timeout"),
    ]
    with file.in_memory() as history:
        store.add_runs(history, "q", stored)
        job = runs.to_job(stored[0])
        then, today = (like_runs.of(history, "q", job, now) for now in (BEGIN + 5 * HOUR, 2**32))
    assert [(run.id, run.outcome) for run in then] == [
        ("-3", "timeout"),
        ("1", "completed"),
        ("2", None),
    ]
    assert {run.id for run in today} == {"-3", "1", "2", "9"}


def test_the_command_goes_by_the_history(past, site):
    with file.writing(str(past.path)) as history, file.transaction(history):
        later = a_run(99, start_time=int(time.time()) + DAY, run_seconds=DAY)
        store.add_runs(history, "slurm", [*map(a_run, range(36)), later])
    [job] = past.json("jobs", "35", "-c", site())["jobs"]
    assert job["post_mortem"]["advice"] == advised().advice


@pytest.mark.slow
@pytest.mark.parametrize("name", ["torque-2016-fortnight", "sacct-2016-three-days"])
def test_a_real_sites_jobs_follow_it(name):
    followed, lowered, _, killed, shares = replay(public_sample(f"accounting/{name}.txt.gz"))
    assert killed <= 0.005 * lowered and lowered >= followed / 2 > 300
    assert sum(shares) / len(shares) < 0.5


def test_both_kinds_of_kill_are_counted_in_one_sentence():
    known = [a_run(1), a_run(2, outcome="timeout"), a_run(3, outcome="out_of_memory")]
    found = postmortem.examine(runs.to_job(known[0]), backend("slurm"), known)
    assert "Of those, 1 ran out of time and 1 ran out of memory." in found.advice


def test_each_like_run_is_checked_for_faults_once():
    with mock.patch.object(advice, "is_faulty", wraps=advice.is_faulty) as is_faulty:
        advised(100)
    assert is_faulty.call_count == 100 + 1  # and the job itself

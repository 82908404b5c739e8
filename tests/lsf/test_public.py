"""Other people's output of real LSF clusters, with the values that they give for it."""

from collections import Counter
from datetime import datetime

import pytest

from jobmond.backend import Answer
from jobmond.errors import ReadError
from tests.running import Past
from tests.standins import backend, jobs_in, read
from tests.support import dry_run, public_sample

HEADING = (
    "JOBID|STAT|EXIT_REASON|EXEC_HOST|USER|SLOTS|MAX_REQ_PROC|EXEC_HOST|QUEUE|FINISH_TIME|"
    "START_TIME|%COMPLETE|SUBMIT_TIME|JOB_NAME\n"
)


def test_running_and_pending_jobs(conf):
    sample = public_sample("lsf/bjobs-running-pending.json")
    value = dry_run("--input", sample)["value"]
    figures = [
        value[f"jobmond_lsf_{name}"]
        for name in ("jobs_running", "cores_used", "jobs_queued", "cores_waiting")
    ]
    assert figures == [4, 4, 3, 4] and "jobmond_lsf_memory_waiting_bytes" not in value
    value = dry_run("--input", sample, "-c", conf(LSF_UNIT_FOR_LIMITS="MB"))["value"]
    assert value["jobmond_lsf_memory_waiting_bytes"] == 3 * 512 << 20
    assert value["jobmond_lsf_waiting_resources"] == 3


def test_ended_jobs_have_a_letter_after_their_end():
    jobs = jobs_in(public_sample("lsf/bjobs-finished.json")).values()
    days = Counter((job.state, f"{datetime.fromtimestamp(job.end_time):%b %d}") for job in jobs)
    assert days == {("failed", "Jan 07"): 3, ("completed", "Jan 08"): 3}


def test_durations_as_a_clock():
    [job] = read(public_sample("lsf/bjobs-hms.json")).jobs
    assert (job.state, job.hosts, job.name) == ("completed", ("exec-host",), "ls -l")
    assert (job.run_seconds, job.time_limit_seconds) == (1, 600)
    assert job.peak_memory_bytes == round(5.2 * 2**30)


def test_text_with_a_delimiter_needs_its_heading():
    text = public_sample("lsf/bjobs-delimiter.txt").read_text()
    with pytest.raises(ReadError, match="without -noheader"):
        read(text)
    now = datetime(2026, 2, 3).timestamp()
    jobs = backend("lsf").read([Answer("bjobs", (HEADING + text).encode())], now).jobs
    assert Counter(job.outcome or job.state for job in jobs) == {
        "running": 3, "queued": 2, "completed": 1, "timeout": 1,
    }  # fmt: skip
    running = [job for job in jobs if job.state == "running"]
    assert (sum(job.cores for job in running), len({job.hosts for job in running})) == (3, 2)
    assert running[2].start_time == datetime(2025, 12, 31, 23, 48).timestamp()
    assert running[2].end_time is None


def test_no_jobs():
    assert read(public_sample("lsf/bjobs-no-jobs.txt")).jobs == []


def test_a_full_host_is_in_service_and_has_its_memory_from_lshosts():
    hosts, sizes = (
        public_sample(f"lsf/{name}") for name in ("bhosts-closed-full.json", "lshosts-o.txt")
    )
    [node] = dry_run("--input", hosts, "--input", sizes)["nodes"]
    assert (node["state"], node["cores"], node["cores_used"]) == ("allocated", 4, 4)
    assert node["memory_bytes"] == 16030 << 20
    [alone] = read(sizes).nodes
    assert (alone.state, alone.cores, alone.memory_bytes) == ("unknown", 4, 16030 << 20)


def test_the_accounting_has_one_job_in_two_spellings(tmp_path):
    sample, past = public_sample("accounting/lsf-9.1-lsb-acct.txt"), Past(tmp_path / "history")
    past.run("import", sample)
    [job] = past.runs()
    assert (job["id"], job["cores"], job["run_seconds"]) == ("404717", 128, 40368)
    assert (job["time_limit_seconds"], job["peak_memory_bytes"]) == (12 * 3600, 10725376 << 10)
    assert round(job["cpu_seconds"]) == 5794523

import csv
import io
import json

import pytest

from jobmond_slurm.demo import listings
from tests.standins import TORQUE, a_job
from tests.support import FIXTURES, as_json, free_port, jobmond

BUSY = ("--input", TORQUE / "busy.qstat-x-t.xml")


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ("--state Running --user alice", "2 4 7"),
        ("--host gpu-a", "4 15[1] 15[2]"),
        ("--queue long", "10"),
        ("--state held --state failed", "14 15[4] 1 9"),
        ("15", "15[1] 15[2] 15[3] 15[4]"),
        ("15[2].head", "15[2]"),
        ("--user nobody", ""),
        ("--host node0[2-4] --state R,suspended", "3 5 8"),
        ("2,3 --user bob", "3"),
    ],
)
def test_filters(filters, ids):
    listed = json.loads(jobmond("jobs", *BUSY, *filters.split(), "--format", "json").stdout)
    assert [job["id"] for job in listed["jobs"]] == ids.split()


def test_the_table():
    lines = jobmond("jobs", *BUSY).stdout.splitlines()
    assert lines[1].split()[:8] == ["torque", "2", "running", "alice", "batch", "simple", "2", "0"]
    assert lines[-1] == "7 running, 1 suspended, 12 queued, 2 held, 2 failed"


def test_one_job_in_detail():
    shown = jobmond("jobs", "3", "--input", FIXTURES / "slurm/22.05/scontrol-show-job-d.txt").stdout
    assert shown.splitlines()[-1].split() == ["g1", "2", "0", "1.5", "GiB"]
    shown = jobmond("jobs", "7", "--input", FIXTURES / "pbspro/qstat-f.txt").stdout
    assert "30:00:00 (90.9% CPU efficiency)" in shown and "4 GiB (25.0% of the request)" in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("404", *BUSY), "no job '404'"),
        (("--input", TORQUE / "busy.pbsnodes-x.xml"), "nodes, not jobs"),
        (("--backend", "slurm"), "squeue is not on"),
    ],
)
def test_nothing_to_show_is_no_empty_list(arguments, cause, conf):
    done = jobmond("jobs", "-c", conf(), *arguments, PATH="")
    assert (done.returncode, done.stdout, cause in done.stderr) == (1, "", True)


def test_an_unknown_id_gives_json_all_the_same():
    done = jobmond("jobs", "404", *BUSY, "--format", "json")
    assert (done.returncode, done.stderr) == (1, "jobmond: no job '404' is listed\n")
    assert json.loads(done.stdout) == {
        "jobs": [],
        "arrays": [],
        "problems": ["no job '404' is listed"],
        "from_ganglia": [],
    }


@pytest.mark.parametrize("ids", [(), ("404",)])
def test_a_scheduler_that_cannot_be_asked_gives_json_without_a_list(ids, conf):
    told = as_json("jobs", *ids, "-c", conf(), "--backend", "slurm", status=1, PATH="")
    assert "jobs" not in told and "squeue is not on" in told["problems"][-1]


NAMES = ["=1+1", " @SUM(A1)", "a;-2", "\t+x", "bell\a\x1b]0;title\x9b\u202e\nnext"]
LISTING = listings([a_job(n, "queued", name=name) for n, name in enumerate(NAMES, 1)], [])[0].text()


@pytest.mark.parametrize(
    "arguments",
    [
        ["jobs"],
        ["jobs", "5"],
        ["jobs", "--format=csv"],
        ["jobs", "--format=json"],
        ["-n", "--all"],
        ["-n", "--format=gmetric"],
    ],
    ids=" ".join,
)
def test_no_control_character_reaches_the_terminal(arguments):
    shown = jobmond(*arguments, "--input", "-", stdin=LISTING).stdout
    assert "bell" in shown and shown.replace("\n", "").isprintable()


def test_no_formula_reaches_a_spreadsheet():
    shown = jobmond("jobs", "--format", "csv", "--input", "-", stdin=LISTING).stdout
    names = [row["name"] for row in csv.DictReader(io.StringIO(shown))]
    assert names[:4] == ["'=1+1", "' @SUM(A1)", "a;'-2", "\\t+x"]


def test_wasteful_fails_without_gmond_and_a_plain_list_does_not(conf, torque):
    path = conf(BATCH_API="pbs", BATCH_PATH=torque.folder, GMOND_XML=f"127.0.0.1:{free_port()}")
    done = jobmond("jobs", "--wasteful", "-c", path)
    assert (done.returncode, "cannot reach 127.0.0.1" in done.stderr) == (1, True)
    assert "No job has a verdict" not in done.stdout
    assert jobmond("jobs", "-c", path).returncode == 0


def test_the_outcomes_are_states_too():
    def outcomes(state):
        listed = json.loads(jobmond("jobs", "--demo", "--state", state, "--format", "json").stdout)
        return {job["outcome"] for job in listed["jobs"]}

    assert outcomes("timeout,cancelled") == {"timeout", "cancelled"} < outcomes("failed")


def row_of(job_id, *words):
    """A job's line of the table, by heading."""
    heading, *lines = jobmond("jobs", *words).stdout.splitlines()
    [line] = [line for line in lines if job_id in line.split()[:2]]
    return dict(zip(heading.split(), line.split(maxsplit=len(heading.split()) - 1)))


@pytest.mark.parametrize(
    ("state", "limit", "seconds", "in_table", "in_detail"),
    [
        ("R", "02:00:00", 5400, "1:30:00", "1:30:00"),
        ("R", "00:30:00", 0, "0:00:00", "0:00:00"),
        ("R", "00:20:00", 0, "0:00:00", "none; it is 0:10:00 past its limit"),
        ("R", None, None, "-", None),
        ("E", "02:00:00", None, "-", None),
        ("S", "02:00:00", None, "-", None),
        ("Q", "02:00:00", None, "-", None),
        ("C", "02:00:00", None, "-", None),
    ],
)
def test_the_time_left(state, limit, seconds, in_table, in_detail, tmp_path):
    saved = tmp_path / "qstat.txt"
    saved.write_text(
        f"Job Id: 7.head\n    Job_Name = a\n    job_state = {state}\n    queue = batch\n"
        "    resources_used.walltime = 00:30:00\n"
        + (f"    Resource_List.walltime = {limit}\n" if limit else "")
    )
    assert as_json("jobs", "--input", saved)["jobs"][0]["time_left_seconds"] == seconds
    assert row_of("7", "--input", saved)["LEFT"] == in_table
    assert facts_of("7", "--input", saved).get("Time left") == in_detail


def facts_of(*words):
    pairs = (line.partition(":") for line in jobmond("jobs", *words).stdout.splitlines())
    return {label: value.strip() for label, _, value in pairs}


@pytest.mark.parametrize("backend", ["slurm", "torque", "sge", "lsf"])
def test_each_schedulers_jobs_can_be_sorted_by_their_time_left(backend):
    running = as_json("jobs", "--demo", "--backend", backend, "--state=r", "--sort=left", "-r")
    running = running["jobs"]
    limited = [job for job in running if job["time_limit_seconds"] and not job["is_ending"]]
    left = [job["time_limit_seconds"] - job["run_seconds"] for job in limited]
    assert [job["time_left_seconds"] for job in limited] == left == sorted(left)
    assert left[0] > 0


def test_held_and_idle_gpu_hours_have_two_names():
    def headings(*words):
        lines = jobmond(*words, "--demo", "--backend", "torque").stdout.splitlines()
        return [cell for line in lines for cell in line.split("  ") if "GPU-HOURS" in cell]

    assert (headings("jobs", "--wasteful"), headings("report")) == (
        ["IDLE GPU-HOURS"],
        ["GPU-HOURS"],
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("jobs", "--since", "1d"), "there is no history"),
        (("jobs", "--input", TORQUE / "busy.pbsnodes-x.xml"), "nodes, not jobs"),
        (("nodes", *BUSY), "lists no nodes"),
        (("nodes", "--backend", "slurm"), "is not on"),
        (("status", "--backend", "slurm"), "is not on"),
        (("report",), "there is no history"),
        (("import", "--list"), "there is no history"),
        (("notify",), "there is no history"),
    ],
)
def test_any_command_without_an_answer_says_why_in_json(words, cause, conf, tmp_path):
    told = as_json(*words, "-c", conf(HISTORY_FILE=tmp_path / "none"), status=1, PATH="")
    assert set(told) == {"problems", "from_ganglia"} and cause in told["problems"][0]

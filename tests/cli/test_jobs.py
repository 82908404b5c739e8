import csv
import io
import json

import pytest

from jobmond_slurm.demo import listings
from tests.standins import TORQUE, a_job
from tests.support import FIXTURES, free_port, jobmond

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

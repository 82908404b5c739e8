"""Choosing jobs and runs by their verdicts."""

import random

import pytest

from jobmond.analysis.judge import Judge
from jobmond.analysis.verdicts import KINDS
from jobmond.config.options import Options
from jobmond.config.setting import Config
from jobmond.errors import UsageError
from jobmond.history import file, store
from jobmond.model import Verdict
from jobmond.notices import Notices
from jobmond.queries.public_history import PublicHistory
from jobmond.site import Site
from jobmond.toolkit.runs import to_job
from tests.queries.test_web_query import ended
from tests.support import as_json, jobmond

MEASURED = {"measured_seconds": 1800}
RUNS = [
    ended("busy", 1, cpu_seconds=7000, verdicts=(), **MEASURED),
    ended("unmeasured", 2),
    ended("idle", 3, cpu_seconds=1, **MEASURED),  # these three are judged as they are read
    ended("serial", 4, cpu_seconds=1790, time_limit_seconds=86400, **MEASURED),
    ended("brief", 5, time_limit_seconds=86400),
    ended("gpu", 6, verdicts=(Verdict("idle_gpu", "idle GPU"),)),
    ended("hung", 7, verdicts=(Verdict("memory", "pinned"), Verdict("stalled", "stalled"))),
]
CASES = [
    ("idle", "idle"),
    ("idle_gpu", "gpu"),
    ("time_limit", "brief serial"),
    ("stalled", "hung"),
    ("pinned", ""),
    ("pinned,stalled", "hung"),
    ("Idle-GPU, serial,stalled", "gpu hung serial"),
    ("any", "brief gpu hung idle serial"),
]


@pytest.fixture
def history(tmp_path):
    with file.writing(str(tmp_path / "history")) as history, file.transaction(history):
        store.add_runs(history, "slurm", RUNS)
    return tmp_path / "history"


@pytest.fixture
def search(history, conf):
    site = Site(Options(config_path=str(conf())))
    with file.reading(str(history)) as opened:
        public = PublicHistory(site, Notices([], []), opened)
        yield lambda names: sorted(row.job.id for row in public.search({"verdict": names}).rows)


@pytest.mark.parametrize(("names", "ids"), CASES)
def test_the_pages_search(search, names, ids):
    assert search(names) == ids.split()


def test_the_pages_search_names_a_verdict_that_does_not_exist(search):
    with pytest.raises(UsageError, match="no verdict 'idel'; choose from idle, stalled"):
        search("serial,idel")


def test_final_figures_never_give_a_verdict_that_needs_watching():
    given = set()
    for cpu_seconds in (0, 1, 60, 1790, 3000, 7200, 50_000):
        for hosts in ("n1", "n[1-2]"):
            job = to_job(ended("1", 1, cpu_seconds=cpu_seconds, hosts=hosts, **MEASURED))
            given.update(verdict.name for verdict in Judge(Config()).judge_ended(job).verdicts)
    assert len(given) > 2 and not any(KINDS[name].needs_watching for name in given)


def test_a_run_has_the_verdicts_of_its_job():
    chance, judge, given = random.Random(1), Judge(Config()), set()
    choices = {
        "outcome": ["completed", "completed", "failed", "node_failure"],
        "owner": ["kim", "kim", "exempt"],
        "hosts": [None, "n1", "n[1-2]", "n[1-"],
        "run_seconds": [None, 60, 1800],
        "measured_seconds": [None, 1800, 1800],
        "cpu_seconds": [None, 1, 1000, 1790, 7000],
        "time_limit_seconds": [None, 86400],
        "memory_bytes": [None, 64 << 30],
        "peak_memory_bytes": [None, 1 << 30],
        "gpus": [None, 1],
        "gpu_measured_seconds": [None, 1800],
        "gpu_seconds": [0, 200],
        "verdicts": [None, None, (), (Verdict("stalled", "stalled"),)],
    }
    judge.exempt[0].add("exempt")
    for _ in range(2000):
        run = ended("1", 1)._replace(**{name: chance.choice(choices[name]) for name in choices})
        expected = judge.judge_ended(to_job(run), was_cleared=run.verdicts == ()).verdicts
        assert sorted(judge.verdicts_of(run)) == sorted(expected)
        given.update(verdict.name for verdict in expected)
    assert len(given) == 8


@pytest.mark.parametrize(("names", "ids"), CASES)
def test_a_report_counts_those_runs(history, names, ids):
    total = as_json("report", "--history", history, "--verdict", names)["total"]
    assert total["runs"] == len(ids.split())


@pytest.mark.parametrize(("names", "ids"), CASES)
def test_the_historys_runs(history, names, ids):
    runs = as_json("jobs", "--history", history, "--since", "2026-01-01", "--verdict", names)
    assert sorted(run["id"] for run in runs["jobs"]) == ids.split()


def test_running_jobs_come_with_the_worst_first():
    def names(*words):
        return [job["name"] for job in as_json("jobs", "--demo", "--backend=slurm", *words)["jobs"]]

    assert names("--verdict", "idle") == ["notebook"]
    both = names("--verdict", "pinned,idle", "--verdict", "idle_gpu")
    assert both == ["finetune-model", "notebook", "lammps-melt"]
    assert names("--verdict", "pinned,idle", "--user", "user02") == ["lammps-melt"]


def test_the_command_says_why_it_lists_nothing():
    done = jobmond("jobs", "--demo", "--verdict", "idle,lazy")
    assert (done.returncode, done.stdout) == (2, "")
    assert "--verdict: there is no verdict 'lazy'; choose from idle, stalled" in done.stderr
    said = jobmond("jobs", "--demo", "--verdict", "time_limit").stdout
    assert said.startswith("No job has the verdict time_limit. Only ended runs get time_limit;")

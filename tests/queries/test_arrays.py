"""An array is one thing in `jobs`, in the page's answers and in a digest."""

import json
import random
import time

import pytest

from jobmond.analysis import arrays
from jobmond.history import file, like_runs, lookup, store
from jobmond.model import Job, Run, Verdict
from jobmond.toolkit import ranges
from tests.standins import backend
from tests.support import jobmond

HOUR, DAY = 3600, 86400
THEN = int(time.time()) - 2 * DAY


def task(job_id, outcome="completed", hours=2, at=THEN, **fields):
    """It keeps one of its 16 cores busy."""
    seconds = int(hours * HOUR)
    run = Run(
        job_id, "completed" if outcome == "completed" else "failed", outcome,
        submit_time=at, start_time=at + 10, end_time=at + 10 + seconds, owner="ann", name="sweep",
        cores=16, nodes=1, time_limit_seconds=DAY, memory_bytes=64 << 30,
        cpu_seconds=seconds, measured_seconds=seconds, peak_memory_bytes=int(hours * 2**30),
    )  # fmt: skip
    return run._replace(**fields)


def sweep(spelling="7_{}"):
    """Of 12 tasks, 3 to 5 and 9 have failed. Task 2 completed at its second try."""
    outcomes = {2: "requeued", 3: "failed", 4: "failed", 5: "failed", 9: "timeout"}
    runs = [task(spelling.format(n), outcomes.get(n, "completed"), 1 + n / 4) for n in range(1, 13)]
    return [*runs, task(spelling.format(2), at=THEN + 5 * HOUR, restarts=1)]


@pytest.fixture
def site(tmp_path, conf):
    path = tmp_path / "history.sqlite"

    class Site:
        def store(self, runs, name="slurm"):
            with file.writing(str(path)) as history, file.transaction(history):
                store.add_runs(history, name, runs)

        def text(self, *words, stdin=None, **settings):
            settings = conf(HISTORY_FILE=path, BATCH_PATH=tmp_path, **settings)
            done = jobmond(*words, "-c", settings, stdin=stdin)
            assert done.returncode == 0, done.stderr
            return done.stdout

        def json(self, *words):
            return json.loads(self.text(*words, "--format=json"))

        def page(self, ask, settings=(), **question):
            asked = json.dumps({"ask": ask, **question})
            return json.loads(self.text("web-query", stdin=asked, **dict(settings)))

    Site.path = path
    return Site()


@pytest.mark.parametrize(
    ("name", "spelling", "flags"),
    [
        ("slurm", "7_{}", ["--array=3-5,9"]),
        ("torque", "7[{}]", ["-t 3-5,9"]),
        ("sge", "7.{}", ["-t 3-5", "-t 9"]),
        ("lsf", "7[{}]", ['-J "sweep[3-5,9]"']),
    ],
)
def test_a_summary_counts_each_task_by_its_last_run(site, name, spelling, flags):
    site.store(sweep(spelling), name)
    told = site.json("jobs", "7")
    (array,) = told["arrays"]
    assert (array["id"], array["tasks"], len(told["jobs"])) == ("7", 12, 13)
    assert array["outcomes"] == {"completed": 8, "failed": 3, "timeout": 1}
    assert (array["failed_tasks"], array["resubmit"]) == ("3-5,9", flags)
    assert array["run_seconds"] == {"least": 4500, "median": 9000, "most": 14400, "tasks": 12}
    assert array["peak_memory_bytes"]["most"] == 4 << 30


def test_flags_are_only_such_as_the_scheduler_takes():
    odd, job = [1, 3, 5, 8], Job("7[1]", "failed", name='a" $(b)')
    assert backend("torque").flags_for_tasks(job, odd) == ["-t 1,3,5,8"]
    pro = backend("torque").flags_for_tasks(job._replace(dialect="pbspro"), odd)
    assert pro == ["-J 1-5:2", "-J 8-9:2"]
    assert backend("lsf").flags_for_tasks(job, odd) == ['-J "again[1-5:2,8]"']


def test_ranges_name_exactly_their_tasks():
    chance = random.Random(1)
    for size in [*range(1, 30), 3000]:
        tasks = sorted(chance.sample(range(2 * size), size))
        lists = ranges.lists(ranges.fold(tasks, with_steps=True))
        assert [n for spans in lists for n in ranges.numbers_in(f"7_[{spans}]")] == tasks
        assert max(map(len, lists)) <= 4000


def test_tasks_that_go_on_or_never_started_are_told():
    jobs = [
        Job("7_1", "failed", outcome="failed", end_time=5),
        Job("7_1", "queued"),
        Job("7_2", "running"),
        Job("7_3", "failed", outcome="requeued", end_time=5),
        Job("7_[4-8:2]", "failed", outcome="cancelled", count=3, end_time=9),
        Job("7_[10-19%2]", "queued", count=10),
    ]
    outcomes = {"queued": 11, "cancelled": 3, "running": 1, "requeued": 1}
    assert arrays.tally(jobs) == (outcomes, [4, 6, 8])


@pytest.mark.slow
def test_ten_thousand_tasks_take_one_screen_and_one_row(site):
    site.store([task(f"7_{n}", "completed" if n % 100 else "failed") for n in range(10_000)])
    summary = site.text("jobs", "7")
    assert len(summary.splitlines()) < 20 and "Next time:" in summary
    assert "10,000: 9,900 completed, 100 failed" in summary
    assert "  --array=0-9900:100\n" in summary
    (row,) = [line for line in site.text("jobs", "--since=7d").splitlines() if "sweep" in line]
    assert "10,000 tasks: 9,900 completed, 100 failed" in row
    (row,) = site.page("search", fold="1")["runs"]
    assert (row["id"], row["state"], row["count"]) == ("7", "failed", 10_000)


@pytest.mark.slow
def test_every_task_can_still_be_seen(site):
    site.store(sweep())
    for words in (["7", "--all"], ["7", "--columns=id"], ["--since=7d", "--all"]):
        assert site.text("jobs", *words).count("7_") == 13
    assert site.text("jobs", "--since=7d", "--format=csv").count("7_") == 13
    assert site.text("jobs", "7", "--state=timeout").count("7_") == 1
    assert site.json("jobs", "7_3", "7_4")["arrays"] == []
    assert len(site.page("search")["runs"]) == 13
    assert [run["id"] for run in site.page("search", fold="1", q="7_9")["runs"]] == ["7_9"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("owner", "earlier"), [("ann", 40 * DAY), ("ann", 9 * HOUR), ("bob", 9 * HOUR)]
)
def test_a_reused_id_is_another_array(site, owner, earlier):
    old = [task(f"7_{n}", "failed", at=THEN - earlier, owner=owner) for n in (1, 20)]
    site.store([*old, *sweep()])
    told = site.json("jobs", "7")["arrays"]
    assert [array["failed_tasks"] for array in told] == ["3-5,9", "1,20"]
    assert "2 tasks: 2 failed" in site.text("jobs", "7")
    rows = site.page("search", fold="1")["runs"]
    opened = [site.page("job", job="slurm:7[]", run=str(row["end_timestamp"])) for row in rows]
    assert [answer["array"]["failed_tasks"] for answer in opened] == ["3-5,9", "1,20"]


@pytest.mark.slow
def test_an_array_is_not_hidden_by_a_job_that_has_had_its_id(site):
    site.store([task("7", at=THEN - 40 * DAY), *sweep()])
    assert site.json("jobs", "7")["arrays"][0]["tasks"] == 12
    site.store([task("7", at=THEN + DAY)])
    assert site.json("jobs", "7")["arrays"] == []
    assert site.json("jobs", "7[]")["arrays"][0]["tasks"] == 12
    assert site.page("job", job="slurm:7[]")["array"]["tasks"] == 12


def test_a_search_misses_no_run_however_many_end_in_one_second(site):
    runs = [task(str(n), hours=1 + n // 300 * 30) for n in range(1000)]
    site.store(runs)
    with file.writing(str(site.path)) as history:
        found = lookup.newest(history, lookup.Search(THEN + HOUR + 10, 2**40, {}, [], []))
        ends = {run.id: run.end_time for _, run in found}
    assert list(ends.values()) == [run.end_time for run in reversed(runs)]


@pytest.mark.slow
def test_the_pages_summary_shows_nothing_hidden(site):
    site.store(
        [run._replace(work_dir="/home/x", error_file="e.txt") for run in sweep("7[{}]")], "lsf"
    )
    hidden = {"HIDE_OWNERS": 1, "HIDE_JOB_NAMES": 1}
    answers = site.page("job", hidden, job="lsf:7[]"), site.page("search", hidden, fold="1")
    assert answers[0]["array"]["tasks"] == answers[1]["runs"][0]["count"] == 12
    assert not [word for word in ("'ann", "sweep", "/home", "e.txt") if word in str(answers)]


@pytest.mark.slow
def test_a_digest_has_an_entry_for_each_array_or_kind_with_the_same_advice_as_elsewhere(site):
    request = {"name": "fit", "cores": 8, "time_limit_seconds": 2 * DAY}
    alike = [task(str(100 + n), hours=1 + n, at=THEN + n, **request) for n in range(7)]
    others = [task(str(200 + n), hours=1, name=f"x{'y' * n}", cores=9 + n) for n in range(5)]
    site.store([*sweep(), *alike, *others])
    (digest,) = site.json("notify")["digests"]
    assert digest["worst"] == ["7", "106", "204", "203", "202"] and digest["jobs"] == 25
    of_array, of_kind = [part for part in digest["body"].split("\n\n") if "Idle in all" in part]
    assert "12 tasks" in of_array and "Idle in all: 502 core-hours" in of_array
    assert "6 more like it" in of_kind and "Idle in all: 196 core-hours" in of_kind
    assert "And 2 more." in digest["body"]
    hidden = {"HIDE_OWNERS": 1, "HIDE_JOB_NAMES": 1}
    for entry, job_id, in_json, on_page in (
        (of_array, "7", "arrays", "array"),
        (of_kind, "106", "jobs", "job"),
    ):
        told = site.json("jobs", job_id)[in_json][0]["post_mortem"]
        assert told["advice"] in " ".join(entry.split()) and f"Flags: {told['flags']}" in entry
        for settings in ({}, hidden):
            shown = site.page("job", settings, job=f"slurm:{job_id}")[on_page]["post_mortem"]
            assert (shown["advice"], shown["flags"]) == (told["advice"], told["flags"])


def test_a_task_that_was_given_more_counts_against_a_cut_for_its_array(site):
    """As after `scontrol update`, or where whole nodes differ."""
    usual = [task(f"7_{n}", dialect="mem/node") for n in range(9)]
    large = task("7_9", hours=1, memory_bytes=128 << 30, peak_memory_bytes=100 << 30)
    other = task("70_1", "timeout", hours=20, cores=8, name="other")
    site.store([*usual, large, other])
    for job_id, kind in (("7", "array"), ("7_1", "job")):
        told = site.page("job", job=job_id)[kind]["post_mortem"]
        assert told["advice"].startswith("Your 10 runs like this took at most 2:00:00 and 100 GiB")
        assert told["flags"] == "--time=12:00:00"


def test_a_digest_never_says_to_ask_for_less_of_what_its_flags_raise(site):
    done = [task(f"7_{n}", hours=1, dialect="mem/node") for n in range(6)]
    killed = [task("7_6", "timeout", hours=24, dialect="mem/node"), task("7_7", "out_of_memory")]
    site.store([*done, *killed])
    (digest,) = site.json("notify")["digests"]
    assert "Flags: --time=48:00:00 --mem=128G" in digest["body"]
    assert "Ask for less" not in digest["body"]


def test_a_digest_tells_a_job_that_was_bound_wrongly_only_to_mend_that(site):
    verdicts = tuple(Verdict(name, name) for name in ("pinned", "memory", "time_limit"))
    site.store([task("7", hours=10, verdicts=verdicts)])
    (digest,) = site.json("notify")["digests"]
    assert digest["body"].count("Check how its processes are bound") == 1
    assert "Ask for" not in digest["body"]


def test_a_task_that_still_runs_counts_against_a_cut_without_a_history(site, monkeypatch):
    def listed(number, state, hours):
        start, end = (
            time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(time.time() - ago))
            for ago in (hours * HOUR + 60, 60)
        )
        return (
            f"JobId={8 + number} ArrayJobId=7 ArrayTaskId={number} JobName=a\n"
            f"   UserId=ann(1) JobState={state} RunTime={hours:02}:00:00 TimeLimit=1-00:00:00\n"
            f"   StartTime={start} EndTime={end} NodeList=n1 NumNodes=1 NumCPUs=1\n\n"
        )

    listing = site.path.with_name("scontrol.txt")
    done = "".join(listed(number, "COMPLETED", 1) for number in range(6))
    monkeypatch.setattr(like_runs, "of", lambda *_: [])
    for running, flags in (("", "--time=12:00:00"), (listed(6, "RUNNING", 20), None)):
        listing.write_text(done + running)
        (array,) = site.json("jobs", "7", "--input", listing)["arrays"]
        assert array["post_mortem"]["flags"] == flags

"""`jobmond web-query`, which is all that a web server gets to see of the history."""

import csv
import fcntl
import json
import os
import random

import pytest

from jobmond.history import file, lookup, store
from jobmond.model import Run
from jobmond.queries import slots
from jobmond.toolkit import hostlist
from tests.queries import questions
from tests.support import jobmond, need_root

pytestmark = pytest.mark.slow  # each question is a process

DAY = 1_767_225_600  # 2026-01-01


def ended(job_id, hour, outcome="completed", **fields):
    end = DAY + 3600 * hour
    usual = {"owner": "ann", "account": "stars", "queue": "batch", "name": "orbit", "hosts": "n1"}
    state = "completed" if outcome == "completed" else "failed"
    times = {"submit_time": end - 1900, "start_time": end - 1800, "end_time": end}
    paths = {"work_dir": "/home/folder", "error_file": "errors.txt"}
    return Run(job_id, state, outcome, cores=4, **times, **paths, **{**usual, **fields})


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    runs = [
        *(ended(str(100 + number), -number - 1, queue="old") for number in range(101)),
        ended("1", 1, "requeued"),
        ended("1", 2, time_limit_seconds=86400),
        ended("7_1", 3, "timeout", owner="bob", account="cells", hosts="g1,n[08-11]"),
        ended("7_2", 4, name="100%_sure"),
        *(ended(task, 26, queue="dots", owner="cy") for task in ("12.3", "12.4")),
        ended("8_[0-30:5]", 30, "completed", name="Übung", queue="odd", owner="cy"),
        ended("9", 25, "cancelled", scheduler_state="CANCELLED by 0", name="--help"),
    ]
    with file.writing(str(folder / "history")) as history, file.transaction(history):
        store.add_runs(history, "slurm", runs)

    def ask(kind, status=0, settings="", **question):
        (folder / "conf").write_text(f"HISTORY_FILE: {folder / 'history'}\n{settings}")
        text = json.dumps({"ask": kind, **question})
        done = jobmond("web-query", "-c", folder / "conf", stdin=text)
        assert (done.returncode, done.stderr) == (status, "")
        assert "/home/folder" not in done.stdout and "errors.txt" not in done.stdout
        return json.loads(done.stdout)

    return ask


def ids(answer):
    return [run["id"] for run in answer["runs"]]


@pytest.mark.parametrize(
    ("question", "found"),
    [
        ({"since": "2026-01-01", "until": "2026-01-02"}, ["7_2", "7_1", "1", "1"]),
        ({"user": "bob"}, ["7_1"]),
        ({"account": "cells", "backend": "torque"}, []),
        ({"state": "failed"}, ["9", "7_1", "1"]),
        ({"state": "timeout"}, ["7_1"]),
        ({"node": "n09"}, ["7_1"]),
        ({"q": "ORB 7_"}, ["7_1"]),
        ({"q": "orb\N{NO-BREAK SPACE}7_"}, ["7_1"]),
        ({"q": "8_5"}, ["8_[0-30:5]"]),
        ({"q": "8_6"}, []),
        ({"q": "12.3"}, ["12.3"]),
        ({"q": "üBUNG"}, ["8_[0-30:5]"]),
        ({"q": "%"}, ["7_2"]),
        ({"q": "--help"}, ["9"]),
        ({"q": "' OR 1=1"}, []),
    ],
)
def test_a_search_finds_the_newest_first(ask, question, found):
    assert ids(ask("search", **question)) == found


def test_a_search_comes_in_pages(ask):
    first, second = (ask("search", queue="old", page=page) for page in "12")
    assert ids(first) + ids(second) == [str(number) for number in range(100, 201)]
    assert (first["has_more"], second["has_more"]) == (True, False)
    assert first["total"] == second["total"] == {"runs": 101, "is_exact": True}


def test_a_total_counts_the_runs_that_match_and_not_the_rows(ask):
    answer = ask("search", fold="1", until="2026-01-02", since="2025-12-27")
    assert answer["has_more"] and answer["total"] == {"runs": 105, "is_exact": True}
    answer = ask("search", fold="1", queue="dots")
    assert (len(answer["runs"]), answer["total"]["runs"]) == (1, 2)


def test_the_total_of_a_node_s_failures_leaves_out_its_other_runs(tmp_path, conf):
    runs = [ended(str(hour), hour, "failed" if hour > 50 else "timeout") for hour in range(161)]
    with file.writing(str(tmp_path / "history")) as history, file.transaction(history):
        store.add_runs(history, "slurm", runs)
    question = json.dumps({"ask": "search", "node": "n1", "blamed": "1"})
    done = jobmond("web-query", "-c", conf(HISTORY_FILE=tmp_path / "history"), stdin=question)
    assert json.loads(done.stdout)["total"] == {"runs": 101, "is_exact": False}


def test_a_host_is_found_wherever_expanding_would_find_it():
    chance = random.Random(1)
    names = [f"{a}{n:0{width}}" for a in ("n", "r1n") for n in range(12) for width in (1, 2)]
    for _ in range(200):
        hosts = sorted(chance.sample(sorted({*names, "n", "head"}), 15), key=hostlist.natural_order)
        folded = hostlist.fold(hosts)
        assert {name for name in (*names, "n", "head") if lookup._is_among(name, folded)} == set(
            hosts
        )


def test_a_job_has_the_commands_post_mortem_and_its_other_runs(ask):
    answer = ask("job", job="slurm:1")
    assert answer["job"]["post_mortem"]["why"] == "It completed normally."
    assert "0:30:00" in answer["job"]["post_mortem"]["advice"]
    assert [run["outcome"] for run in answer["runs"]] == ["completed", "requeued"]
    assert ask("job", job="slurm:1", run=str(DAY + 3600))["job"]["outcome"] == "requeued"
    assert ask("job", job="1") == answer
    assert ask("job", job="slurm:8[]")["job"]["name"] == "Übung"
    assert ask("job", job="torque:1") == {"job": None, "runs": [], "has_more": False}


def test_a_link_made_while_an_array_was_listed_still_leads_to_it(ask):
    assert ask("job", job="slurm:7[1]")["job"]["nodes"] == ["g1", "n08", "n09", "n10", "n11"]
    whole = ask("job", job="slurm:7[]")
    assert (whole["job"], ids(whole)) == (None, ["7_2", "7_1"])
    assert ids(ask("job", job="slurm:12.[3-9]")) == ["12.4", "12.3"]
    assert (ids(ask("job", job="slurm:12.3")), ids(ask("job", job="slurm:12.5"))) == (["12.3"], [])


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ({"job": "slurm:7_[1-5]", "state": "held", "reason": "JobHeldUser"}, "scontrol release 7"),
        ({"job": "sge:12.3", "state": "held"}, "qrls 12;"),
        ({"job": "lsf:3", "state": "queued", "can_never_start": "1"}, "Cancel it"),
        ({"job": "elsewhere:3", "state": "queued", "reason_class": "begin_time"}, "until then"),
    ],
)
def test_a_waiting_job_gets_its_schedulers_advice(ask, question, words):
    assert words in ask("waiting", **question)["advice"]


@pytest.mark.parametrize("wrong", [{"job": "7"}, {"state": "running"}, {"reason_class": "x"}])
def test_advice_is_only_for_a_waiting_job(ask, wrong):
    assert ask("waiting", 2, **{"job": "slurm:7", "state": "queued", **wrong})["is_refusal"]


def test_hidden_owners_are_neither_told_nor_found(ask):
    hidden = {"settings": "HIDE_OWNERS: 1"}
    assert "cancelled by root" in str(ask("job", job="slurm:9"))
    answers = [
        ask("search", **hidden),
        ask("job", job="slurm:9", **hidden),
        ask("report", **hidden),
        ask("csv", by="account", **hidden),
        ask("report", by="account,user", **hidden),
        ask("report", one_page="1", since="30d", **hidden),
    ]
    for name in ("'ann", ">ann", "bob", "stars", "cells", "root", "by 0"):
        assert name not in str(answers)
    assert "orbit" in str(answers[0]) and "account 2" in answers[3]["text"]
    assert ids(ask("search", q="bob", **hidden)) == []
    for key in ("user", "account"):
        assert "cannot be searched" in ask("search", 2, **{key: "nobody"}, **hidden)["error"]
        for kind in ({"ask": "csv"}, {"ask": "report"}, {"ask": "report", "one_page": "1"}):
            refusal = ask(kind.pop("ask"), 2, **kind, **{key: "ann"}, **hidden)
            assert "cannot be filtered" in refusal["error"]


def test_hidden_names_are_neither_told_nor_found(ask):
    hidden = {"settings": "HIDE_JOB_NAMES: 1"}
    assert "orbit" not in str([ask("search", **hidden), ask("job", job="slurm:1", **hidden)])
    assert ids(ask("search", q="orbit", **hidden)) == []


def test_a_report_is_that_of_its_period(ask):
    rows = csv.DictReader(ask("csv", month="2026-01", by="user")["text"].splitlines())
    assert [(row["name"], row["core_hours"]) for row in rows] == [
        ("ann", "8.0"),
        ("cy", "6.0"),
        ("bob", "2.0"),
    ]
    assert "<h1>Cluster use, January 2026</h1>" in ask("report", month="2026-01")["text"]


@pytest.mark.parametrize(
    ("kind", "question", "words"),
    [
        ("import", {}, "one of search"),
        ("search", {"q": ["a"]}, "values are text"),
        ("search", {"q": "a\0"}, "printable"),
        ("search", {"q": "\ud800"}, "printable"),
        ("search", {"q": "a" * 201}, "200 characters"),
        ("search", {"q": "a " * 6}, "5 words"),
        ("search", {"page": "0"}, "pages 1 to"),
        ("search", {"since": "-o /tmp/x"}, "is not like"),
        ("report", {"since": "1d", "until": "2d"}, "end after"),
        ("csv", {"by": "name"}, "a report is by"),
    ],
)
def test_a_bad_question_is_refused_in_words(ask, kind, question, words):
    assert words in ask(kind, 2, **question)["error"]


def test_a_missing_history_is_not_an_empty_one(past):
    answer = json.loads(past.run("web-query", stdin='{"ask": "search"}', status=1).stdout)
    assert "there is no history" in answer["error"] and not answer["is_refusal"]


@pytest.fixture
def search(past):
    """Asks an empty history."""
    with file.writing(str(past.path)):
        pass
    return lambda **options: json.loads(
        past.run("web-query", stdin='{"ask": "search"}', **options).stdout
    )


def test_three_questions_run_at_once_and_a_killed_one_makes_room(past, search):
    with questions.stuck(past.path, 3) as (first, *_):
        assert search(status=1)["is_busy"]
        first.kill()
        first.wait()
        assert search()["runs"] == []


def test_a_question_waits_for_a_slot_that_comes_free(past, search, monkeypatch):
    with questions.stuck(past.path, 3) as (first, *_):
        monkeypatch.setattr(slots, "WAIT_SECONDS", 60)
        monkeypatch.setattr(slots.time, "sleep", lambda _: (first.kill(), first.wait()))
        with slots.held([past.path.parent]):
            assert first.returncode == -9 and search(status=1)["is_busy"]


@pytest.mark.parametrize("flaw", ["readable", "foreign", "link"])
def test_locks_that_another_account_could_hold_are_passed_over(past, search, tmp_path, flaw):
    path, spare = tmp_path / f".jobmond-questions-{os.geteuid()}", tmp_path / "spare"
    spare.mkdir()
    if flaw == "link":
        path.symlink_to(tmp_path / "elsewhere")
    with path.open("w") as held:
        path.chmod(0o644 if flaw == "readable" else 0o600)
        if flaw == "foreign":
            need_root()
            os.chown(path, 1, 1)
        fcntl.lockf(held, fcntl.LOCK_EX)
        assert search(TMPDIR=str(spare))["runs"] == []
        assert (spare / path.name).stat().st_mode & 0o777 == 0o600
        assert search(TMPDIR=str(tmp_path))["runs"] == []


def test_a_report_that_is_too_long_for_the_page_is_refused(past):
    with file.writing(str(past.path)) as history, file.transaction(history):
        runs = [ended(str(number), 1, owner=f"user{number}") for number in range(7500)]
        store.add_runs(history, "slurm", runs)
    question = json.dumps({"ask": "report", "by": "user,day"})
    done = jobmond("web-query", "--history", past.path, stdin=question)
    assert "over 15,000 rows; add a filter" in json.loads(done.stdout)["error"]

"""An ordinary user's commands, through the history's socket."""

import json
import os
import shlex
import socket
import sqlite3
import sys
import time

import pytest

from jobmond.cli import parser_of, socket_answers
from jobmond.history.filters import Filters
from jobmond.model import Job, Run, Verdict
from jobmond.queries import jobs, remote, user_questions
from tests import serving
from tests.serving import ANN, BOB
from tests.support import AS_NOBODY, as_process, environment, jobmond
from tests.web import sites

pytestmark = pytest.mark.slow

DAY = 1_767_225_600  # 2026-01-01
SINCE = ("--since", "2026-01-01")


def ended(job_id, owner, outcome="completed", **fields):
    end = DAY + 7200 + 60 * int(job_id.partition("_")[0])
    usual = {"account": f"{owner}-lab", "name": f"{owner}-work", "queue": "batch", "cores": 8}
    usual |= {"work_dir": f"/home/{owner}", "error_file": "errors.txt", "hosts": "n[1-2]"}
    usual |= {"submit_time": end - 4000, "start_time": end - 3600, "end_time": end}
    usual |= {"time_limit_seconds": 86400, "cpu_seconds": 20.5, "measured_seconds": 3600}
    state = "completed" if outcome == "completed" else "failed"
    return Run(job_id, state, outcome, owner=owner, **{**usual, **fields})


RUNS = [
    *(ended(str(number), ANN) for number in range(1, 8)),
    ended("8", ANN, "failed", exit_code=3, verdicts=(Verdict("stalled", "stalled: no work"),)),
    *(ended(f"9_{task}", ANN, "timeout" if task else "completed") for task in range(3)),
    *(ended(str(number), BOB, queue="long") for number in range(20, 27)),
]


@pytest.fixture(scope="module")
def service():
    with serving.served() as site:
        site.store(RUNS)
        yield site
        assert "Traceback" not in site.log.read_text()


@pytest.fixture
def site(service):
    service.configure()
    return service


def listed(site, account, *words):
    done = site.run(account, "jobs", *words, "--format", "json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["jobs"]


@pytest.mark.parametrize("hidden", [0, 1])
@pytest.mark.parametrize("form", ["table", "json", "csv"])
@pytest.mark.parametrize(
    "words",
    [
        ["--me", *SINCE],
        ["--me", "--month=2026-01", "--state=failed", "--host=n2", "--sort=id", "-r", "--all"],
        ["--me", "--until=2026-02-01", "--verdict=stalled", "--queue=batch", "--backend=slurm"],
        ["--me", *SINCE, "--backend=lsf"],
        ["7"],
        ["8", "9_1"],
        ["9"],
    ],
    ids=" ".join,
)
def test_of_her_own_runs_she_gets_what_root_gets(site, words, form, hidden):
    site.configure(HIDE_OWNERS=hidden, HIDE_JOB_NAMES=hidden)
    hers = site.run(ANN, "jobs", *words, "--format", form)
    roots = site.run(ANN, "jobs", *words, "--format", form, "--history", site.history)
    assert (hers.returncode, hers.stdout, hers.stderr) == (0, roots.stdout, roots.stderr)


@pytest.mark.parametrize("words", [["20"], ["20", *SINCE]])
def test_of_anothers_run_she_gets_what_the_settings_allow(site, words):
    def shown(**settings):
        site.configure(**settings)
        [job] = listed(site, ANN, *words)
        assert job["cores"] == 8 and "/home" not in str(job) and "errors.txt" not in str(job)
        return job["name"], job["owner"], job["account"]

    assert shown() == ("bin-work", BOB, "bin-lab")
    assert shown(HIDE_JOB_NAMES=1) == (None, BOB, "bin-lab")
    assert shown(HIDE_OWNERS=1) == ("bin-work", None, None)
    assert listed(site, BOB, *words)[0]["work_dir"] == "/home/bin"


def test_advice_comes_from_anothers_runs_only_where_nothing_is_hidden(site):
    assert "7 runs like this" in site.run(ANN, "jobs", "20").stdout
    for setting in ("HIDE_JOB_NAMES", "HIDE_OWNERS"):
        site.configure(**{setting: 1})
        for job_or_array in ("7", "9"):
            said = site.run(BOB, "jobs", job_or_array).stdout
            assert "No advice: it goes by the owner's" in said and "like this" not in said
        assert "7 runs like this" in site.run(BOB, "jobs", "20").stdout


def test_a_filter_on_a_hidden_value_covers_only_her_own_runs(site):
    site.configure(HIDE_OWNERS=1)
    done = site.run(ANN, "jobs", *SINCE, "--account", "bin-lab,daemon-lab", "--format", "csv")
    assert done.stdout.count("\n") == 1 + 11 and "only your own runs" in done.stderr
    done = site.run(ANN, "jobs", *SINCE, "--user", BOB)
    assert (done.returncode, done.stdout) == (2, "") and "can only be daemon" in done.stderr


def test_the_services_settings_judge_the_runs(site):
    assert len(listed(site, ANN, *SINCE, "--wasteful", "--queue=long")) == 7
    site.configure(HIDE_OWNERS=1, VERDICT_EXEMPT_USERS=BOB)
    assert listed(site, ANN, *SINCE, "--wasteful", "--queue=long") == []


def test_each_filter_is_declared():
    of_the_present = {"running_at"}
    assert set(jobs.Question._fields) - of_the_present <= set(user_questions.ASKS["jobs"])
    assert set(Filters._fields) == set(user_questions.FILTERS)


@pytest.mark.parametrize("command", ["report", "nodes", "alerts"])
def test_where_nothing_is_hidden_each_switch_and_choice_gives_what_root_gets(tmp_path, command):
    """So a later flag cannot be dropped on its way to the service."""
    lines = [["--queue=gpu"], ["--backend=lsf"], ["--state=down"], ["--state=failed"], ["n01"]]
    if command == "alerts":
        lines = [[], ["--backend=lsf"], ["--rule=nodes_down"], ["--skip=nodes_down"]]
    for action in parser_of(command)._actions:
        flag = (action.option_strings or ["-h"])[0]
        if flag not in ("-h", "--demo", "--from-ganglia"):
            lines += [[flag]] if action.nargs == 0 else [[flag, to] for to in action.choices or ()]
    with serving.served() as site:
        sites.make_up_history(site.history)
        period = "--since", time.strftime("%F", time.gmtime(time.time() - 45 * 86400)), "--until"
        period += (time.strftime("%F", time.gmtime(time.time() - 86400)),)
        answered = 0
        for words in ([command, *period, *line] for line in lines):
            hers, roots = site.run(ANN, *words), site.run(ANN, *words, "--history", site.history)
            assert serving.timeless(hers.stdout) == serving.timeless(roots.stdout), words
            assert hers.returncode == roots.returncode, words
            answered += hers.returncode == 0
        assert answered > len(lines) / 2


@pytest.mark.parametrize("zone", ["Asia/Tokyo", ":/usr/share/zoneinfo/Asia/Tokyo", "<-11>11"])
@pytest.mark.parametrize("words", [["report", "--by=day"], ["nodes"]], ids=" ".join)
def test_days_and_months_are_those_of_her_own_time_zone(site, words, zone):
    words = [*words, "--since=2025-12-30", "--until=2026-01-03"]
    hers = site.run(ANN, *words, TZ=zone).stdout
    assert "2025-12-30" in hers
    assert hers == site.run(ANN, *words, "--history", site.history, TZ=zone).stdout


def test_of_a_later_versions_answer_she_gets_what_her_version_knows(site, monkeypatch):
    def as_later(path, question):
        answer = json.loads(exchange(path, question))
        found = [
            (backend, (*record._replace(**news), "new"))
            for backend, record in unpacked(Job if b'"jobs"' in question else Run, answer)
        ]
        later = {**answer, "fields": [*answer["fields"], "further"], "further": 1}
        return json.dumps({**later, "blocks": remote.packed(Run, found)["blocks"]}).encode()

    exchange, unpacked = remote.exchange, remote.unpacked
    news = {"state": "parked", "outcome": "evicted", "verdicts": [("noisy", "it is noisy", 3)]}
    monkeypatch.setattr(remote, "exchange", as_later)
    for words in (["8"], ["8", *SINCE]):
        assert "it is noisy" in site.run(ANN, "jobs", *words).stdout
        [job] = listed(site, ANN, *words)
        assert (job["state"], job["outcome"], job["cores"]) == ("unknown", None, 8)


def test_where_owners_are_hidden_a_report_by_them_is_of_her_own_runs(site, tmp_path):
    def report(*words):
        done = site.run(ANN, "report", *words, "--format=json")
        rows = {row["name"]: row["core_hours"] for row in json.loads(done.stdout)["rows"]}
        return rows, "only your own runs" in done.stderr

    assert report() == ({ANN: 88, BOB: 56}, False)
    site.configure(HIDE_OWNERS=1)
    assert report() == ({ANN: 88}, True)
    assert report("--me") == ({ANN: 88}, False)
    assert report("--by=account") == ({"daemon-lab": 88}, True)
    assert report("--by=queue") == ({"batch": 88, "long": 56}, False)
    assert report("--by=queue", "--account=bin-lab") == ({}, True)
    assert "only your own runs" in site.run(ANN, "report", "-o", tmp_path / "r.html").stderr
    assert (tmp_path / "r.html").read_text().startswith("<!DOCTYPE html>")


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ({"protocol": 2}, "another version"),
        ({"ask": "shell"}, "another version"),
        ({"names": ["bin-work"]}, "another version of jobmond, and does not take 'names'"),
        ({"history_path": "/etc/shadow"}, "does not take 'history_path'"),
        ({"uid": 2}, "does not take 'uid'"),
        ({"users": ["u"] * 501}, "up to 500 names"),
        ({"since": "0 OR 1"}, "'since' has to be a whole number"),
        ({"ask": "report", "zone": "/etc/shadow"}, "has to be a time zone"),
        ({"ask": "report", "zone": "Asia/../../../../etc/shadow"}, "has to be a time zone"),
        ({"hosts": ["n" * 100] * 20_000}, "at most 200,000 bytes"),
    ],
)
def test_only_a_declared_question_is_taken(site, question, said):
    answer = site.ask(ANN, {"protocol": 1, "ask": "jobs", "since": 0, **question})
    assert answer["is_refusal"] and said in answer["error"]


def test_the_pages_questions_are_only_for_its_account(site):
    question = {"ask": "job", "job": "7"}
    assert "add daemon to HISTORY_WEB_USERS" in site.ask(ANN, question)["error"]
    site.configure(HISTORY_WEB_USERS=ANN, HIDE_JOB_NAMES=1)  # though the job is this account's
    by_sudo = jobmond("web-query", "-c", site.conf, stdin=json.dumps(question))
    assert site.ask(ANN, question) == json.loads(by_sudo.stdout)
    assert "error" in site.ask(BOB, question)


def test_she_is_told_of_the_services_trouble_but_not_of_its_settings(site):
    assert "no name for your account, 54321" in site.run(54321, "jobs", *SINCE).stderr
    site.configure(HIDE_OWNERS="a-password")
    done = site.run(ANN, "jobs", *SINCE)
    assert done.returncode == 1 and "bad settings" in done.stderr
    assert "a-password" not in done.stderr and "a-password" in site.log.read_text()
    assert site.run(ANN, "jobs", "7").stderr.count("bad settings") == 1


def test_without_the_socket_she_is_told_whom_to_ask(site, conf):
    settings = conf(HISTORY_FILE=site.history, HISTORY_SOCKET=site.folder / "none")
    done = as_process("jobs", "--me", *SINCE, "-c", settings, prefix=AS_NOBODY)
    assert done.returncode == 1
    assert "ask the administrator to enable jobmond-history.socket" in done.stderr


def test_a_client_that_never_reads_holds_no_checkpoint_up():
    with serving.served() as site:
        site.store(ended(str(number), ANN, name=os.urandom(128).hex()) for number in range(4000))
        with site.connect(ANN) as deaf:
            deaf.sendall(b'{"protocol": 1, "ask": "jobs", "since": 0}')
            deaf.shutdown(socket.SHUT_WR)
            assert deaf.recv(1) == b"{"
            site.store([ended("5000", ANN)])
            writer = sqlite3.connect(site.history, timeout=0)
            assert writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)
            writer.close()
            assert len(remote.read_all(deaf, 9 << 20, 30)) > 1 << 19  # so it was still sending


def test_a_log_that_has_grown_long_makes_a_gap_for_the_daemon(site):
    log = site.folder / "history-wal"

    def is_busy(age):
        with log.open("wb") as sparse:
            sparse.truncate(socket_answers.MOST_LOG_BYTES + 1)
        os.utime(log, (time.time() - age,) * 2)
        return "the history is busy" in site.run(ANN, "jobs", *SINCE).stderr

    assert not is_busy(age=3600) and is_busy(age=0)
    site.store([])
    assert len(listed(site, ANN, *SINCE)) == len(RUNS)


@pytest.fixture
def through_ssh(site, conf, tmp_path):
    """Asks from a login node, whose ssh is this script."""

    def run(script):
        (tmp_path / "ssh").write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/argv\n{script}')
        (tmp_path / "ssh").chmod(0o755)
        none = tmp_path / "none"
        settings = conf(HISTORY_HOST="head", HISTORY_FILE=none, HISTORY_SOCKET=none)
        path = f"{tmp_path}:{environment()['PATH']}"
        return jobmond("jobs", *SINCE, "--account=$(id),bin-lab", "-c", settings, PATH=path)

    return run


def test_a_login_node_asks_through_ssh(site, through_ssh, tmp_path):
    relay = [sys.executable, "-m", *remote.RELAY, "-c", str(site.users_conf)]
    done = through_ssh(f"printf 'Welcome {{'; {shlex.join(relay)}")
    assert done.returncode == 0 and "7 completed" in done.stdout
    assert (tmp_path / "argv").read_text().endswith("=yes -- head jobmond web-query --relay\n")


@pytest.mark.parametrize(
    ("said", "told"),
    [
        ("Permission denied (publickey).", "on head through ssh: Permission denied (publickey)."),
        ("jobmond: unrecognized arguments: --relay", "head has another version of jobmond"),
    ],
)
def test_a_failure_of_ssh_is_told(through_ssh, said, told):
    done = through_ssh(f"echo '{said}' >&2; exit 255")
    assert (done.returncode, done.stdout) == (1, "") and told in done.stderr


def test_check_tells_whether_the_service_hides_as_much(site, conf):
    def findings(**settings):
        path = conf(BATCH_API="slurm", BATCH_PATH=site.folder, GANGLIA=0, **settings)
        lines = jobmond("check", "-c", path, "--history", site.history).stdout.splitlines()
        return " ".join(line for line in lines if " socket" in line and "setting " not in line[:22])

    ours = {"HISTORY_SOCKET": site.socket, "HIDE_OWNERS": 1}
    assert "its service lacks HIDE_OWNERS" in findings(**ours)
    site.configure(HIDE_OWNERS=1)
    assert findings(**ours).endswith("answers root, with HIDE_OWNERS")
    absent = {"HISTORY_SOCKET": site.folder / "none"}
    assert "users cannot ask the history" in findings(**absent)
    assert "the page cannot ask" in findings(**absent, HISTORY_WEB_USERS="apache")

"""While the history cannot be written, ended runs are the last thing given up."""

import contextlib
import json
import signal
import sqlite3

import pytest

from jobmond.history import backlog
from tests.history import polled
from tests.history.polled import T, ended, running
from tests.history.test_import import sacct
from tests.support import eventually


@pytest.fixture
def history(tmp_path, monkeypatch):
    monkeypatch.setattr(backlog, "MAX_WAITING", 100)
    site = polled.Site(tmp_path / "history.sqlite")
    site.poll(0, running("first"))
    return site


@pytest.mark.parametrize("reloads", [True, False])
def test_copies_of_running_jobs_push_no_ended_run_out(history, reloads):
    jobs = [running(number, cpu_seconds=1.0) for number in range(300)]
    with history.locked():
        for number in range(30):  # each poll is due to write every running job
            history.poll(300 * number + 300, ended(jobs[number], 300 * number), *jobs[number + 1 :])
            if reloads:
                history.reload()
        saved = history.output.memory.save_state()
    assert sum(len(poll["runs"]) for poll in saved["polls"]) <= 301
    assert history.poll(9030, *jobs[30:]) == []
    states = [state for (state,) in history.runs("state")]
    assert [states.count(state) for state in ("completed", "running", "unknown")] == [30, 270, 1]


def test_a_loss_is_counted_and_its_time_is_unknown(history):
    with history.locked():
        for number in range(1, 8):
            jobs = [ended(running(f"{number}-{task}"), 30 * number) for task in range(39)]
            said = history.poll(30 * number, running("long"), *jobs)
    assert "the oldest are given up (157 runs so far)" in said[-1]
    history.reload()
    said = history.poll(240, running("long"))
    assert said == ["the history has lost 196 ended runs; their time counts as unknown"]
    assert history.runs("state").count(("completed",)) == 7 * 39 + 1 - 196
    assert history.seconds(0, 240) == (60, 180)
    assert history.runs("id", "state", "end_time")[-2:] == [
        ("first", "unknown", T),
        ("long", "running", T + 240),
    ]


def test_polls_that_are_restored_twice_count_once(history):
    with history.locked():
        history.poll(30, running(1), running(2))
        history.poll(60, running(1), ended(running(2), 50))
    stale = json.loads(json.dumps(history.output.memory.save_state()))
    for second in range(90, 400, 30):
        history.poll(second, ended(running(1), 70))
    before = history.runs("id", "state", "end_time"), history.report(0, 390)
    history.restart()
    history.output.memory.restore_state(stale)
    assert history.poll(420) == []
    assert (history.runs("id", "state", "end_time"), history.report(0, 390)) == before


def test_a_damaged_poll_in_the_state_costs_only_itself(history):
    with history.locked():
        history.poll(30, ended(running(1), 20))
        history.poll(60, ended(running(2), 50))
    saved = json.loads(json.dumps(history.output.memory.save_state()))
    saved["polls"][0]["longest_gap"] = "long"
    history.restart()
    history.output.memory.restore_state(saved)
    [warning] = history.poll(90)
    assert "is damaged, and is left out" in warning and ("2",) in history.runs("id")


def listing(*jobs):
    """Of Torque, whose jobs have ended."""
    times = "".join(f"<{key}>{T}</{key}>" for key in ("ctime", "start_time", "comp_time"))
    rest = f"<job_state>C</job_state><exit_status>0</exit_status><queue>q</queue>{times}"
    return (
        "<Data>" + "".join(f"<Job><Job_Id>{job}</Job_Id>{rest}</Job>" for job in jobs) + "</Data>"
    )


@pytest.mark.slow
@pytest.mark.parametrize("event", ["reload", "kill", "stop without a state folder"])
def test_the_service_keeps_them_through(daemon, site, past, torque, tmp_path, event):
    settings = {"HISTORY_FILE": past.path, "STATE_DIRECTORY": tmp_path if event == "kill" else ""}
    past.load(sacct(1, T))
    torque.reply("pbsnodes -x", "<Data></Data>")
    torque.reply("qstat -x -t", listing(*range(100, 600)))
    with contextlib.closing(sqlite3.connect(past.path, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        service = daemon("-c", site(**settings))
        service.await_log("database is locked")
        torque.reply("qstat -x -t", listing())
        polls = len(torque.calls())
        eventually(lambda: len(torque.calls()) > polls + 1)
        if event == "reload":
            site(**settings, HISTORY_DAYS=500)
            service.process.send_signal(signal.SIGHUP)
            service.await_log("reloaded")
        else:
            service.process.send_signal(signal.SIGKILL if event == "kill" else signal.SIGTERM)
            service.process.wait()
        assert len(past.runs()) == 1
    if event == "stop without a state folder":
        assert "the history loses 500 ended runs" in service.log
        return
    if event == "kill":
        daemon("-c", site(**settings))
    eventually(lambda: len(past.runs()) == 501)


@pytest.mark.parametrize("fault", [{"submit_time": 10**30}, {"id": "a\udce9"}])
def test_a_waiting_job_that_cannot_be_stored_keeps_no_poll_out(history, fault):
    history.restart()
    waiting = running()._replace(state="queued", start_time=None, **fault)
    assert history.poll(30, waiting, ended(running("first"), 20)) == []
    assert history.runs("id", "state") == [("first", "completed")]

"""An import can be listed and taken back, and takes nothing else with it."""

import random
import subprocess
import time

import pytest

from jobmond.analysis.cluster import Capacity
from jobmond.history import coverage, file, importing, journal, rows, store, undoing
from jobmond.model import Run, Verdict
from tests.history.test_import import HEADING, sacct
from tests.history.test_migrations import old, release  # noqa: F401
from tests.running import Past
from tests.support import JOBMOND, environment, eventually, jobmond

DAY, BEGIN = 86400, 1_700_000_000


def local(jobs, day="2023-11-14"):
    """Of several lengths, so that some overlap their shifted copies and some do not."""
    row = "{0}|u|a|q|COMPLETED|{1}T01:00:00|{1}T02:00:00|{1}T{2:02}:10:00|{3:02}:10:00|4|n1\n"
    return HEADING + "".join(row.format(job, day, 2 + job % 9, job % 9) for job in range(jobs))


def contents(history):
    runs = history.execute(f"SELECT {rows.columns(history)} FROM runs").fetchall()
    accounted = history.execute("SELECT * FROM accounted ORDER BY is_collected, since").fetchall()
    return sorted(runs, key=repr), accounted


def load(history, runs):
    importing.load(history, "q", runs, importing.Tally(), pytest.fail)


def test_list_and_undo(past, tmp_path):
    past.load(sacct(2))
    before = past.json("report"), past.runs()
    for name, start in (("a", BEGIN), ("b", BEGIN + 3 * DAY)):
        (tmp_path / name).write_text(sacct(5, start))
    said = past.run("import", tmp_path / "a", tmp_path / "b").stdout
    assert f"jobmond import --undo 2 --history {past.path} takes it back" in said
    first, second = past.json("import", "--list")["imports"]
    assert (first["files"], first["state"]) == (["-"], "done")
    assert (second["number"], second["runs"], second["new"]) == (2, 10, 8)
    line = past.run("import", "--list").stdout.splitlines()[2]
    assert line.split()[3:8] == ["done", "10", "8", "2023-11-14", "2023-11-17"]
    assert line.endswith(f"{tmp_path / 'a'} and 1 more")
    assert "8 runs removed, and 2 kept" in past.run("import", "--undo", 2).stdout
    assert (past.json("report"), past.runs()) == before
    assert "already undone" in past.run("import", "--undo", 2, status=2).stderr
    assert past.json("import", "--undo", 1)["removed"] == 2
    period = "--since", "2023-11-14", "--until", "2023-11-19"
    assert past.json("report", *period)["cluster"]["unknown_hours"] == 5 * 24
    assert past.json("import", "-", stdin=sacct(1))["import"] == 3


def test_a_mistake_changes_nothing(old):  # noqa: F811
    stored = old.path.read_bytes()
    assert "No import is listed" in old.run("import", "--list").stdout
    assert "has no import 1" in old.run("import", "--undo", 1, status=2).stderr
    assert "take no files" in old.run("import", "--undo", 1, "a-file", status=2).stderr
    assert old.path.read_bytes() == stored


def accounts(chance, is_watched):
    """Of a few jobs: partial, at odds with each other, shifted, and requeued."""
    for job in chance.sample(range(6), 3):
        is_rerun = job < 2 and chance.random() < 0.5
        shift = 0 if is_watched or job < 2 else chance.choice([0, 3600])
        start = BEGIN + job * DAY + 40_000 * is_rerun + shift
        outcome = chance.choice([None, "failed"]) if is_watched else "completed"
        yield Run(
            str(job),
            outcome or "unknown",
            outcome,
            submit_time=BEGIN + shift,
            start_time=start,
            end_time=start + (100, 30_000)[job % 2],
            cores=2 if is_watched else chance.choice([None, 4, 8]),
            name=chance.choice([None, "é"]),
            verdicts=(Verdict("idle", "why"),) if is_watched else None,
            is_watched=is_watched,
        )


@pytest.mark.parametrize("seed", range(40))
def test_it_is_as_if_the_import_had_never_been(seed):
    chance = random.Random(seed)
    kinds = [chance.choice(["poll", "import", "import"]) for _ in range(6)]
    events = [(kind, list(accounts(chance, kind == "poll"))) for kind in kinds]
    events.insert(chance.randrange(6), chance.choice(events))  # the same file again

    def replay(history, left_out=()):
        number = 0
        for kind, runs in events:
            if kind == "poll":
                store.add_runs(history, "q", runs)
            elif (number := number + 1) not in left_out:
                load(history, runs)
        return number

    with file.in_memory() as history:
        count = replay(history)
        order = chance.sample(range(1, count + 1), count)
        for done, number in enumerate(order, 1):
            undoing.undo(history, number)
            with file.in_memory() as model:
                replay(model, order[:done])
                assert contents(history) == contents(model)
        assert not history.execute("SELECT origins FROM runs WHERE origins NOT NULL").fetchall()


@pytest.mark.parametrize("has_polled, state", [(False, "running"), (True, "unknown")])
def test_a_run_that_only_the_import_had_ended_does_not_go_on_for_ever(has_polled, state):
    seen = Run("1", "running", start_time=BEGIN, end_time=BEGIN + 50, is_watched=True)
    with file.in_memory() as history:
        store.add_runs(history, "q", [seen])
        load(history, [Run("1", "completed", "completed", start_time=BEGIN, end_time=BEGIN + 99)])
        poll = time.time() + 5 if has_polled else BEGIN + 50
        coverage.add_poll(history, "q", poll, Capacity(0, 0, 0, 0, 0), 60)
        undoing.undo(history, 1)
        assert history.execute("SELECT state, end_time FROM runs").fetchall() == [
            (state, BEGIN + 50)
        ]


def test_a_nightly_import_of_the_same_file_does_not_swell_its_runs():
    with file.in_memory() as history:
        for _ in range(30):
            load(history, [Run("1", "completed", start_time=BEGIN, end_time=BEGIN + 9)])
        assert history.execute("SELECT origins FROM runs").fetchall() == [("[[1,30,{}]]",)]


def test_stored_accounts_keep_their_meaning():
    """They name a field by its place, so a new field of Run has to come last."""
    assert Run._fields.index("cores") == 13 and Run._fields.index("reason") == 38


def test_what_retention_has_removed_is_not_known_again_after_an_undo():
    runs = [Run(str(day), "completed", end_time=BEGIN + day * DAY) for day in range(3)]
    with file.in_memory() as history:
        load(history, runs)
        history.execute("DELETE FROM runs")
        history.execute("DELETE FROM accounted")
        load(history, runs)
        undoing.undo(history, 2)
        assert contents(history) == ([], [])


def test_time_that_was_known_before_stays_known():
    with file.in_memory() as history:
        coverage.add_accounted(history, "q", BEGIN, BEGIN + DAY, is_collected=False)
        before = contents(history)
        load(history, [Run("1", "completed", end_time=BEGIN + day * DAY) for day in (-1, 2)])
        undoing.undo(history, 1)
        assert contents(history) == before


def test_an_interrupted_undo_is_finished_by_the_next(monkeypatch):
    def withdraw_once(*arguments):
        monkeypatch.setattr(store, "withdraw", lambda *_: 1 / 0)
        return withdraw(*arguments)

    withdraw = store.withdraw
    monkeypatch.setattr(store, "BATCH", 4)
    with file.in_memory() as history:
        load(history, [Run(str(job), "completed", end_time=BEGIN) for job in range(10)])
        monkeypatch.setattr(store, "withdraw", withdraw_once)
        with pytest.raises(ZeroDivisionError):
            undoing.undo(history, 1)
        assert (journal.entries(history)[0].state, contents(history)[1]) == ("partly undone", [])
        monkeypatch.setattr(store, "withdraw", withdraw)
        assert (undoing.undo(history, 1).removed, contents(history)) == (6, ([], []))


@pytest.mark.parametrize("is_killed", [True, False])
def test_an_import_that_is_killed_or_still_going(past, is_killed):
    past.load(sacct(1, BEGIN - 9 * DAY))
    command = [*JOBMOND, "import", "-", "--history", past.path]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment(), text=True, **pipes) as process:
        process.stdin.write(sacct(store.BATCH + 2000))
        process.stdin.flush()
        [entry] = eventually(lambda: past.json("import", "--list")["imports"][1:])
        if is_killed:
            process.kill()
            process.wait()
        assert (entry["state"], entry["runs"]) == ("unfinished", store.BATCH)
        assert past.json("import", "--undo", 2)["removed"] == store.BATCH
        assert is_killed or "undone meanwhile" in process.communicate()[1]
    assert len(past.runs()) == 1


@pytest.mark.parametrize("zone, shift", [("EST5", "5 h earlier"), ("IST-5:30", "5.5 h later")])
def test_the_wrong_time_zone_is_noticed_and_mended(past, tmp_path, zone, shift):
    past.load(local(30), TZ=zone)
    said = past.run("import", "-", stdin=local(30)).stderr
    assert f"30 of its runs look like those of import 1, but {shift}" in said
    assert "jobmond import --undo 1 or --undo 2" in said
    past.run("import", "--undo", 1)
    mended = past.runs(), past.json("report")
    past.path = tmp_path / "right.sqlite"
    past.load(local(30))
    assert (past.runs(), past.json("report")) == mended


def test_a_file_that_is_shifted_against_the_daemons_runs(past):
    with file.writing(str(past.path)) as history, file.transaction(history):
        seen = Run("1", "unknown", submit_time=BEGIN, start_time=BEGIN, end_time=BEGIN + 90)
        store.add_runs(history, "slurm", [seen._replace(is_watched=True)])
    said = past.run("import", "-", stdin=sacct(1, BEGIN + 3600)).stderr
    assert "like those of the history, but 1 h later" in said and "--undo 1 takes this" in said


def test_neither_the_same_file_nor_an_hourly_job_looks_shifted(past):
    def hourly(first):
        rows = (sacct(1, BEGIN + hour * 3600)[len(HEADING) :] for hour in range(first, first + 24))
        return HEADING + "".join(rows)

    for text in (hourly(0), hourly(24), local(30, "2023-10-01"), local(30, "2023-10-01")):
        [warning] = past.json("import", "-", stdin=text)["problems"]
        assert "HISTORY_DAYS" in warning


def test_real_polls_after_an_import_keep_their_runs(past, site, torque, tmp_path):
    polled = Past(tmp_path / "polled.sqlite")
    jobmond("--once", "-c", site(HISTORY_FILE=polled.path))
    job = next(run for run in polled.runs() if run["state"] == "running")
    record = f"user={job['owner']} start={job['start_time']} end={job['start_time'] + 9}"
    past.load("".join(f"01/01/2026 00:00:00;E;{key};{record}\n" for key in (job["id"], 99999)))
    jobmond("--once", "-c", site(HISTORY_FILE=past.path))
    undone = past.json("import", "--undo", 1)
    assert (undone["removed"], undone["kept"]) == (1, 1)
    assert {run["id"] for run in past.runs()} == {run["id"] for run in polled.runs()}

"""A long file is read by a second process, while the first stores its runs and sums their days."""

import contextlib
import gzip
import re
import signal
import subprocess
from unittest import mock

import psutil
import pytest

from jobmond.history import file, summed
from jobmond.history.reading_ahead import FIRST_RUNS, PARCEL_RUNS
from tests.sge.test_accounting import line as sge_line
from tests.support import JOBMOND, as_process, environment, eventually, is_gone

HEADING = "JobID|User|State|Submit|Start|End|NCPUS\n"
BEGIN = 1_700_000_000
WRITTEN = 2 * FIRST_RUNS + PARCEL_RUNS  # to an import that then waits


def row(number, seconds=100):
    """Six hundred of them end on each day."""
    end = BEGIN + 144 * number
    return f"{number}|user{number % 97}|COMPLETED|{BEGIN}|{end - seconds}|{end}|{number % 5 + 1}\n"


def rows(first, last):
    return "".join(map(row, range(first, last + 1)))


def imported(past, path):
    return as_process("import", path, "--history", past.path)


@pytest.mark.parametrize("runs", [FIRST_RUNS, FIRST_RUNS + 1, FIRST_RUNS + PARCEL_RUNS])
def test_no_run_is_lost_between_the_processes(past, tmp_path, runs):
    (tmp_path / "long").write_text(HEADING + rows(1, runs))
    done = imported(past, tmp_path / "long")
    assert done.returncode == 0 and f"{runs:,} runs, {runs:,} of them new" in done.stdout


def test_bad_lines_count_whichever_process_meets_them(past, tmp_path):
    backwards = row(0, seconds=-9000)
    text = HEADING + "junk\n" + rows(1, 6000) + backwards + rows(6001, 26_000) + "junk\n" * 2
    (tmp_path / "long.gz").write_bytes(gzip.compress(text.encode()))
    done = imported(past, tmp_path / "long.gz")
    assert "26,000 runs" in done.stdout
    assert "skipped 4 bad lines (line 2: " in done.stderr and "; line 26004: " in done.stderr


def test_what_a_backend_had_to_guess_is_told(past, tmp_path):
    lines = [*map(sge_line, range(1, 6000)), sge_line(6000, pe="threads:16", asked="-l gpu=1")]
    (tmp_path / "accounting").write_text("\n".join(lines))
    assert "so job 6000 has 16 GPUs" in imported(past, tmp_path / "accounting").stderr


def test_where_no_process_can_be_started_one_does_it_all(past, monkeypatch):
    monkeypatch.setattr("threading.active_count", lambda: 1)
    with mock.patch("os.fork", side_effect=BlockingIOError) as fork:
        assert past.load(HEADING + rows(1, FIRST_RUNS + 9))["new"] == FIRST_RUNS + 9
    assert fork.called


@contextlib.contextmanager
def waiting_for_more(past, *flags):
    """An import that has summed some days, and the process that waits for its input."""

    def has_sums():
        with contextlib.suppress(file.HistoryError), file.reading(str(past.path)) as history:
            return summed.parts(history)

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*JOBMOND, "import", "-", "--history", past.path, *flags]
    with subprocess.Popen(command, text=True, env=environment(), **pipes) as importing:
        importing.stdin.write(HEADING + rows(1, WRITTEN))
        importing.stdin.flush()
        eventually(has_sums)
        [reader] = psutil.Process(importing.pid).children()
        yield importing, reader


def test_a_late_run_counts_on_days_that_were_summed_before(past, tmp_path):
    late = row(WRITTEN + 1, seconds=144 * WRITTEN)
    with waiting_for_more(past) as (importing, _):
        importing.communicate(late)
    assert importing.returncode == 0
    (tmp_path / "long").write_text(HEADING + rows(1, WRITTEN) + late)
    unsummed = past.json("report", "--by=day,user", "--input", tmp_path / "long")
    assert past.json("report", "--by=day,user")["rows"] == unsummed["rows"]


def test_early_sums_cost_a_full_history_no_run(past, conf, monkeypatch):
    flags, more = ("-c", conf(HISTORY_MAX_MB=7, HISTORY_DAYS=9999)), rows(WRITTEN + 1, 2 * WRITTEN)
    with waiting_for_more(past, *flags) as (importing, _):
        _, errors = importing.communicate(more)
    past.path = past.path.with_name("by-one-process")
    monkeypatch.setattr("jobmond.history.reading_ahead.FIRST_RUNS", 0)
    alone = past.run("import", "-", *flags, stdin=HEADING + rows(1, WRITTEN) + more).stderr
    lost = [re.search(r"lost its ([0-9,]+) oldest runs", text)[1] for text in (errors, alone)]
    ours, theirs = (int(number.replace(",", "")) for number in lost)
    assert ours <= theirs + 200  # runs are removed at least 100 at a time


def test_the_readers_death_leaves_the_import_unfinished(past):
    with waiting_for_more(past) as (importing, reader):
        reader.kill()
        _, errors = importing.communicate()
    assert importing.returncode == 1
    assert "standard input: the process that read it has died" in errors
    [entry] = past.json("import", "--list")["imports"]
    assert (entry["state"], entry["runs"]) == ("unfinished", FIRST_RUNS + PARCEL_RUNS)


def test_the_reader_does_not_outlive_an_interrupted_import(past):
    with waiting_for_more(past) as (importing, reader):
        importing.send_signal(signal.SIGINT)
        assert importing.wait(30) == 130 and is_gone(reader.pid)
        assert "Traceback" not in importing.stderr.read()


def test_the_reader_of_a_killed_import_stops_before_its_input_does(past):
    with waiting_for_more(past) as (importing, reader):
        importing.kill()
        with pytest.raises(BrokenPipeError):
            importing.stdin.write(rows(WRITTEN + 1, 4 * PARCEL_RUNS))
        eventually(lambda: is_gone(reader.pid))

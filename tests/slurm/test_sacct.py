"""What sacct is asked, and its output as people save it."""

import csv
import io

import pytest

from jobmond.config.setting import Config
from jobmond.toolkit.runner import Runner
from jobmond_slurm import Slurm, client, sacct
from jobmond_slurm.sacct_collector import Sacct
from tests.support import FIXTURES, jobmond

WITH_OFFSET = (FIXTURES / "cases/sacct-time-with-offset.txt").read_text()
NINE_UTC = 1793696400


def read(text):
    """The runs, and why lines were skipped."""
    assert sacct.recognise(text)
    bad = []
    return list(sacct.runs(text.split("\n"), lambda _, cause: bad.append(str(cause)))), bad


def test_a_member_of_a_federation_asks_only_for_its_own_jobs(monkeypatch):
    calls = []

    def ask(runner, *argv):
        calls.append(argv)
        return b"7|1700000000" if "--allocations" in argv else b"JobID|Start|End|NCPUS"

    monkeypatch.setattr(client, "ask_if_offered", ask)
    monkeypatch.setattr(Sacct, "is_hidden", lambda _: False)
    collector = Sacct(Slurm("slurm", Config(), Runner([], 5, 1 << 20)))
    collector.fetch()
    collector.runs_of("8")
    assert {"--allocations", "--jobs=7", "--jobs=8"} <= {flag for argv in calls for flag in argv}
    assert all("--local" in argv for argv in calls)


@pytest.mark.parametrize(
    ("offset", "hours"), [("+0100", 1), ("+01:00", 1), (" -0530", -5.5), ("Z", 0), (" UTC", 0)]
)
def test_a_time_with_its_offset(offset, hours):
    [run], bad = read(WITH_OFFSET.replace("+0100", offset).replace("|a\n", "|a|b\n"))
    start = NINE_UTC + (1 - hours) * 3600
    assert (run.submit_time, run.start_time, run.end_time) == (start - 3600, start, start + 7200)
    assert (run.cores * run.run_seconds, run.name, bad) == (8 * 3600, "a|b", [])


def test_a_zones_name_is_not_guessed():
    runs, [cause] = read(WITH_OFFSET.replace("+0100", " IST"))
    assert runs == [] and "10:00:00 IST' is no time" in cause


def test_steps_do_not_overlap_because_summer_time_ends():
    times = [f"2026-10-25T02:{rest}" for rest in ("10:00+0200", "50:00+0200", "20:00+0100")]
    [run], _ = read(
        "JobID|Start|End|NCPUS|TRESUsageInTot\n"
        f"7|{times[0]}|{times[2]}|4|\n"
        f"7.0|{times[0]}|{times[1]}|4|mem=1G\n"
        f"7.1|{times[2]}|{times[2]}|4|mem=2G"
    )
    assert (run.end_time - run.start_time, run.peak_memory_bytes) == (4200, 2 << 30)


def test_user_and_system_time_stand_for_the_total_but_only_together():
    text = (FIXTURES / "cases/sacct-usercpu-systemcpu-only.txt").read_text()
    [run], _ = read(text)
    assert (run.cores, run.measured_seconds, run.cpu_seconds) == (4, 7200, 7200)  # 6 of 8 h idle
    [run], _ = read(text.replace("SystemCPU", "Other"))
    assert (run.measured_seconds, run.cpu_seconds) == (None, None)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def padded(rows, between):
    return "".join(between.join(cell.ljust(30) for cell in row) + "\n" for row in rows)


@pytest.mark.parametrize(
    "saved",
    [
        lambda rows: padded(rows, "|"),
        lambda rows: padded(rows, " | "),
        lambda rows: padded(rows[:1], "|") + "|".join(rows[1]) + "\n",
        lambda rows: as_csv(rows),
        lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
        lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL).replace('","', '", "'),
        lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL, delimiter="|"),
        lambda rows: as_csv([[*row, ""] for row in rows], quoting=csv.QUOTE_ALL, delimiter="\t"),
    ],
)
def test_a_table_that_is_padded_or_quoted(saved):
    text = WITH_OFFSET.replace("|a\n", '|a "b", c\n')
    [run], _ = read(text)
    assert (run.name, run.cores, run.memory_bytes) == ('a "b", c', 4, 16 << 30)
    table = saved([line.split("|") for line in text.splitlines()])
    assert read(table + table) == ([run, run], [])


def test_quotes_in_saccts_own_table_are_text():
    [run], _ = read(WITH_OFFSET.replace("|a\n", '|"a|b"\n'))
    assert run.name == '"a|b"'


@pytest.mark.parametrize("command", ["jobs", "report"])
def test_ids_that_all_look_like_steps_are_refused(command):
    done = jobmond(command, "--input", "-", stdin=WITH_OFFSET.replace("511|", "511.0|"))
    assert done.returncode == 1 and "did a spreadsheet add .0?" in done.stderr


def test_such_an_id_among_others_is_a_bad_line_but_a_step_without_its_job_is_not():
    heading, row = WITH_OFFSET.splitlines()
    step = row.replace("511|ann|", "9.0||")
    runs, [cause] = read("\n".join([heading, step, "7_" + row, row.replace("511|", "511.0|")]))
    assert [run.id for run in runs] == ["7_511"] and "'511.0' has a step's id" in cause

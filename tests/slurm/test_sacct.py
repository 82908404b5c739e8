"""What sacct is asked, and its output as people save it."""

import pytest

from jobmond.config.setting import Config
from jobmond.toolkit.runner import Runner
from jobmond_slurm import Slurm, client, sacct
from jobmond_slurm.sacct_collector import Sacct
from tests.support import FIXTURES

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

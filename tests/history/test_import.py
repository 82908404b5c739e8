import csv
import gzip
import os
import sqlite3
import sys

import pytest

from jobmond.history import file, store
from jobmond.model import Run
from tests.support import FIXTURES, jobmond, public_sample

HEADING = "JobID|User|Account|Partition|State|Submit|Start|End|Elapsed|NCPUS|NodeList\n"


def sacct(jobs, start=1_700_000_000):
    row = "|user1|a|batch|COMPLETED|{0}|{0}|{1}|00:01:40|4|n1.site\n".format(
        int(start), int(start) + 100
    )
    return HEADING + "".join(f"{number}{row}" for number in range(1, jobs + 1))


def test_the_public_samples_twice(past):
    table = public_sample("accounting/EXPECTED.tsv").read_text().splitlines()[1:]
    for row in csv.DictReader(table, delimiter="\t"):
        if "gridengine" in row["file"]:
            continue
        path = public_sample(f"accounting/{row['file']}")
        past.path = past.path.with_name(row["file"])
        first, second = past.json("import", path, path)["files"]
        for key in ("runs", "never_started", "unfinished"):
            assert first[key] == second[key] == int(row[key])
        assert (first["new"], second["new"]) == (first["runs"] + first["never_started"], 0)
        for total in (past.json("report")["total"], past.json("report", "--input", path)["total"]):
            found = total["jobs"], total["runs"], round(total["core_hours"] * 3600)
            assert found == (int(row["jobs"]), int(row["runs"]), int(row["core_seconds"]))


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode(),
        lambda text: f"$ sacct -P\n\n{text}".replace("\n", "\n\n").rstrip().encode(),
    ],
)
def test_a_file_as_people_save_it(past, tmp_path, saved):
    (tmp_path / "jobs.log").write_bytes(saved(sacct(3000)))
    [result] = past.json("import", tmp_path / "jobs.log")["files"]
    assert (result["runs"], result["skipped"]) == (3000, 0)
    assert past.load(sacct(3000))["new"] == 0


def test_a_bad_line_is_counted_and_a_bad_file_costs_that_file(past, tmp_path):
    backwards = "9|u|a|q|COMPLETED|1700000000|1700000000|1600000000|00:00:01|1|n1\n"
    (tmp_path / "good").write_text(sacct(2) + "junk\x1b\n" + backwards)
    (tmp_path / "cut.gz").write_bytes(gzip.compress(sacct(30_000).encode())[:-2000])
    (tmp_path / "long").write_text(HEADING + "x" * 5_000_000)
    (tmp_path / "page").write_text("<html>Not found</html>")
    names = ("missing", "page", "long", "good")
    done = past.run("import", *(tmp_path / name for name in names), status=1)
    for words in ("No such file", "is a web page", "a line of over", "skipped 2 bad lines"):
        assert words in done.stderr
    assert "good: 2 runs" in done.stdout and len(past.runs()) == 2
    assert "cannot be read to its end" in past.run("import", tmp_path / "cut.gz", status=1).stderr
    assert 25_000 < past.json("report")["total"]["jobs"] < 30_000


def test_a_refused_file_makes_no_history(past):
    past.run("import", FIXTURES / "torque/6.1.3/busy.qstat-x-t.xml", status=1)
    past.run("import", "--demo", status=2)
    assert not past.path.exists()
    assert "there is no history" in past.run("report", status=1).stderr


def test_old_runs_are_loaded_with_a_warning(past):
    assert "HISTORY_DAYS" in past.run("import", "-", stdin=sacct(1)).stderr


def test_the_sites_queues_and_host_names_apply(past, conf):
    past.json("import", "-", "-c", conf(QUEUE="other"), stdin=sacct(1))
    assert past.runs() == []
    past.json("import", "-", "-c", conf(BATCH_HOST_TRANSLATE=r"/n(\d).*/node\1/"), stdin=sacct(1))
    assert past.runs()[0]["hosts"] == ["node1"]


def test_the_hour_that_comes_twice_counts_once(past):
    if not os.path.exists("/usr/share/zoneinfo/Europe/Berlin"):
        pytest.skip("there are no time zones")
    past.load(sacct(1, 1698543000), TZ="Europe/Berlin")  # the second 02:30 of that night
    local = "1|user1|a|batch|COMPLETED|{0}:30:00|{0}:30:00|{0}:31:40|00:01:40|4|n1"
    assert past.load(HEADING + local.format("2023-10-29T02"), TZ="Europe/Berlin")["new"] == 0


def test_pbs_accounting_over_watched_jobs(past, site, torque):
    jobmond("--once", "-c", site(HISTORY_FILE=past.path))
    watched = past.runs()
    job = next(run for run in watched if run["state"] == "running")
    start = job["start_time"] + 1  # the log and qstat may differ by a second
    record = f"user={job['owner']} start={start} end={start + 600} Exit_status=0 exec_host=n1/0"
    assert past.load(f"01/01/2026 00:00:00;E;{job['id']}.head;{record}")["new"] == 0
    jobmond("--once", "-c", site(HISTORY_FILE=past.path))
    [merged] = [run for run in past.runs() if run["id"] == job["id"]]
    assert (merged["outcome"], merged["name"]) == ("completed", job["name"])
    assert len(past.runs()) == len(watched)


def test_an_accounting_file_that_is_named_as_the_history_is_left_alone(past):
    saved = FIXTURES / "slurm/24.11/jobcomp.txt"
    past.path.write_bytes(saved.read_bytes())
    assert "is an accounting file" in past.run("import", saved, status=2).stderr
    assert past.path.read_bytes() == saved.read_bytes()


@pytest.mark.skipif(sys.version_info < (3, 11), reason="needs Connection.setlimit")
def test_thousands_of_runs_within_an_old_sqlites_999_variables():
    runs = [Run(str(job), "completed", start_time=100, end_time=200) for job in range(2500)]
    with file.in_memory() as history:
        history.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        assert [store.add_runs(history, "q", runs) for _ in range(2)] == [(2500, []), (0, [])]


def test_a_damaged_history_does_not_cost_a_pipe_its_first_runs(past):
    past.path.write_bytes(b"no database" * 1000)
    done = past.run("import", "-", stdin=sacct(3000), status=1)
    assert "a new history has begun; run the import again" in done.stderr
    assert past.load(sacct(3000))["new"] == 3000


def test_ids_that_a_spreadsheet_has_made_fractions_of(past):
    text = sacct(2).replace("|user1", ".0|user1")
    assert "each of its ids has a dot" in past.run("import", "-", stdin=text, status=1).stderr

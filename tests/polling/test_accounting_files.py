"""Each scheduler's accounting, as runs."""

import csv
import gzip
import random
import time

import pytest

from jobmond.errors import ReadError
from jobmond.toolkit import hostlist
from tests.standins import backend
from tests.support import FIXTURES, dry_run, jobmond, public_sample

PLAIN = "JobID|User|JobName|State|Start|End|AllocCPUS\n"
ROW = "{}|user1|{}|COMPLETED|1700000000|1700000100|4\n"
WITH_STEPS = "JobID|State|Start|End|NCPUS|NNodes|NTasks|TotalCPU|MaxRSS|TRESUsageInTot\n"


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def read(text):
    """The runs, and the numbers of the bad lines."""
    [reader] = [
        reader for reader in map(backend, ("slurm", "torque")) if reader.is_accounting(text)
    ]
    bad = []
    return list(reader.read_accounting(text.split("\n"), lambda line, _: bad.append(line))), bad


def test_the_public_samples():
    table = public_sample("accounting/EXPECTED.tsv").read_text().splitlines()[1:]
    rows = [row for row in csv.DictReader(table, delimiter="\t") if "gridengine" not in row["file"]]
    assert len(rows) == 5
    for row in rows:
        runs, bad = read(public_sample(f"accounting/{row['file']}").read_text())
        ran = [run for run in runs if run.start_time and run.end_time]
        found = {
            "jobs": len({run.id for run in ran}),
            "runs": len(ran),
            "never_started": sum(bool(run.end_time and not run.start_time) for run in runs),
            "unfinished": sum(not run.end_time for run in runs),
            "core_seconds": sum(run.cores * run.run_seconds for run in ran),
            "core_seconds_by_span": sum(run.cores * (run.end_time - run.start_time) for run in ran),
        }
        assert (found, bad) == ({key: int(row[key]) for key in found}, []), row["file"]


@pytest.mark.parametrize("release", ["24.11", "26.05"])
def test_real_sacct(release):
    jobs = dry_run("--input", FIXTURES / f"slurm/{release}/sacct-P-wide.txt")["job"]
    assert {name: job["outcome"] for name, job in jobs.items()} == {
        "15": "failed",
        "16": "completed",
        "23": "cancelled",
        "51": "timeout" if release == "24.11" else None,  # there it was still running
        "52": "failed",
        "54": "failed",
        "55": "completed",
        "59_[1-9]": "cancelled",
    }
    assert (jobs["15"]["exit_code"], jobs["52"]["signal"], jobs["55"]["gpus"]) == (3, 9, 1)
    assert (jobs["51"]["time_limit_seconds"], jobs["51"]["account"]) == (60, "physics")
    assert (jobs["59_[1-9]"]["count"], jobs["59_[1-9]"]["start_time"]) == (9, None)


def test_columns_that_do_not_suffice_are_named():
    done = jobmond("jobs", "--input", FIXTURES / "slurm/24.11/sacct-P.txt")
    assert done.returncode == 1 and "needs two of Start, End and Elapsed" in done.stderr
    with pytest.raises(ReadError, match="one of AllocCPUS"):
        read("JobID|Start|End\n")


@pytest.mark.parametrize(
    "text",
    [
        "JobID|Start|End|NCPUS\n7|2023-11-14T22:13:20|2023-11-14T22:15:00|4",
        "$ sacct -p\n\njobidraw|start|elapsed|alloctres|\n7|1700000000|00:01:40|cpu=4|",
        "End,ElapsedRaw,CPUTimeRAW,JobID\n1700000100,100,400,7",
    ],
)
def test_any_columns_that_suffice(text):
    [run], bad = read(text)
    assert (run.id, run.start_time, run.end_time, run.cores) == ("7", 1700000000, 1700000100, 4)
    assert (run.state, run.outcome, run.cpu_seconds, bad) == ("unknown", None, None, [])


def test_a_name_may_hold_the_delimiter_or_a_newline():
    names = ["a|b||c", "two\n\nlines", "plain"]
    runs, bad = read(PLAIN + "".join(ROW.format(*numbered) for numbered in enumerate(names, 1)))
    assert ([run.name for run in runs], bad) == (names, [])


def test_a_bad_line_costs_that_line():
    lines = [
        ROW.format(1, "a"),
        "2|user1|cut off\n",
        ROW.format(3, "a"),
        "junk\n",
        ROW.format("x", "a"),
        ROW.format(6, "a").replace("1700000100", "yesterday"),
        PLAIN,
        ROW.format(7, "a"),
    ]
    runs, bad = read(PLAIN + "".join(lines))
    assert ([run.id for run in runs], sorted(bad)) == (["1", "3", "7"], [3, 5, 6, 7])


@pytest.mark.parametrize(
    "nodes, total_cpu, steps, expected",
    [
        (1, "00:00:00", [], (None, None, None)),  # sacct -X
        (1, "01:40.500", [("batch", 0, 100, 1, "2M", "")], (100.5, 100, 2 << 20)),
        (1, "00:00.003", [("batch", 0, 100, 1, "", "cpu=00:06:00,mem=5M")], (360, 100, 5 << 20)),
        (1, "00:10", [("batch", 0, 100, 1, "2M", ""), ("0", 0, 9, 4, "1G", "")], (10, 100, None)),
        (1, "00:10", [("0", 0, 50, 1, "1G", ""), ("1", 50, 90, 1, "2G", "")], (10, 100, 2 << 30)),
        (1, "00:10", [("0", 0, 60, 1, "1G", ""), ("1", 50, 90, 1, "2G", "")], (10, 100, 3 << 30)),
        (2, "03:00", [("batch", 0, 100, 1, "", "")], (180, None, None)),  # the rest, through ssh?
        (2, "03:00", [("batch", 0, 100, 1, "", ""), ("0", 0, 9, 4, "", "")], (180, 100, None)),
    ],
)
def test_use_comes_from_the_steps(nodes, total_cpu, steps, expected):
    text = f"{WITH_STEPS}7|TIMEOUT|1700000000|1700000100|4|{nodes}||{total_cpu}||\n"
    for step, start, end, tasks, largest, usage in steps:
        times = f"{1700000000 + start}|{1700000000 + end}"
        text += f"7.{step}|COMPLETED|{times}|4|1|{tasks}||{largest}|{usage}\n"
    [run], _ = read(text)
    assert (run.cpu_seconds, run.measured_seconds, run.peak_memory_bytes) == expected


@pytest.mark.parametrize(
    "asked, mib", [("100Mc", 400), ("100Mn", 200), ("1G", 1024), ("16?", None), ("0n", None)]
)
def test_old_memory_requests(asked, mib):
    [run], _ = read(f"JobID|Start|End|NCPUS|NNodes|ReqMem\n7|1700000000|1700000100|4|2|{asked}")
    assert run.memory_bytes == (mib and mib << 20)


def test_real_jobcomp():
    runs, bad = read((FIXTURES / "slurm/24.11/jobcomp.txt").read_text())
    assert [run.outcome for run in runs if run.id == "6"] == ["requeued", "completed"]
    by_id = {run.id: run for run in runs}
    assert (by_id["4_1"].node_side_id, by_id["3"].exit_code, bad) == ("5", 3, [])
    assert (by_id["8"].name, by_id["8"].hosts, by_id["8"].cores) == ("pipe|d name", "g[1-2]", 2)
    assert (by_id["10"].start_time, by_id["10"].outcome) == (None, "cancelled")
    assert (by_id["11"].time_limit_seconds, by_id["11"].work_dir) == (60, "/tmp")


def test_old_and_odd_jobcomp():
    line = (
        "JobId=7 UserId=user1(1) GroupId=g(1) Name=a JobState=X\nb JobState=FAILED Partition=p "
        "TimeLimit=5 StartTime=2023-11-14T22:13:20 EndTime=2023-11-14T22:15:00 NodeList=n[1-2] "
        "NodeCnt=2 ProcCnt=4 WorkDir=/my work "
    ).replace("JobState=X", "x")
    with_gres = (
        "ReservationName= Gres=gpu:2 Account=a QOS=q WcKey= Cluster=c SubmitTime=unknown "
        "EligibleTime=unknown"
    )
    runs, bad = read(f"{line}\n{line}{with_gres}\n{line}ReservationName= Gr\njunk")
    assert [(run.name, run.work_dir, run.gpus) for run in runs] == [
        ("a x\nb", "/my work", None),
        ("a x\nb", "/my work", 4),
    ]
    assert bad == [5, 7]


def test_real_openpbs():
    text = gzip.decompress((FIXTURES / "openpbs/23.06/accounting.log.gz").read_bytes())
    runs, bad = read(text.decode(errors="replace"))
    assert {run.id: run.outcome for run in runs if run.end_time} == {
        "4[1]": "completed",
        "4[2]": "failed",
        "10": "completed",
        "11": "failed",
        "12": "timeout",
        "13": "cancelled",
        "28[1]": "completed",
        "28[2]": "failed",
    }
    assert bad == []


def test_torques_rerun_and_a_name_that_imitates_keys():
    facts = "user=user1 jobname=a user=root end=5 queue=q qtime=900 exec_host=n1/0-3"
    runs, bad = read(
        f"01/02/2020 10:00:00;S;7.head;{facts.replace(' end=5', '')} start=1000\n"
        "01/02/2020 10:01:00;R;7.head;\n"
        f"01/02/2020 10:09:00;E;7.head;{facts} start=1100 end=1540 Exit_status=-11\n"
        "01/02/2020 10:09:00;E;8.head;user=user1 jobname=cut"
    )
    assert [(run.owner, run.start_time, run.end_time, run.outcome) for run in runs] == [
        ("user1", 1000, 1060, "requeued"),
        ("user1", 1100, 1540, "timeout"),
    ]
    assert (runs[0].cores, bad) == (4, [4])


@pytest.mark.parametrize("quote", "\"'")
def test_a_resource_that_imitates_keys(quote):
    [run], _ = read(
        "01/02/2020 10:09:00;E;7.head;user=user1 queue=q start=1100 exec_host=n1/0*4 "
        f"Resource_List.software={quote}a queue=free start=1539 b{quote} end=1540 run_count=1"
    )
    assert (run.queue, run.start_time, run.run_seconds, run.cores) == ("q", 1100, 440, 4)


def test_folded_hosts_expand_to_the_same():
    chance = random.Random(1)
    for _ in range(300):
        names = (
            f"{chance.choice(['n', 'r1n', ''])}{chance.randrange(7, 12):0{chance.randint(1, 3)}}"
            + chance.choice(["", "", "", "b"])
            for _ in range(chance.randint(1, 12))
        )
        hosts = tuple(dict.fromkeys(names))
        assert hostlist.expand(hostlist.fold(hosts)) == hosts

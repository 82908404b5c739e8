"""lsb.acct: made-up records in the layout of real ones, the live file, and the history."""

import random
import time

import pytest

from jobmond.backend import Answer
from jobmond.errors import NotOffered, ReadError
from jobmond.toolkit.runs import to_job
from jobmond_lsf.accounting import MAX_RECORD
from jobmond_lsf.collector import AccountingCollector
from tests.history.polled import Site, T
from tests.lsf.test_listings import printed
from tests.running import Past
from tests.standins import backend
from tests.support import FIXTURES, as_json

GIB = 1 << 30


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


def listed(*items):
    return " ".join([str(len(items)), *map(quoted, items)])


def record(number=7, start=T + 100, end=T + 3700, **changes):
    """As LSF 10.1 writes it. `wait` is the exit status, and `cause` the number of a TERM_."""
    fields = {
        "submit": T + 10, "slots": 2, "hosts": ("n1", "n1") if start else (), "held": (),
        "status": 64, "name": "sim", "command": "./sim", "cpu": "5000.500000 399.500000",
        "wait": 0, "index": 0, "peak": 1 << 20, "cause": 0, "ran": end - start if start else 0,
        "effective": "select[type == local] order[r15s:pg] rusage[mem=4096.00] ", "ranges": "0",
    } | changes  # fmt: skip
    return (
        '"JOB_FINISH" "10.108" {end} {number} 1000 33554434 {slots} {submit} 0 0 {start} "user1" '
        '"normal" "rusage[mem=2]" "" "setup hush" "login1" "work" "" "%J.out" "" "1.7" 1 "n1" '
        '{on} {status} 60.0 {job_name} {script} {cpu} 3748 0 -1 0 0 436 4 0 9 0 -1 0 0 0 19 2 -1 '
        '"" "bio" {wait} {slots} "" "" {index} {peak} 0 "" "" "" "" 0 "" {cause} "" -1 "/user1" '
        '"" "" "" -1 "" "" 5136 "" {start} "" "" 2 1032 "0" 1033 "0" 1 n1 900 0 5000 399 0 7200 64 '
        '1024 "{effective}" "" -1 "" -1 0 "" 0 0 "" {ran} "/home/user1" 1 "55" 1 "" 0.000000 0.00 '
        '0.00 0.00 0.00 {allocated} -1 {ranges} 0 0 0 1 "schedulingOverhead" "0.00"\n'
    ).format(
        number=number, start=start, end=end, on=listed(*fields["hosts"]),
        allocated=listed(*fields["held"] or fields["hosts"]), job_name=quoted(fields["name"]),
        script=quoted(fields["command"]), **fields,
    )  # fmt: skip


def read(text, **settings):
    """The runs, and the numbers of the bad lines."""
    bad, reader = [], backend("lsf", **settings)
    return list(reader.read_accounting(text.split("\n"), lambda line, _: bad.append(line))), bad


def run_of(settings=(), **fields):
    [run], bad = read(record(**fields), **dict(settings))
    assert not bad
    return run


def test_a_run():
    run = run_of({"LSF_UNIT_FOR_LIMITS": "MB"}, ran=3000)
    assert (run.id, run.name, run.owner, run.account, run.queue) == (
        "7", "sim", "user1", "bio", "normal",
    )  # fmt: skip
    assert (run.submit_time, run.start_time, run.end_time) == (T + 10, T + 100, T + 3700)
    assert (run.run_seconds, run.measured_seconds, run.time_limit_seconds) == (3000, 3000, 7200)
    assert (run.cores, run.nodes, run.hosts, run.gpus, run.cpu_seconds) == (2, 1, "n1", 0, 5400)
    assert (run.memory_bytes, run.peak_memory_bytes) == (4 * GIB, GIB)


def test_the_sites_unit_is_that_of_the_request_and_not_of_the_peak():
    runs = run_of(), run_of({"LSF_UNIT_FOR_LIMITS": "KB"})
    assert [(run.memory_bytes, run.peak_memory_bytes) for run in runs] == [
        (None, GIB), (4 << 20, GIB),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("fields", "size"),
    [
        ({"hosts": ("16*n1", "8*n2")}, (24, 2, 0)),
        ({"held": ("32*n1",)}, (32, 1, 0)),
        ({"slots": 8}, (8, 1, 0)),
        ({"hosts": ("n1", "n2"), "effective": "rusage[ngpus_physical=2.00]"}, (2, 2, 4)),
        ({"effective": "rusage[ngpus_excl_p=1.00]"}, (2, 1, None)),
    ],
)
def test_cores_nodes_and_gpus(fields, size):
    run = run_of(**fields)
    assert (run.cores, run.nodes, run.gpus) == size


def test_use_that_lsf_did_not_get_is_unknown():
    run = run_of(cpu="-1.000000 -1.000000", peak=-1)
    assert (run.cpu_seconds, run.measured_seconds, run.peak_memory_bytes) == (None, None, None)


@pytest.mark.parametrize(
    ("cause", "wait", "ending", "why"),
    [
        (0, 127 << 8, ("failed", 127, None), None),
        (0, 0x80 | 11, ("failed", None, 11), None),
        (5, 140 << 8, ("timeout", 140, None), "its limit of run time (TERM_RUNLIMIT)."),
        (16, 130 << 8, ("out_of_memory", 130, None), "its limit of memory (TERM_MEMLIMIT)."),
        (14, 2, ("cancelled", None, 2), "Its owner killed it (TERM_OWNER)."),
        (11, 130 << 8, ("requeued", 130, None), "requeued it (TERM_REQUEUE_ADMIN)."),
        (1, 130 << 8, ("preempted", None, None), "room for another job (TERM_PREEMPT)."),
        (31, 2, ("preempted", None, None), "its host back (TERM_REQUEUE_RC)."),
        (19, 143 << 8, ("node_failure", None, None), "as after a crash (TERM_ZOMBIE)."),
        (99, 1 << 8, ("failed", 1, None), None),
    ],
)
def test_how_a_run_ended(cause, wait, ending, why):
    run = run_of(status=32, cause=cause, wait=wait)
    assert (run.outcome, run.exit_code, run.signal) == ending
    said = backend("lsf").why_it_ended(to_job(run))
    assert said.endswith(why) if why else said is None


def test_a_job_that_never_ran():
    run = run_of(start=0, status=32, cause=14)
    assert (run.outcome, run.cores, run.end_time) == ("cancelled", 2, T + 3700)
    assert {run.start_time, run.run_seconds, run.cpu_seconds, run.exit_code, run.hosts} == {None}
    assert read(record(start=0, status=32, cause=4)) == ([], [])


def test_an_arrays_elements():
    assert (run_of(index=3).id, run_of(name="sim[3]").id) == ("7[3]", "7")
    killed = {"start": 0, "status": 32, "cause": 14, "index": -1}
    runs, _ = read(record(ranges="2 4 5 1 10 14 2", **killed))
    assert [run.id for run in runs] == ["7[4]", "7[5]", "7[10]", "7[12]", "7[14]"]
    for ranges in ("0", "1 1 9 0", "1 9 1 1", "1 1 2000000000 1"):
        assert read(record(ranges=ranges, **killed)) == ([], [1])


@pytest.mark.parametrize("text", ['say "a" ""', 'a"\n\n# b\n', "a\n" + record(9), "\n"])
def test_users_text_stays_text(text):
    runs, bad = read(record(1, name=text, command=text) + record(2))
    assert ([(run.id, run.name) for run in runs], bad) == ([("1", text), ("2", "sim")], [])


def test_a_bad_record_costs_that_record():
    other = '"JOB_RESIZE" "10.1" 1800000000 7 "a\nb"\n'
    parts = [
        record(1), record(2).partition("sim")[0] + "\n", record(3), 'a "b\n', other,
        record(4, status=4), record(5, hosts=("*",)), "\n# a remark\n",
        record(6, command="a\n" + "b" * MAX_RECORD), record(7),
    ]  # fmt: skip
    runs, bad = read("".join(parts))
    assert ([run.id for run in runs], bad) == (["1", "3", "7"], [2, 4, 7, 8, 11])


def test_a_record_that_is_cut_anywhere_has_no_wrong_figure():
    whole, text = run_of(), record()
    found = [run for length in range(len(text)) for run in read(text[:length])[0]]
    assert len(found) > 100
    assert set(found) == {
        whole,
        whole._replace(time_limit_seconds=None),
    }


def test_a_release_before_9_has_neither_limit_nor_run_time():
    [run], _ = read(record(ran=5).replace('"10.108"', '"7.06"'))
    assert (run.cores, run.run_seconds, run.time_limit_seconds) == (2, 3600, None)


def test_import_and_input(tmp_path):
    path, past = FIXTURES / "cases/accounting-lsf-requeue-and-array.txt", Past(tmp_path / "history")
    for _ in range(2):
        past.run("import", path)
    for jobs in (past.runs(), as_json("jobs", "--since", "2026-01-01", "--input", path)["jobs"]):
        assert sorted((job["id"], job["outcome"], job["run_seconds"]) for job in jobs) == [
            ("7", "completed", 3600), ("7", "requeued", 1800),
            *((f"9[{index}]", "cancelled", None) for index in (1, 2, 3)),
        ]  # fmt: skip


def polled(second, form, state, start=None, end=None):
    """Job 7, as bjobs lists it at that second."""
    times = {"SUBMIT_TIME": 10, "START_TIME": start, "FINISH_TIME": end}
    fields = {key: time.strftime(form, time.localtime(T + at)) for key, at in times.items() if at}
    if start:
        fields |= {"EXEC_HOST": "2*n1", "RUN_TIME": f"{(end or second) - start} second(s)"}
    text = printed({"JOBID": "7", "STAT": state, "USER": "user1", "EXEC_CWD": "/work", **fields})
    return backend("lsf").read([Answer("bjobs", text.encode())], T + second).jobs


FORMS = pytest.mark.parametrize("form", ["%b %d %H:%M", "%b %d %H:%M:%S %Y"])


@FORMS
def test_a_run_that_polls_saw_is_stored_once(tmp_path, form):
    chance = random.Random(1)
    for case in range(18):
        site, start = Site(tmp_path / str(case)), chance.randrange(11, 200)
        end = start + chance.choice([0, 1, 20, 70, 3600])
        seen, told = chance.randint(start, end), run_of(start=T + start, end=T + end)
        polls = [(10, "PEND"), (seen, "RUN", start), (end + 5, "DONE", start, end)]
        for second, *job in polls[: 1 + case % 3]:
            site.poll(second, *polled(second, form, *job))
        if case % 2:  # the poll after that may come before or after the collector
            site.add(told)
        for second in (end + 10, end + 20):
            site.poll(second)
        site.add(told)
        assert site.runs("submit_time", "start_time", "end_time", "outcome") == [
            (T + 10, T + start, T + end, "completed")
        ]


@FORMS
def test_a_job_that_polls_saw_killed_while_it_waited_is_stored_once(tmp_path, form):
    site = Site(tmp_path / "history")
    site.poll(100, *polled(100, form, "EXIT", end=95))
    site.add(run_of(start=0, end=T + 95, status=32, cause=14))
    assert site.runs("start_time", "outcome") == [(None, "cancelled")]


@FORMS
def test_a_requeued_job_that_polls_saw_has_two_runs(tmp_path, form):
    site = Site(tmp_path / "history")
    for second, *job in (55, "RUN", 50), (85, "PEND"), (115, "RUN", 110), (145, "DONE", 110, 130):
        site.poll(second, *polled(second, form, *job))
    site.add(run_of(start=T + 50, end=T + 70, status=32, cause=10))
    site.add(run_of(start=T + 110, end=T + 130))
    assert site.runs("start_time", "outcome", "restarts", "work_dir") == [
        (T + 50, "requeued", None, "/work"), (T + 110, "completed", 1, "/work"),
    ]  # fmt: skip


def collector(path):
    return AccountingCollector(backend("lsf", LSF_ACCOUNTING_FILE=path))


def collected(path, since, until):
    asked = collector(path)
    asked.since, asked.until = since, until
    return asked.read(asked.fetch(), None)


def test_a_period_is_found_across_the_archives(tmp_path):
    chance, path = random.Random(1), tmp_path / "lsb.acct"
    commands = ["a", "a\nb\n", "line\n" * 20_000]  # the last is longer than several blocks
    for age in range(12):
        numbers = range(1 + 300 * (11 - age), 301 + 300 * (11 - age))
        scripts = chance.choices(commands, [200, 50, 1], k=300)
        text = "".join(record(n, T, T + 10 * n, command=s) for n, s in zip(numbers, scripts))
        (tmp_path / f"lsb.acct.{age}".removesuffix(".0")).write_text(text)
    with path.open("a") as file:
        file.write(record(9999)[:200])  # LSF is writing it
    for first in [2, 290, 890, 3290, 3550, *chance.sample(range(2, 3550), 8)]:
        snapshot = collected(path, T + 10 * first, T + 10 * (first + 50))
        found = {int(run.id) for run in snapshot.runs}
        assert found >= set(range(first, first + 50)) and snapshot.problems == []
        assert len(found) < 1500 and 9999 not in found


def test_a_file_that_has_just_been_archived(tmp_path):
    path = tmp_path / "lsb.acct"
    with pytest.raises(NotOffered):
        collected(path, T, T + 900)
    (tmp_path / "lsb.acct.1").write_text(record(1, T, T + 100) + record(2, T, T + 300))
    for live in (None, ""):
        if live is not None:
            path.write_text(live)
        assert [run.id for run in collected(path, T + 200, T + 900).runs] == ["1", "2"]
    [warning] = collected(path, T, T + 900).problems
    assert "tell of no run that ended before" in warning


def test_too_much_for_one_period(tmp_path):
    for name in ("lsb.acct", "lsb.acct.1"):
        (tmp_path / name).write_text(record(command="a" * 600_000))
    asked = collector(tmp_path / "lsb.acct")
    asked.since, asked.until, asked.runner.max_bytes = T, T + 9000, 1 << 20
    with pytest.raises(ReadError, match="over 1 MiB"):
        asked.fetch()


def test_the_runs_of_one_job(tmp_path):
    (tmp_path / "lsb.acct.1").write_text(record(index=1, command="a\nb") + record(77))
    (tmp_path / "lsb.acct").write_text(record(index=2) + record(8, name=" 7 "))
    asked = collector(tmp_path / "lsb.acct")
    found = [sorted(run.id for run in asked.runs_of(job)) for job in ("7", "7[2]", "9", ".*")]
    assert found == [["7[1]", "7[2]"], ["7[2]"], [], []]


def test_a_recording_has_no_commands():
    answer = Answer("accounting", (record(command="login\nhush") + "cut hush\n").encode())
    saved = collector("").redact(answer).decode()
    assert "hush" not in saved and read(saved) == ([run_of()], [])

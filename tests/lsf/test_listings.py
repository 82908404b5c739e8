"""Made-up output, in the forms that IBM's manuals give."""

import json
from datetime import datetime

import pytest

from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond.model import Request
from jobmond_lsf import values
from tests.standins import backend, read
from tests.support import dry_run

NOW = datetime(2027, 1, 2, 12).timestamp()
MIB = 1 << 20


def printed(*records, command="bjobs"):
    document = {"COMMAND": command, "JOBS": len(records), "RECORDS": records}
    return json.dumps(document, indent=2, separators=(",", ":"))


def job_of(settings=(), **fields):
    text = printed({"JOBID": "7", "STAT": "RUN", **fields})
    [job] = backend("lsf", **dict(settings)).read([Answer("bjobs", text.encode())], NOW).jobs
    return job


def test_the_states():
    expected = {
        "queued": "PEND WAIT PROV",
        "held": "PSUSP",
        "running": "RUN",
        "suspended": "USUSP SSUSP",
        "completed": "DONE",
        "failed": "EXIT",
        "unknown": "UNKWN ZOMBI NEW",
    }
    for state, words in expected.items():
        assert {job_of(STAT=word).state for word in words.split()} == {state}


def test_an_arrays_elements():
    assert job_of(JOBINDEX="3").id == job_of(JOB_NAME="sweep[3]").id == "7[3]"
    assert job_of(JOBINDEX="0", JOB_NAME="sweep[3]").id == "7"


def test_hosts_repeat_and_their_forms_mix():
    job = job_of(EXEC_HOST="16*a:b:b:4*a")
    assert (job.hosts, job.nodes, job.cores) == (("a", "b"), 2, 22)
    assert job_of(EXEC_HOST="a", NALLOC_SLOT="32").cores == 32  # it has the host to itself
    broken = job_of(EXEC_HOST="a:*", NREQ_SLOT="2")
    assert (broken.hosts, broken.cores, broken.problem) == ((), 2, "'*' is no host")


@pytest.mark.parametrize(
    ("requirement", "settings", "mebibytes"),
    [
        ("rusage[mem=512.00]", {}, None),
        ("rusage[mem=512.00]", {"LSF_UNIT_FOR_LIMITS": "MB"}, 1024),
        ("rusage[mem=2]", {"LSF_UNIT_FOR_LIMITS": "G", "LSF_MEMORY_PER": "task"}, 12288),
        ("select[mem>9] rusage[swp=9:mem=1GB/job:duration=5]", {}, 1024),
        ("rusage[mem=(50 10)/task:duration=(10)]", {"LSF_UNIT_FOR_LIMITS": "MB"}, 300),
        ("rusage[tmp=1] rusage[gmem=9G, mem=3M]", {}, 6),
        ("rusage[mem=1G||mem=2G]", {}, None),
        ("2*{rusage[mem=1G]} + 4*{rusage[mem=2G]}", {}, None),
        ("select[type == local]", {"LSF_UNIT_FOR_LIMITS": "MB"}, None),
    ],
)
def test_the_memory_of_six_tasks_on_two_hosts(requirement, settings, mebibytes):
    job = job_of(settings, EXEC_HOST="2*a:4*b", EFFECTIVE_RESREQ=requirement)
    assert (job.memory_bytes, job.problem) == (mebibytes and mebibytes * MIB, None)


def test_a_requirement_that_cannot_be_read_costs_only_itself():
    job = job_of(NREQ_SLOT="2", COMBINED_RESREQ="rusage[mem=1G")
    assert (job.cores, job.memory_bytes, job.gpus) == (2, None, None) and "column" in job.problem


@pytest.mark.parametrize(
    ("fields", "gpus"),
    [
        ({"GPU_ALLOC": "a:0,1,0,1;b:0,1", "GPU_NUM": "2"}, 4),
        ({"GPU_ALLOC": "a:0:1/1,0:2/1"}, 2),
        ({"COMBINED_RESREQ": "rusage[ngpus_physical=2.00] span[ptile=4]"}, 4),
        ({"COMBINED_RESREQ": "rusage[ngpus_physical=1.00/task]"}, 8),
        ({"GPU_NUM": "2"}, 2),
        ({"COMBINED_RESREQ": "select[type == local]", "GPU_NUM": ""}, 0),
        ({}, None),
    ],
)
def test_the_gpus_of_eight_tasks(fields, gpus):
    assert job_of(NREQ_SLOT="8", **fields).gpus == gpus


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("Jan  2 11:59", (2027, 1, 2, 11, 59)),
        ("Dec 31 23:48 L", (2026, 12, 31, 23, 48)),
        ("Feb 29 00:00", (2024, 2, 29)),
        ("Apr 12 18:10:55 2026", (2026, 4, 12, 18, 10, 55)),
        ("Apr 12 18:10 2020 E", (2020, 4, 12, 18, 10)),
        ("Feb 30 00:00", None),
        ("Apr 12 18:10 0000", (2026, 4, 12, 18, 10)),
    ],
)
def test_a_time_without_a_year_is_the_latest_in_the_past(text, moment):
    job = job_of(START_TIME=text)
    assert job.start_time == (moment and datetime(*moment).timestamp())
    assert job.problem == (None if moment else f"START_TIME '{text}' is no time")


@pytest.mark.parametrize("mark", ["|", "\t", " ; "])
def test_a_table_has_its_columns_in_any_order(mark):
    [job] = read("$ bjobs\nUSER|STAT|JOBID|JOB_NAME\nuser1|RUN|7|a b\n".replace("|", mark)).jobs
    assert (job.id, job.owner, job.name) == ("7", "user1", "a b")


def test_use_is_known_without_a_start_time():
    jobs = read(
        "JOBID|STAT|QUEUE|EXEC_HOST|RUN_TIME|CPU_USED\n"
        "820|RUN|normal|h1|600 second(s)|300 second(s)\n"
        "821|DONE|normal|h1|60 second(s)|30 second(s)\n"
        "822|EXIT|normal|-|0 second(s)|-\n"
    ).jobs
    assert [(job.run_seconds, job.cpu_seconds) for job in jobs] == [
        (600, 300), (60, 30), (None, None),
    ]  # fmt: skip


def test_durations_and_sizes():
    assert [values.seconds(text) for text in ("79 second(s)", "100:00:01", "soon")] == [
        79,
        360001,
        None,
    ]
    limits = [
        job_of(RUNTIMELIMIT=text).time_limit_seconds for text in ("1440.0", "3.0/a", "00:10:00")
    ]
    assert limits == [86400, 180, 600]
    assert [values.size(text) for text in ("9 Mbytes", "1.5G", "512 bytes", "512")] == [
        9 * MIB, 1536 * MIB, 512, None,
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [
        ("TERM_RUNLIMIT: job killed after reaching LSF run time limit", "timeout"),
        ("TERM_MEMLIMIT: job killed after reaching LSF memory usage limit", "out_of_memory"),
        ("TERM_OWNER: job killed by owner", "cancelled"),
        ("", "failed"),
    ],
)
def test_how_a_job_ended(reason, outcome):
    minute = {"START_TIME": "Jan  2 11:00", "FINISH_TIME": "Jan  2 11:00 L"}
    job = job_of(
        STAT="EXIT", EXIT_REASON=reason, EXIT_CODE="140", RUN_TIME="40 second(s)", **minute
    )
    assert (job.outcome, job.exit_code, job.end_time - job.start_time) == (outcome, 140, 40)


@pytest.mark.parametrize(
    ("reason", "sort"),
    [
        ("Job dependency condition not satisfied;", "dependency"),
        ("The job has a specified start time;", "begin_time"),
        ("User has reached the per-user job slot limit of the queue;", "limit"),
        ("The job array has reached its running element limit;", "limit"),
        ("Not enough per-user job slots of the queue for the parallel job;", "limit"),
        ("Load information unavailable;", "unavailable"),
        ("Job slot limit reached: 12 hosts;", "resources"),
        ("Not enough job slot(s): 3 hosts; Closed by LSF administrator: 1 host;", "resources"),
        ("Job slot limit reached: 40 hosts; Not usable to the queue: 12 hosts;", "resources"),
        ("Job slot limit reached: 40 hosts; Queue's per-host job slot limit: 1 host;", "resources"),
        ("There is no such user account: 1 host; Job slot limit reached: 2 hosts;", "resources"),
        ("Not usable to the queue: 9 hosts; Queue's per-host job slot limit reached;", "limit"),
        ("The queue has not enough job slots for the parallel job;", "limit"),
        ("One of user's groups has not enough job slots for the parallel job;", "limit"),
        ("The queue is inactivated by the administrator;", "unavailable"),
        ("", "unstated"),
    ],
)
def test_reasons_to_wait(reason, sort):
    assert job_of(STAT="PEND", PEND_REASON=reason).reason_class == sort


def test_a_waiting_jobs_outlook():
    job = job_of(
        STAT="PEND",
        PEND_REASON="Dependency condition invalid or never satisfied;",
        DEPENDENCY="done(5) && exit(6[2], >0)",
        ESTIMATED_START_TIME="Jan  9 08:00",
    )
    assert (job.can_never_start, job.depends_on) == (True, "done:5,exit:6[2]")
    assert job.estimated_start == datetime(2027, 1, 9, 8).timestamp()


@pytest.mark.parametrize(
    ("status", "slots", "expected"),
    [
        ("ok", "8 3 0", ("mixed", 3, 5)),
        ("ok", "8 5 2", ("mixed", 3, 3)),
        ("ok", "- 0 0", ("unknown", 0, None)),
        ("closed_Full", "8 8 0", ("allocated", 8, 0)),
        ("closed_Excl", "8 1 0", ("mixed", 1, 0)),
        ("closed_Busy", "8 1 0", ("mixed", 1, 0)),
        ("closed_Adm", "8 1 0", ("offline", 1, 0)),
        ("closed_LIM", "8 0 0", ("down", 0, 0)),
        ("unreach", "8 0 0", ("down", 0, 0)),
        ("new", "8 0 0", ("unknown", 0, None)),
    ],
)
def test_a_hosts_state(status, slots, expected):
    [node] = read(f"HOST_NAME STATUS MAX NJOBS RSV\nn1 {status} {slots}\nhead closed 0 0 0\n").nodes
    assert (node.state, node.cores_used, node.cores_free) == expected


def test_lost_and_found_is_no_host():
    hosts = [
        {"HOST_NAME": "n1", "STATUS": "ok", "MAX": "4", "NJOBS": "0"},
        {"HOST_NAME": "lost_and_found", "STATUS": "closed_Adm", "MAX": "-", "NJOBS": "2"},
    ]
    assert [node.name for node in read(printed(*hosts, command="bhosts")).nodes] == ["n1"]
    job = job_of(EXEC_HOST="n1:2*lost_and_found")
    assert (job.hosts, job.cores) == (("n1",), 3)


@pytest.mark.parametrize(
    ("command", "heading", "row"),
    [
        ("lshosts", "HOST_NAME ncpus maxmem", "{} {} 64000M"),
        ("bhosts", "HOST_NAME STATUS MAX NJOBS", "{} ok {} 0"),
    ],
)
def test_names_that_are_cut_short_give_a_warning(command, heading, row):
    hosts = ("farmnode-01", 12), ("farmnode-01", 16), ("n1", 8)
    snapshot = read("\n".join([heading, *(row.format(*host) for host in hosts)]))
    assert {node.name: node.cores for node in snapshot.nodes} == {"farmnode-01": None, "n1": 8}
    [warning] = snapshot.problems
    assert "2 hosts" in warning and "'farmnode-01'" in warning and f"'{command} -w'" in warning
    whole = Answer(command, f"{heading}\n{row.format('n1', 8)}".encode())
    assert backend("lsf").read([whole, whole], None).problems == []


def test_the_slots_of_a_preempted_job_count_once():
    [node] = read("HOST_NAME STATUS MAX NJOBS SSUSP\nn1 closed_Full 8 16 8\n").nodes
    assert node.cores_used == 8


def test_without_the_reasons_no_outcome_is_counted_as_0():
    value = dry_run("--input", "-", stdin=printed({"JOBID": "1", "STAT": "EXIT"}))["value"]
    assert value["jobmond_lsf_jobs_failed"] == 1 and "jobmond_lsf_jobs_timeout" not in value


def test_where_memory_counts_for_each_task_so_do_gpus():
    job = job_of({"LSF_MEMORY_PER": "task"}, NREQ_SLOT="4", GPU_NUM="1")
    assert job.gpus == 4


def test_a_name_that_spoils_the_json_spoils_nothing_else():
    jobs = [{"JOBID": str(n), "STAT": "RUN", "JOB_NAME": f"name{n}"} for n in range(1, 5)]
    text = printed(*jobs, {"JOBID": "9", "ERROR": "Job <9> is not found"})
    text = text.replace("name2", 'a "b" \\d').replace("name3", "\x1b\xe9")
    snapshot = read(b"Cannot connect to LSF. Please wait ...\n" + text.encode("latin-1"))
    assert [job.name for job in snapshot.jobs] == ["name1", 'a "b" \\d', "\x1b\ufffd", "name4"]
    assert snapshot.skipped == 1


@pytest.mark.parametrize("indent", [None, 2])
def test_json_that_is_cut_off_anywhere_is_refused(indent):
    text = json.dumps(json.loads(printed(*[{"JOBID": "1", "STAT": "RUN"}] * 3)), indent=indent)
    assert len(read(text).jobs) == 1
    for length in range(text.index("JOBS"), text.rindex("]")):
        with pytest.raises(ReadError, match="cut off"):
            read(text[:length])


@pytest.mark.parametrize(
    ("per", "asked", "flags"),
    [
        ("host", "rusage[mem=9G]", ' -R "rusage[mem=3GB]"'),
        ("task", "rusage[mem=9G]", ' -R "rusage[mem=384MB]"'),
        ("host", "rusage[mem=9G/task]", ' -R "rusage[mem=384MB/task]"'),
        (
            "host",
            "select[type == local] order[r15s:pg] rusage[mem=9G] span[hosts=1]",
            ' -R "rusage[mem=3GB] span[hosts=1]"',
        ),
        ("host", "select[avx512] rusage[mem=9G]", ""),
        ("host", "rusage[mem=9G:matlab=1]", ""),
        ("host", "rusage[mem=9G] affinity[core(2)]", ""),
        ("host", "rusage[mem=2G]", ""),
    ],
)
def test_advice_follows_what_the_memory_counts_for(per, asked, flags):
    job = job_of({"LSF_MEMORY_PER": per}, EXEC_HOST="8*a", EFFECTIVE_RESREQ=asked)
    request = Request(5400, 2, 3 << 30, 1)
    assert backend("lsf", LSF_MEMORY_PER=per).flags_for(job, request) == f"-W 1:30{flags}"


def test_the_demo_comes_on_request():
    assert not any("_lsf_" in name for name in dry_run("--demo")["value"])
    result = dry_run("--demo", "--backend", "lsf")
    value, running = result["value"], [j for j in result["jobs"] if j["state"] == "running"]
    assert value["jobmond_lsf_cores_used"] == sum(job["cores"] for job in running) > 0
    assert value["jobmond_lsf_gpus_used"] == sum(job["gpus"] for job in running) > 0
    assert (value["jobmond_lsf_gpus_total"], value["jobmond_lsf_jobs_timeout"]) == (8, 1)
    assert value["zplugin_monarch_rj"] == len(running) and result["problems"] == []


@pytest.mark.parametrize(("used", "seconds"), [("7200", 7200), ("162000", None)])
def test_cpu_time_far_over_the_slots_is_unknown(used, seconds):
    times = {"START_TIME": "Jan  1 00:00:00 2026", "RUN_TIME": "3600 second(s)"}
    job = job_of({}, STAT="DONE", EXEC_HOST="a", CPU_USED=f"{used} second(s)", **times)
    assert job.cpu_seconds == seconds

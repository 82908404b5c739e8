import pytest

from jobmond.analysis.postmortem import examine
from tests.standins import a_job, backend

GIB = 1 << 30
SERIAL = a_job(
    state="completed",
    outcome="completed",
    hosts=("n1",),
    cores=16,
    memory_bytes=64 * GIB,
    time_limit_seconds=86400,
    start_time=1,
    run_seconds=3600,
    measured_seconds=3600,
    cpu_seconds=3590.0,
    peak_memory_bytes=4 * GIB,
)
LOST = {"outcome": "node_failure", "scheduler_state": "NODE_FAIL"}
SACCT = """\
JobID|JobIDRaw|User|State|ExitCode|Start|End|Timelimit|AllocTRES|TotalCPU|MaxRSS|WorkDir|StdErr
707|707|user1|OUT_OF_MEMORY|0:125|1600000000|1600000900|01:00:00|cpu=1,mem=1G,node=1|||/old|
707|707|user2|COMPLETED|0:0|1700000000|1700003600|24:00:00|cpu=16,mem=64G,node=1|59:50||/w|%j.err
707.batch|707.batch||COMPLETED|0:0|1700000000|1700003600||cpu=16|59:50|4G||
808_1|809|user1|NODE_FAIL|0:0|1700000000|1700000060|01:00:00|cpu=1,mem=1G,node=1|||/w|
808_2|808|user1|FAILED|127:0|1700000000|1700000060|01:00:00|cpu=1,mem=1G,node=1|||/w|
"""


@pytest.mark.parametrize(
    "name, changes, words",
    [
        ("slurm", {"outcome": "timeout"}, "time limit of 24:00:00"),
        ("slurm", {"outcome": "out_of_memory"}, "more than the 64 GiB"),
        ("slurm", {"outcome": "failed", "exit_code": 139}, "signal 11 (SIGSEGV"),
        ("slurm", {"outcome": "failed", "signal": 9}, "killed by signal 9"),
        ("slurm", {"outcome": "cancelled", "scheduler_state": "CANCELLED by 0"}, "by root while"),
        ("slurm", {"outcome": "cancelled", "start_time": None}, "before it started"),
        ("torque", {"outcome": "failed", "exit_code": -1}, "could not start it"),
        ("slurm", {"outcome": "preempted"}, "another job. That was not the fault of the job"),
        ("torque", {"outcome": "node_failure"}, "Its node n1 failed. That was not the fault"),
        ("torque", {"outcome": "node_failure", "hosts": ("n1", "n2")}, "One of its nodes failed."),
        ("slurm", LOST | {"hosts": ("n1", "n2"), "reason": "FailedNode=n2"}, "Its node n2 failed."),
        ("slurm", LOST | {"hosts": ("n1", "n2"), "reason": "FailedNode=n3"}, "One of its nodes"),
        ("slurm", LOST | {"id": "7+1"}, "One of the whole job's nodes failed."),
        ("torque", {"outcome": None}, "Unknown"),
    ],
)
def test_why_it_ended(name, changes, words):
    assert words in examine(SERIAL._replace(**changes), backend(name)).why


def test_an_ended_job_by_its_id(past, site):
    past.load(SACCT)

    def shown(job_id, **options):
        return past.run("jobs", job_id, "-c", site(), **options)

    text = " ".join(shown("707").stdout.split())
    for words in (
        "Owner: user2",
        "Errors went to: /w/707.err",
        "CPU time: 0:59:50 (6.2% CPU efficiency)",
        "Verdict: serial code on many cores",
        "Next time: Your one run like this took 1:00:00 and 4 GiB. Advice on the request needs 5",
        "slurm 707 failed user1",
    ):
        assert words in text
    assert "Flags:" not in text
    assert "nodes failed" in shown("809").stdout and "not found" in shown("808_2").stdout
    assert "in the history" in shown("123456", status=1).stderr
    assert [job["id"] for job in past.json("jobs", "--since=2020-01-01", "--wasteful")["jobs"]] == [
        "707"
    ]


def test_the_history_answers_while_the_scheduler_is_down(past, site, torque):
    past.load(SACCT)
    torque.reply("qstat -x -t", stderr="cannot connect", exit=1)
    done = past.run("jobs", "808", "-c", site())
    assert (
        "2: 1 failed, 1 node failure" in done.stdout
        and "--array=1-2" in done.stdout
        and "cannot connect" in done.stderr
    )

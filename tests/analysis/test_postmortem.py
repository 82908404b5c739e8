import pytest

from jobmond.analysis.postmortem import examine
from jobmond.model import Verdict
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
SACCT = """\
JobID|JobIDRaw|User|State|ExitCode|Start|End|Timelimit|AllocTRES|TotalCPU|MaxRSS|WorkDir|StdErr
707|707|user1|OUT_OF_MEMORY|0:125|1600000000|1600000900|01:00:00|cpu=1,mem=1G,node=1|||/old|
707|707|user2|COMPLETED|0:0|1700000000|1700003600|24:00:00|cpu=16,mem=64G,node=1|59:50||/w|%j.err
707.batch|707.batch||COMPLETED|0:0|1700000000|1700003600||cpu=16|59:50|4G||
808_1|809|user1|NODE_FAIL|0:0|1700000000|1700000060|01:00:00|cpu=1,mem=1G,node=1|||/w|
808_2|808|user1|FAILED|127:0|1700000000|1700000060|01:00:00|cpu=1,mem=1G,node=1|||/w|
"""


@pytest.mark.parametrize(
    "name, changes, flags",
    [
        ("slurm", {}, "--time=2:00:00 --ntasks=1 --cpus-per-task=1 --mem=5G"),
        ("torque", {}, "-l walltime=2:00:00 -l nodes=1:ppn=1 -l mem=5gb"),
        ("torque", {"dialect": "pbspro"}, "-l walltime=2:00:00 -l select=1:ncpus=1:mem=5gb"),
        (
            "torque",
            {"dialect": "pbspro", "gpus": 2},
            "-l walltime=1:30:00 -l select=1:ncpus=16:mem=5gb:ngpus=2",
        ),
        ("slurm", {"hosts": ("n1", "n2")}, "--time=1:30:00 --mem=5G"),
        (
            "slurm",
            {"peak_memory_bytes": None},
            "--time=2:00:00 --ntasks=1 --cpus-per-task=1 --mem=64G",
        ),
        ("slurm", {"measured_seconds": None}, "--time=1:30:00"),
        ("slurm", {"measured_seconds": 600}, "--time=1:30:00"),
        (
            "slurm",
            {"cores": 1, "time_limit_seconds": 3700, "memory_bytes": 4 * GIB},
            "--time=1:30:00 --mem=5G",
        ),
        ("slurm", {"cores": 1, "time_limit_seconds": 5000, "memory_bytes": 5 * GIB}, None),
        *(
            ("slurm", {"outcome": outcome}, None)
            for outcome in ("timeout", "failed", "cancelled", "out_of_memory", "requeued", None)
        ),
    ],
)
def test_the_request_for_next_time(name, changes, flags):
    assert examine(SERIAL._replace(**changes), backend(name)).flags == flags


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
        "Flags: --time=2:00:00 --ntasks=1 --cpus-per-task=1 --mem=5G",
        "slurm 707 failed user1",
    ):
        assert words in text
    assert "nodes failed" in shown("809").stdout and "not found" in shown("808_2").stdout
    assert "in the history" in shown("123456", status=1).stderr
    assert [job["id"] for job in past.json("jobs", "--since=2020-01-01", "--wasteful")["jobs"]] == [
        "707"
    ]


def test_the_history_answers_while_the_scheduler_is_down(past, site, torque):
    past.load(SACCT)
    torque.reply("qstat -x -t", stderr="cannot connect", exit=1)
    done = past.run("jobs", "808", "-c", site())
    assert "808_1" in done.stdout and "808_2" in done.stdout and "cannot connect" in done.stderr


@pytest.mark.parametrize(
    ("name", "use", "words", "flags"),
    [
        ("slurm", {"gpus_used": 1}, "ask for 1 GPU", "--gpus=1"),
        ("torque", {"gpus_used": 1}, "ask for 1 GPU", "-l nodes=1:ppn=8:gpus=1"),
        ("slurm", {"gpus_used": 0}, "ask for no GPU", None),
        ("slurm", {"gpus_used": 0, "peak_gpu_memory_bytes": GIB}, "ask for 1 GPU", "--gpus=1"),
        ("slurm", {"gpus_used": 4}, "fitted", None),
        ("slurm", {"gpus_used": 0, "gpu_measured_seconds": 4000}, "fitted", None),
    ],
)
def test_gpus_that_were_never_at_work(name, use, words, flags):
    times = {"run_seconds": 3600, "time_limit_seconds": 7200, "gpu_measured_seconds": 14000}
    job = a_job(1, "completed", outcome="completed", cores=8, gpus=4, **{**times, **use})
    _, _, advice, given, _ = examine(job, backend(name))
    assert words in advice and given == flags


def test_a_job_with_idle_cores_on_several_nodes_is_not_told_that_it_fitted():
    wide = SERIAL._replace(hosts=("n1", "n2"), time_limit_seconds=7200, memory_bytes=8 * GIB)
    assert examine(wide, backend("slurm")).advice == "Its request fitted."
    wasteful = wide._replace(verdicts=(Verdict("low_efficiency", "low efficiency"),))
    assert (
        examine(wasteful, backend("slurm")).advice
        == "Many of its cores were idle: try fewer nodes."
    )

"""Real processes in real Slurm: from the node backend, through gmond, to the history and a digest.

Only nvidia-smi is a stand-in. It lists the jobs' real processes.
"""

import itertools
import json
import re
import shlex
import sys

import pytest

from tests import labs
from tests.node.machine import FakeSmi
from tests.support import eventually, jobmond, need_root

pytestmark = [pytest.mark.live, pytest.mark.slow]

# Works for a share of each twentieth of a second, by its own CPU time, for so many seconds.
WORK = """
import sys, time
share, seconds = map(float, sys.argv[1:])
began, before = time.monotonic(), time.process_time()
while (passed := time.monotonic() - began) < seconds:
    if time.process_time() - before > share * passed:
        time.sleep(0.05)
time.sleep(1500)
"""


def work(share, seconds=1500):
    return f"exec {shlex.join([sys.executable, '-S', '-c', WORK, str(share), str(seconds)])}"


JOBS = {  # by name: the verdicts that it should get, its command, and sbatch's options
    "well": ("", work(0.5), "-c1 -w n1"),
    "idle": ("idle", "exec sleep 1500", "-c2 -w n1"),
    "low": ("low_efficiency", work(0.06), "-c10 -w n1"),
    "serial": ("serial", work(0.35), "-c4 -w n2"),
    "stalled": ("stalled", work(0.6, 6), "-c1 -w n2"),
    "feeder": ("", "exec sleep 1500", "-c1 -w g1 --gpus=1"),
    "low-gpu": ("low_gpu", work(0.05), "-c1 -w g1 --gpus=1"),
    "unopened": ("idle_gpu", work(0.05), "-c1 -w g1 --gpus=1"),
}


def test_each_behaviour_gets_its_verdict_and_no_other(gmond, conf, daemon, tmp_path):
    need_root()
    smi, history = FakeSmi(tmp_path), tmp_path / "history.sqlite"
    settings = {
        "MIN_SECONDS": 12,
        "STALLED_SECONDS": 6,
        "GPU_SAMPLES": 5,
        "EFFICIENCY_PERCENT": 30,
        "TIME_SECONDS": 60,
    }
    path = conf(
        GMOND_CONF=gmond.conf,
        BATCH_POLL_INTERVAL=2,
        BATCH_PATH=smi.folder,
        HISTORY_FILE=history,
        NOTIFY_MIN_HOURS=0,
        VERDICTS=1,
        **{f"VERDICT_{key}": value for key, value in settings.items()},
    )
    # The ids must not be those of another lab's jobs, since all are on this one machine.
    with labs.slurm(SLURM_LAB_EXTRA=f"FirstJobId={gmond.port * 100}") as slurm:

        def verdicts(*words):
            done = jobmond("jobs", "-c", path, "--format=json", *words, **slurm.env)
            jobs = json.loads(done.stdout).get("jobs", [])
            return {job["name"]: job["details"].get("verdict", "") for job in jobs}

        ids, pids = {}, {}
        for name, (_, command, options) in JOBS.items():
            noted = f"echo $$ >{slurm.folder}/{name}; {command}"
            ids[name] = slurm.submit("-J", name, "-t", "60", *options.split(), command=noted)
            pids[name] = eventually(
                lambda file=slurm.folder / name: file.exists() and file.read_text().strip()
            )
        smi.has((90, pids["feeder"]), (10, pids["low-gpu"]), (0,), (0,))
        daemon("-c", path, "--backend", "node", **slurm.env)
        head = daemon("-c", path, **slurm.env)
        expected = {name: verdict for name, (verdict, _, _) in JOBS.items()}
        eventually(lambda: verdicts() == expected, 120)
        eventually(lambda: gmond.values()["jobmond_slurm_jobs_wasteful"] == "6")
        values = gmond.values()
        assert (values["jobmond_slurm_gpus_measured"], values["jobmond_slurm_gpus_busy"]) == (
            "3",
            "1.0",
        )
        record = values[f"zplugin_monarch_job_0_{ids['feeder']}"]
        # A node sends tenths of a second, and has measured only a dozen seconds by now.
        percent = re.search(r" gpu_efficiency_percent=([\d.]+)", record)[1]
        assert float(percent) == pytest.approx(90, abs=0.9)

        slurm.run("scancel", *ids.values())
        eventually(
            lambda: verdicts("--since", "1h", "--state", "cancelled").keys() == JOBS.keys(), 60
        )
        head.process.terminate()
        assert verdicts("--since", "1h") == expected
        total = json.loads(jobmond("report", "-c", path, "--format=json").stdout)["total"]
        assert total["idle_gpu_hours"] == pytest.approx(
            total["measured_gpu_hours"] * 2 / 3, rel=0.05
        )
        assert total["gpu_energy_kwh"] > 0
        [digest] = json.loads(jobmond("notify", "-c", path, "--format=json").stdout)["digests"]
        assert (digest["user"], digest["jobs"]) == ("root", 6)
        assert set(digest["worst"][:4]) > {ids["unopened"], ids["low-gpu"]}
        assert "never seen at work" in digest["body"] and ids["feeder"] not in digest["body"]


# Each phase lasts until the test has seen it, however little CPU time the machine has to spare.
PHASES = """
import os, sys, time
while not os.path.exists(sys.argv[1] + "/rest"):
    pass
while not os.path.exists(sys.argv[1] + "/again"):
    time.sleep(0.2)
held = b"x" * (100 << 20)
while True:
    pass
"""


def test_a_job_that_works_sleeps_and_works_again_shows_that_in_its_profile(
    gmond, conf, daemon, tmp_path
):
    need_root()
    history = tmp_path / "history.sqlite"
    path = conf(GMOND_CONF=gmond.conf, BATCH_POLL_INTERVAL=2, HISTORY_FILE=history, VERDICTS=1)
    with labs.slurm(SLURM_LAB_EXTRA=f"FirstJobId={gmond.port * 100}") as slurm:
        command = shlex.join([sys.executable, "-S", "-c", PHASES, str(slurm.folder)])
        job_id = slurm.submit("-c1", "-w", "n1", command=f"exec {command}")

        def told(*words):
            return jobmond("jobs", job_id, "-c", path, *words, **slurm.env).stdout

        def job():
            return json.loads(told("--format=json"))["jobs"][0]

        def phases():
            cores = (job()["profile"] or {}).get("cores_busy", [])
            plain = [busy > 0.02 for busy in cores if busy is not None]
            return ["works" if works else "sleeps" for works, _ in itertools.groupby(plain)]

        daemon("-c", path, "--backend", "node", **slurm.env)
        head = daemon("-c", path, **slurm.env)
        eventually(lambda: phases()[-1:] == ["works"], 60)
        (slurm.folder / "rest").touch()
        eventually(lambda: phases()[-2:] == ["works", "sleeps"], 60)
        head.process.terminate()
        head.process.wait()
        daemon("-c", path, **slurm.env)
        (slurm.folder / "again").touch()
        eventually(lambda: phases()[-3:] == ["works", "sleeps", "works"], 60)
        eventually(lambda: job()["profile"]["memory_bytes"][-1] > 100 << 20, 60)
        slurm.run("scancel", job_id)
        over = eventually(lambda: (found := job())["state"] == "failed" and found, 60)
        assert phases()[-3:] == ["works", "sleeps", "works"]
        assert next(filter(None, over["profile"]["memory_bytes"])) < 50 << 20
        assert 100 << 20 < over["peak_own_memory_bytes"] < 150 << 20
        assert "Busy cores: up to" in told()

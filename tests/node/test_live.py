"""The backend on this machine's own /proc, with real processes, Slurm and Work Queue."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.node.machine import USER, FakeSmi, backend, poll, under_a_step
from tests.support import LAB, environment, eventually, jobmond, need, need_root

pytestmark = [pytest.mark.live, pytest.mark.slow]

JOB = str(900_000_000 + os.getpid())
BURN = "import time\nwhile time.process_time() < 0.15: pass"
LOOP = 'for i in 1 2 3 4 5 6; do "$0" -c "$1"; done; echo done; read line'


def shell_loop(start=subprocess.Popen):
    command = ["sh", "-c", "read line; " + LOOP, sys.executable, BURN]
    return start(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment(), bufsize=0
    )


def finish(shell):
    """The CPU time that the kernel gives for it and its children."""
    shell.stdin.close()
    usage = os.wait4(shell.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def test_a_shell_loop_has_the_time_that_the_kernel_gives(tmp_path):
    node = backend()
    with shell_loop(functools.partial(under_a_step, tmp_path, JOB)) as shell:
        eventually(lambda: JOB in poll(node)[0])
        shell.stdin.write(b"go\n")
        os.set_blocking(shell.stdout.fileno(), False)
        seen = []
        while not shell.stdout.read():
            seen.append(poll(node)[0][JOB]["cpu_seconds"])
        job = poll(node)[0][JOB]
        assert job["cpu_seconds"] == pytest.approx(finish(shell), abs=0.06)
    assert job["cpu_seconds"] > 0.85
    assert job["processes"] == 1
    assert max(seen) <= job["cpu_seconds"] + 0.02


@pytest.mark.parametrize("version", [1, 2])
def test_a_real_cgroup_counts_what_ended_before_the_first_poll(version):
    mounts = [Path("/sys/fs/cgroup", name) for name in ("cpuacct", "unified", "")]
    mark = "cpuacct.usage" if version == 1 else "cgroup.controllers"
    mount = next((mount for mount in mounts if (mount / mark).exists()), None)
    if not mount or not os.access(mount, os.W_OK):
        pytest.skip(f"no cgroup v{version} tree here that this account may add to")
    scope = Path(tempfile.mkdtemp(prefix="test", suffix="_slurmstepd.scope", dir=mount))
    cgroup = scope / f"job_{JOB}"
    cgroup.mkdir()
    try:
        with shell_loop() as first, shell_loop() as second:
            for shell in first, second:
                (cgroup / "cgroup.procs").write_text(str(shell.pid))
            first.stdin.write(b"go\n")
            first.stdout.readline()
            kernel_seconds = finish(first)
            job = poll(backend())[0][JOB]
            second.kill()
    finally:
        cgroup.rmdir()
        scope.rmdir()
    assert job["cpu_seconds"] == pytest.approx(kernel_seconds, abs=0.06)


@pytest.mark.parametrize(
    ("capabilities", "is_found"),
    [("+sys_ptrace,+dac_read_search", True), ("+sys_ptrace", False), ("+dac_read_search", False)],
)
def test_another_accounts_environment_and_io_take_both_capabilities(
    capabilities, is_found, tmp_path
):
    need_root()
    need("setpriv")
    script = (
        "import json; from tests.node.machine import backend, poll\n"
        "print(json.dumps(poll(backend())))"
    )
    limited = ["setpriv", f"--bounding-set=-all,{capabilities}", sys.executable, "-c", script]
    sleep = ["setpriv", f"--reuid={USER}", "sleep", "60"]
    with under_a_step(
        tmp_path, JOB, ["env", "SLURM_CPUS_ON_NODE=3", *sleep], env=environment()
    ) as step:
        [job] = eventually(psutil.Process(step.pid).children)
        try:
            eventually(lambda: psutil.Process(job.pid).name() == "sleep")
            jobs, *_ = json.loads(subprocess.check_output(limited, env=environment()))
        finally:
            job.kill()
    if is_found:
        assert (jobs[JOB]["cores"], jobs[JOB]["disk_written_bytes"]) == (3, 0)
    else:
        assert (jobs[JOB]["cores"], jobs[JOB]["owner"]) == (None, str(USER))


def test_slurm_jobs_are_found_and_idle_is_told_from_busy(slurm):
    def submit(cores, script):
        command = ["sbatch", "--parsable", "-o", "/dev/null", "-c", cores, "--wrap", script]
        return subprocess.check_output(command, env=slurm.env, text=True).strip()

    idle = submit("3", "exec env -i sleep 120")
    busy = submit("2", "timeout 120 yes >/dev/null")
    node = backend()

    def both_settled():
        jobs = poll(node)[0]
        return jobs.get(idle, {}).get("processes") == 1 and jobs.get(busy, {}).get("processes") == 3

    try:
        eventually(both_settled)
        jobs = poll(backend())[0]
        done = jobmond("topology", "--job", busy, "--seconds", 0.5, "--format", "json")
    finally:
        subprocess.run(["scancel", idle, busy], env=slurm.env, check=True)
    assert (jobs[idle]["cores_busy"], jobs[idle]["load"]) == (0, 0)
    assert 0.02 < jobs[busy]["cores_busy"] < 1.1
    assert (jobs[busy]["cores"], jobs[busy]["load"], jobs[busy]["busy_processes"]) == (2, 1, 1)
    assert jobs[busy]["owner"] == psutil.Process().username()
    processes = json.loads(done.stdout)["nodes"][0]["processes"]
    assert [process["name"] for process in processes] == ["slurm_script", "timeout", "yes"]


def test_slurm_gives_each_task_a_gpu_and_the_job_holds_them_all(slurm, tmp_path):
    def numbers_of_tasks():
        told = (process.info["environ"] or {} for process in psutil.process_iter(["environ"]))
        ours = [env for env in told if env.get("MARK") == JOB and "SLURM_STEP_ID" in env]
        return sorted(env.get("SLURM_STEP_GPUS", "") for env in ours)

    for device in (slurm.folder / "dev").iterdir():  # Slurm names only GPUs that are devices
        device.unlink()
        device.symlink_to(os.devnull)
    slurm.run("scontrol", "reconfigure")
    smi = FakeSmi(tmp_path)
    smi.has((0,), (0,), (0,), (0,))
    # The script's own GPUs are hidden, as they are on every node of a job but the first.
    hidden = "-u SLURM_JOB_GPUS -u SLURM_GPUS_ON_NODE -u CUDA_VISIBLE_DEVICES"
    script = f"exec env {hidden} MARK={JOB} srun --export=ALL sleep 120"
    job = slurm.submit("-w", "g1", "-n4", "--gpus-per-task=1", command=script)
    try:
        eventually(lambda: len(numbers_of_tasks()) == 4)
        assert numbers_of_tasks() == ["0", "1", "2", "3"]
        figures = poll(backend(BATCH_PATH=str(smi.folder)))[0][job]
    finally:
        slurm.run("scancel", job)
    assert (figures["gpus_held"], figures["gpus_busy"], figures["gpu_watts"]) == (4, 0, 200)


def test_a_real_worker_is_a_job_with_its_tasks(tmp_path):
    need("work_queue_worker", "makeflow", "catalog_server")
    need_root()
    lab = [LAB / "wq-lab", "up", tmp_path]
    subprocess.run(lab, env=environment(WQ_LAB_QUICK="1"), check=True, capture_output=True)
    try:
        worker = psutil.Process(int((tmp_path / "worker.pid").read_text().split()[0]))
        eventually(lambda: [task.name() for task in worker.children(True)].count("sleep") == 2)
        job = poll(backend())[0][f"worker-{worker.pid}"]
        assert (job["scheduler"], job["cores"]) == ("workqueue", 2)
        assert job["processes"] == 1 + len(worker.children(True))
    finally:
        subprocess.run([LAB / "wq-lab", "down", tmp_path], check=True)

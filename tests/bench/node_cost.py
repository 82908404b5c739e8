"""What the node backend costs on a node with 1,000 processes, 100 of them in 10 jobs.

    python -m tests.bench.node_cost

Runs the real daemon, which sends to a UDP socket of ours on loopback. It polls more often than
at a site, to finish soon; the share is a poll's CPU time over 60 s. Exits 1 if over budget.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from jobmond.toolkit import threads
from tests.node.machine import under_a_step

ROOT = Path(__file__).resolve().parents[2]
PROCESSES, JOBS, PROCESSES_PER_JOB = 1000, 10, 10
POLL_SECONDS, POLLS = 2, 10
BUDGET_PERCENT, BUDGET_MB = 0.2, 30


def start(stack, argv, **variables):
    child = stack.enter_context(subprocess.Popen(argv, env={**os.environ, **variables}))
    stack.callback(child.terminate)
    return child


def cpu_seconds(process):
    return sum(process.cpu_times()[:4])


def drain(sink):
    with suppress(OSError):
        while sink.recv(65536):
            pass


def main():
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for index in range(JOBS * PROCESSES_PER_JOB // 2):  # each has its slurmstepd
            job = 800_000_000 + index % JOBS
            step = under_a_step(folder, job, ["sleep", "600"], start_new_session=True)
            stack.callback(os.killpg, stack.enter_context(step).pid, signal.SIGTERM)
        for _ in range(PROCESSES - JOBS * PROCESSES_PER_JOB):
            start(stack, ["sleep", "600"])
        sink = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        sink.bind(("127.0.0.1", 0))
        sink.settimeout(30)
        config = Path(stack.enter_context(tempfile.TemporaryDirectory()), "jobmond.conf")
        config.write_text(f"[DEFAULT]\nBATCH_POLL_INTERVAL = {POLL_SECONDS}\nDAEMONIZE = 0\n")
        options = ["-c", config, "--backend", "node"]
        options += ["--target", f"127.0.0.1:{sink.getsockname()[1]}"]
        child = start(
            stack, [sys.executable, "-m", "jobmond", *options], PYTHONPATH=f"{ROOT}:{ROOT}/plugins"
        )
        while b"800000000" not in sink.recv(65536):  # proof that it sees the jobs
            pass
        threads.start(drain, sink)  # or the daemon would wait for room, and miss polls
        time.sleep(4 * POLL_SECONDS)  # new processes are read in full until they have settled

        daemon = psutil.Process(child.pid)
        before = cpu_seconds(daemon)
        time.sleep(POLLS * POLL_SECONDS)
        each = (cpu_seconds(daemon) - before) / POLLS
        status = Path(f"/proc/{child.pid}/status").read_text()
        peak_mb = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
        print(f"{len(psutil.pids())} processes on the node, Python {sys.version.split()[0]}")

    percent = 100 * each / 60
    print(f"a poll: {1000 * each:.0f} ms of CPU, {percent:.3f}% of a core at 60 s")
    print(f"peak memory: {peak_mb:.1f} MB")
    return int(not 0 < percent < BUDGET_PERCENT or peak_mb >= BUDGET_MB)


if __name__ == "__main__":
    sys.exit(main())

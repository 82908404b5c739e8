"""What a poll costs, and how much of it arrives, against two baselines. Needs root.

.venv/bin/python -m tests.bench.polls [--jobs N...] [--only NAME...]
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time

from jobmond.config.settings import UNICAST_STRINGS
from tests import labs
from tests.bench import workload
from tests.bench.poller import cpu_seconds
from tests.labs import busy
from tests.support import environment

FLOOR_FORMAT = "%A|%i|%T|%r|%P|%u|%a|%q|%D|%C|%m|%V|%S|%l|%N"
REPEATS = 5
GMETRIC_SAMPLE = 500
EVERY_JOB = {"MAX_STRING_METRICS": 1_000_000, "BATCH_TIMEOUT": 120}
KEPT_LONG = {**EVERY_JOB, "BATCH_POLL_INTERVAL": 3600}  # so that no record expires uncounted
BACK_TO_BACK = {**EVERY_JOB, "BATCH_POLL_INTERVAL": 1}  # a poll that comes early does less work
WORKLOADS = {
    "slurm": workload.live_slurm,
    "distinct": lambda size: workload.replayed("slurm", size, all_differ=True),
    "torque": lambda size: workload.replayed("torque", size),
    "sge": lambda size: workload.replayed("sge", size),
    "lsf": lambda size: workload.replayed("lsf", size),
    "workqueue": workload.catalog,
}


@contextlib.contextmanager
def ganglia():
    """A fresh gmond, and a gmetad that polls it every 5 s."""
    with (
        labs.scratch_folder() as folder,
        labs.Gmond(folder) as gmond,
        labs.gmetad(folder, [gmond]) as port,
    ):
        yield gmond, port


def arrived(gmond, gmetad_port, jobs):
    """The shares of the jobs that gmond and then gmetad have."""

    def share(xml):
        return f"{100 * len(re.findall(rb'NAME=.[a-z_]+_job_0_', xml)) / jobs:.2f}%"

    time.sleep(0.5)
    in_gmond, deadline = share(gmond.xml()), time.monotonic() + 30
    while (in_gmetad := share(labs.fetch(gmetad_port))) != in_gmond and time.monotonic() < deadline:
        time.sleep(2)
    return in_gmond, in_gmetad


@contextlib.contextmanager
def poller(gmond, env, prefix=(), **settings):
    path = gmond.conf.with_name("jobmond.conf")
    settings["STATE_DIRECTORY"] = tempfile.mkdtemp(dir=path.parent)  # with the history in it
    path.write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    command = [
        *prefix,
        sys.executable,
        "-m",
        "tests.bench.poller",
        "-c",
        path,
        "--target",
        gmond.address,
    ]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment(**env)
    ) as child:

        def poll():
            child.stdin.write(b"\n")
            child.stdin.flush()
            return json.loads(child.stdout.readline())

        yield poll


def cpu_of(work):
    before = cpu_seconds()
    work()
    return cpu_seconds() - before


def floor(env, jobs):
    """The scheduler's own listing, and two bare packets for each job."""

    def work():
        subprocess.run(
            ["squeue", "-h", "-o", FLOOR_FORMAT], env=env, capture_output=True, check=True
        )
        packet, address = bytes(250), ("127.0.0.1", gmond.port)
        with socket.socket(type=socket.SOCK_DGRAM) as bare:
            for _ in range(2 * jobs):
                bare.sendto(packet, address)

    with labs.scratch_folder() as folder, labs.Gmond(folder) as gmond:
        return statistics.median(cpu_of(work) for _ in range(3))


def gmetric(jobs):
    """Run once for each metric; timed on a sample, and scaled."""

    def work():
        for number in range(GMETRIC_SAMPLE):
            flags = (f"--name=job_{number}", "--value=" + "x" * 250, "--type=string")
            subprocess.run(["gmetric", "-c", gmond.conf, *flags], check=True)

    with labs.scratch_folder() as folder, labs.Gmond(folder) as gmond:
        gmond.conf.write_text(gmond.conf.read_text().replace("mute = yes", ""))
        return cpu_of(work) * jobs / GMETRIC_SAMPLE


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def medians(polls):
    return [statistics.median(poll[key] for poll in polls) for key in ("cpu", "wall")]


def busy_gmonds():
    """Each with its name, and the command under which jobmond reaches it."""
    with labs.scratch_folder() as folder:
        with labs.Gmond(folder) as gmond, busy.loaded(gmond):
            yield "busy", gmond, ()
        for way, readable in (("busy and remote", True), ("busy, remote and unreadable", False)):
            with busy.remote_gmond(folder, readable) as gmond, busy.loaded(gmond):
                yield way, gmond, gmond.near


def commands_from_here(folder):
    """Slurm's, for a jobmond in another network namespace: they reach the controller from ours."""
    for name in ("squeue", "sinfo", "sdiag", "sshare", "scontrol", "sacct", "sacctmgr"):
        script = f'#!/bin/sh\nexec nsenter --net --target {os.getpid()} {shutil.which(name)} "$@"'
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    return folder


def arrival(poll, gmond):
    return {**poll, "arrived": len(busy.records_of_the_last_poll(busy.settled_xml(gmond)))}


def cost(firsts, later, floor_seconds):
    """The cells for CPU, wall time and memory. All but the last are medians."""
    seconds, wall = medians(later)
    memory = f"{later[-1]['megabytes']:.0f}"
    return (
        cpu(medians(firsts)[0], floor_seconds),
        cpu(seconds, floor_seconds),
        f"{wall:.1f}",
        memory,
    )


def cpu(seconds, floor_seconds):
    return f"{seconds:.2f}" + (f" ({seconds / floor_seconds:.1f}x)" if floor_seconds else "")


def measure(name, size):
    """Floors, first polls and later polls take turns, so that a busy moment slows them alike."""
    with WORKLOADS[name](size) as (settings, env, churn):
        with ganglia() as (gmond, port), poller(gmond, env, **KEPT_LONG, **settings) as poll:
            assert poll()["jobs"] == size
            shares = arrived(gmond, port, size)
        floors, firsts, later = [], [], []
        with labs.scratch_folder() as folder, labs.Gmond(folder) as gmond:
            for _ in range(REPEATS if size < 50_000 else 3):
                floors.append(floor(env, size) if name == "slurm" else 0)
                with poller(gmond, env, **BACK_TO_BACK, **settings) as poll:
                    firsts.append(poll())
                    later += [churn() or poll() for _ in range(2)]
        base = statistics.median(floors)
        row(f"{size:,}", name, *cost(firsts, later, base), *shares)
        if name == "slurm":
            row(f"{size:,}", "floor", "", cpu(base, base), "", "", "", "")
            row(f"{size:,}", "gmetric", "", cpu(gmetric(size), base), "", "", "", "")
            if size <= UNICAST_STRINGS:
                measure_with_busy_gmonds(size, settings, env, churn)


def measure_with_busy_gmonds(size, settings, env, churn):
    """With default settings. What arrived is of the worst poll."""
    for way, gmond, prefix in busy_gmonds():
        path = {"BATCH_PATH": commands_from_here(gmond.conf.parent)} if prefix else {}
        floors, firsts, later = [], [], []
        for _ in range(3):
            floors.append(floor(env, size))  # anew, since the reader makes all CPU time dearer
            with poller(gmond, env, prefix, **settings, **path) as poll:
                firsts.append(arrival(poll(), gmond))
                later += [churn() or arrival(poll(), gmond) for _ in range(2)]
        least = min(poll["arrived"] for poll in firsts + later) / size
        cells = cost(firsts, later, statistics.median(floors))
        row(f"{size:,}", f"slurm, {way}", *cells, f"{100 * least:.2f}%", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, nargs="+", default=[1000, 10_000, 30_000, 100_000])
    parser.add_argument("--only", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    arguments = parser.parse_args()
    row(
        "jobs",
        "what",
        "CPU s, first poll",
        "CPU s, later",
        "wall s",
        "peak MB",
        "in gmond",
        "in gmetad",
    )
    row(*["---"] * 8)
    for size in arguments.jobs:
        for name in arguments.only:
            measure(name, size)

"""Real processes of known behaviour, held against the kernel's own accounting."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from unittest.mock import Mock

import psutil
import pytest

from jobmond.topology import family, watch
from jobmond.topology.ranks import rank_and_size
from jobmond.topology.tracks import ProcessTrack, cpu_ranges
from tests.support import JOBMOND, environment, eventually, jobmond, need, need_root
from tests.topology.reports import as_json

pytestmark = pytest.mark.slow

PRELUDE = """
import hashlib, json, os, sys, threading, time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        hashlib.sha256(bytes(100_000))
def tell(**facts):
    print("FACTS", json.dumps(facts), file=sys.stderr, flush=True)
"""
TICKS = 0.06  # the kernel rounds user and system time down, each to a hundredth of a second


def python(code):
    return [sys.executable, "-c", PRELUDE + code]


def watched(code, *options):
    """The node of a command's report, and what the command itself learnt from the kernel."""
    result = as_json("topology", *options, "--", *python(code))
    return result["nodes"][0], json.loads(result["stderr"].partition("FACTS")[2].splitlines()[0])


@contextlib.contextmanager
def running(argv, **options):
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True, **options) as child:
        try:
            yield child
        finally:
            child.kill()


def test_busy_sleeping_and_half_busy_threads():
    node, kernel = watched("""
facts = {}
def run(name, work):
    began = time.monotonic()
    work()
    spent = time.thread_time()
    time.sleep(0.4)  # so that a sample has seen all of it
    facts[name] = threading.get_native_id(), spent, time.monotonic() - began
works = {
    "busy": lambda: burn(1),
    "asleep": lambda: time.sleep(1),
    "half": lambda: [(burn(0.05), time.sleep(0.05)) for _ in range(10)],
}
time.sleep(0.5)
threads = [threading.Thread(target=run, args=item) for item in works.items()]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
time.sleep(0.5)
tell(**facts)
""")
    (process,) = node["processes"]
    threads = {thread["tid"]: thread for thread in process["threads"]}
    assert (node["observed_processes"], node["observed_threads"], len(kernel)) == (1, 4, 3)
    for tid, cpu_seconds, elapsed in kernel.values():
        thread = threads[tid]
        assert thread["time_seconds"] == pytest.approx(cpu_seconds, abs=TICKS)
        assert thread["elapsed_seconds"] == pytest.approx(elapsed, abs=0.4)
        share = 100 * cpu_seconds / thread["elapsed_seconds"]
        assert thread["active_percent"] == pytest.approx(share, abs=5)
        assert min(thread["start_after_seconds"], thread["end_before_seconds"]) >= 0.45
    assert node["time_seconds"] == threads[kernel["busy"][0]]["time_seconds"]


@pytest.mark.parametrize("interval", [0.02, 30], ids=["children seen", "children missed"])
def test_short_lived_children_count_once(interval):
    code = """
for _ in range(8):
    if os.fork() == 0:
        if os.fork() == 0:
            burn(0.08)
        else:
            os.wait()
        os._exit(0)
    os.wait()
tell(seconds=sum(os.times()[:4]))
os._exit(0)
"""
    node, kernel = watched(code, "--interval", interval)
    assert node["cpu_seconds"] == pytest.approx(kernel["seconds"], abs=TICKS)
    assert node["cpu_seconds"] > 0.6
    assert interval > 1 or node["observed_processes"] > 2


def test_a_child_that_ends_just_after_it_is_found_still_counts():
    code = """
if os.fork() == 0:
    burn(0.3)
    print(os.getpid(), flush=True)
    sys.stdin.readline()
    os._exit(0)
os.wait()
print(sum(os.times()[:4]), flush=True)
time.sleep(60)
"""
    watched_family = family.Family()
    with running(python(code), stdin=subprocess.PIPE) as parent:
        watched_family.add([parent.pid, int(parent.stdout.readline())])
        print(file=parent.stdin, flush=True)
        kernel_seconds = float(parent.stdout.readline())
        watched_family.sample()
    assert watched_family.report(1).cpu_seconds == pytest.approx(kernel_seconds, abs=TICKS)


THREE_GENERATIONS = """
if os.fork() == 0:
    if os.fork() == 0:
        burn(0.3)
        print(os.getpid(), os.getppid(), flush=True)
        os.read(0, 1)
        os._exit(0)
    os.wait()
    print("reaped", flush=True)
    os.read(0, 1)
    os._exit(0)
os.wait()
print(sum(os.times()[:4]), flush=True)
time.sleep(60)
"""


@pytest.mark.parametrize("parent_ends", ["at once", "after the sample"])
@pytest.mark.parametrize("just_read", ["child", "parent", "root"])
def test_a_child_and_its_parent_that_end_during_a_sample_count_once(
    monkeypatch, just_read, parent_ends
):
    watched_family, real_sample = family.Family(), ProcessTrack.sample
    with running(python(THREE_GENERATIONS), stdin=subprocess.PIPE) as root:

        def end_one():
            print(file=root.stdin, flush=True)
            said.append(root.stdout.readline())

        def sample(track):
            is_there = real_sample(track)
            if track.task.pid == pids[just_read] and not said:
                end_one()
                if parent_ends == "at once":
                    end_one()
            return is_there

        said = []
        child, parent = map(int, root.stdout.readline().split())
        pids = {"child": child, "parent": parent, "root": root.pid}
        watched_family.add(pids.values())  # a job's processes are found in any order
        watched_family.sample()
        monkeypatch.setattr(ProcessTrack, "sample", sample)
        watched_family.sample()
        if parent_ends != "at once":
            end_one()
        watched_family.sample()
    assert watched_family.report(1).cpu_seconds == pytest.approx(float(said[1]), abs=TICKS)


def test_a_process_that_is_read_while_it_is_reaped_counts_once(monkeypatch):
    """For that moment, which no test can hold, the kernel gives 0 as its parent."""
    watched_family = family.Family()
    with running(python(THREE_GENERATIONS), stdin=subprocess.PIPE) as root:
        child, _ = map(int, root.stdout.readline().split())
        watched_family.add([root.pid])
        watched_family.sample()
        monkeypatch.setattr(watched_family.living[child].task, "ppid", Mock(return_value=0))
        watched_family.sample()
        print("\n", file=root.stdin, flush=True)
        assert root.stdout.readline() == "reaped\n"
        kernel_seconds = float(root.stdout.readline())
        watched_family.sample()
    assert watched_family.report(1).cpu_seconds == pytest.approx(kernel_seconds, abs=TICKS)


def test_the_first_search_of_a_busy_machine_does_not_put_off_the_second_sample(monkeypatch):
    real_sample, pauses = family.Family.sample, []

    def sample(self):
        end = time.process_time() + (0 if self.samples else 0.1)
        while time.process_time() < end:
            pass
        real_sample(self)

    def pause(signals, seconds):
        pauses.append(seconds)
        return real_pause(signals, seconds)

    real_pause = signal.sigtimedwait
    monkeypatch.setattr(family.Family, "sample", sample)
    monkeypatch.setattr(signal, "sigtimedwait", pause)
    with running(["sleep", "60"]) as sleeper:
        watch.watch_pid(sleeper.pid, watch.Pace(1, 0.05))
    assert pauses[0] <= 0.05


def test_no_process_outlasts_its_run():
    for _ in range(20):
        run = watch.watch_command(["sh", "-c", "exit 7"], watch.Pace(60, 0.1), None)
        ((node,), (process,)) = run.nodes, run.processes
        assert process.elapsed_seconds <= node.elapsed_seconds <= round(run.wall_seconds, 2)


def test_past_the_limit_of_rows_the_total_stays_whole(monkeypatch, capsys):
    monkeypatch.setattr(family, "MAX_ENDED_THREADS", 1)
    loop = ["sh", "-c", 'for i in 1 2 3 4; do "$@"; done; :', "sh", *python("burn(0.2)")]
    before = sum(os.times()[2:4])
    (node,) = watch.watch_command(loop, watch.Pace(60, 0.02), None).nodes
    assert node.cpu_seconds == pytest.approx(sum(os.times()[2:4]) - before, abs=TICKS)
    assert node.observed_processes == 2
    assert "CPU totals are whole" in capsys.readouterr().err


def test_peak_memory_affinity_and_staying_on_one_cpu():
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    node, _ = watched(f"""
spike = b"x" * (80 << 20)
del spike
for cpu in {cpus[0]}, {cpus[1]}, {cpus[0]}:
    os.sched_setaffinity(0, [cpu])
    for _ in range(25):
        burn(0.01), time.sleep(0.015)
tell()
""")
    (process,) = node["processes"]
    (thread,) = process["threads"]
    assert 80 << 20 < process["peak_memory_bytes"] < 120 << 20
    assert process["affinity"] == thread["affinity"] == str(cpus[0])
    assert 0.2 < thread["same_cpu_seconds"] < thread["elapsed_seconds"] - 0.6


def test_a_pid_counts_only_the_time_watched_and_a_zombie_is_ordinary():
    code = """
if os.fork() == 0:
    os._exit(0)
burn(0.5)
print(flush=True)
time.sleep(60)
"""
    with running(python(code)) as child:
        child.stdout.readline()
        result = as_json("topology", "--pid", child.pid, "--seconds", 0.5)
    parent, zombie = sorted(result["nodes"][0]["processes"], key=lambda p: p["pid"] != child.pid)
    assert parent["threads"][0]["active_percent"] == 0
    assert parent["elapsed_seconds"] >= 0.5
    assert (zombie["parent_pid"], zombie["peak_memory_bytes"]) == (child.pid, None)


def test_a_busy_pid_has_the_share_that_the_kernel_gave_it():
    with running(python("burn(60)")) as child:
        kernel = psutil.Process(child.pid)
        before = sum(kernel.cpu_times()[:2])
        (node,) = watch.watch_pid(child.pid, watch.Pace(1, 0.1)).nodes
        used = sum(kernel.cpu_times()[:2]) - before
    (thread,) = node.processes[0].threads
    assert thread.time_seconds == pytest.approx(used, abs=2 * TICKS)
    assert thread.active_percent == pytest.approx(100 * used / thread.elapsed_seconds, abs=12)


def test_a_process_works_on_after_its_first_thread_has_left():
    node, _ = watched("""
import ctypes
threading.Thread(target=lambda: (time.sleep(1), tell(), os._exit(0))).start()
time.sleep(0.3)
ctypes.CDLL(None).pthread_exit(0)
""")
    first, second = node["processes"][0]["threads"]
    assert first["end_before_seconds"] > second["end_before_seconds"]
    assert node["elapsed_seconds"] >= 1


def test_another_accounts_process_is_shown_without_privileges():
    need_root()
    need("setpriv")
    with running(["setpriv", "--reuid=54321", "sleep", "60"]) as child:
        eventually(lambda: psutil.Process(child.pid).name() == "sleep")
        options = ["--pid", str(child.pid), "--seconds", "0.3", "--format", "json"]
        argv = ["setpriv", "--bounding-set=-all", *JOBMOND, "topology", *options]
        result = json.loads(subprocess.check_output(argv, env=environment()))
    (process,) = result["nodes"][0]["processes"]
    assert (process["name"], process["threads"][0]["active_percent"]) == ("sleep", 0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_prints_the_report_and_ends_the_command(stop):
    command = ["sh", "-c", "sleep 0.3; echo ready; exec sleep 60"]
    argv = [*JOBMOND, "topology", "--format", "json", "--", *command]
    with running(argv, stderr=subprocess.PIPE, env=environment()) as watcher:
        assert watcher.stderr.readline() == "ready\n"
        watcher.send_signal(stop)
        result = json.loads(watcher.communicate(timeout=30)[0])
    assert (watcher.returncode, result["is_whole"]) == (0, False)
    assert not psutil.pid_exists(result["nodes"][0]["processes"][0]["pid"])


def test_a_terminal_shows_progress():
    ours, theirs = os.openpty()
    argv = [*JOBMOND, "topology", "--pid", str(os.getpid()), "--seconds", "30"]
    with running(argv, stderr=theirs, env=environment()), open(ours, "rb", 0) as terminal:
        os.close(theirs)
        assert b"watched for 0:00:0" in terminal.read(200)


def test_a_failed_command_is_reported_and_keeps_its_own_options():
    result = as_json("topology", "--", "sh", "-c", 'echo "$@"; exit 3', "sh", "--pid", "--", "jobs")
    assert result["exit_code"] == 3
    assert result["stderr"] == "--pid -- jobs\njobmond: sh failed (exit 3)\n"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "give one of"),
        (["--pid", 1, "--", "true"], 2, "give one of"),
        (["--pid", 1, "--seconds", "nan"], 2, "must be from"),
        (["-o", "/absent/x.json", "--", "true"], 2, "cannot write"),
        (["--pid", 2**22], 1, "no process"),
        (["--job", "987654321.head"], 1, "has no process on this machine"),
        (["--", "/absent"], 1, "cannot run /absent"),
        (["/absent"], 1, "cannot read /absent"),
    ],
)
def test_errors_are_one_line(arguments, status, cause):
    done = jobmond("topology", *arguments)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)
    assert cause in done.stderr


def test_cpu_ranges():
    assert [cpu_ranges(cpus) for cpus in ([], [4], [8, 0, 1, 2])] == [None, "4", "0-2,8"]


def test_a_lone_srun_task_is_no_rank():
    task = {"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "4"}
    assert rank_and_size({"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "1"}) == (None, None)
    assert rank_and_size({"SLURM_PROCID": "0"}) == (None, None)
    assert rank_and_size(task) == (3, 4)
    assert rank_and_size({**task, "PMI_RANK": "9", "PMI_SIZE": "x"}) == (9, None)

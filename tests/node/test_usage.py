"""A job's figures from poll to poll, on a made-up node."""

import json

import pytest

from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond_node.procfs import Proc
from tests.node.machine import write

MIB = 1 << 20
V1_JOB = "slurm/uid_1001/job_7"
V2_JOB = "system.slice/slurmstepd.scope/job_7"


@pytest.fixture
def shell(machine):
    """Job 7: slurmstepd 10, shell 11 with 1 s, its child 12 with 20 s, and grandchild 13 with 5."""
    machine.step(10, "7.batch", cpu=9)
    machine.process(11, parent=10, cpu=1, io=(0, 0))
    machine.process(12, parent=11, cpu=20, io=(100, 200))
    machine.process(13, parent=12, cpu=5)
    assert machine.poll()["7"]["cpu_seconds"] == 26
    machine.wait(60)
    return machine


def after(machine, *keys):
    job = machine.poll()["7"]
    return tuple(job.get(key) for key in keys)


def test_children_that_were_waited_for_count_once(shell):
    shell.end(12, 13)
    shell.process(11, parent=10, cpu=1, children=55, io=(150, 200))
    figures = after(shell, "cpu_seconds", "cores_busy", "disk_read_bytes", "disk_written_bytes")
    assert figures == (56, 0.5, 150, 200)


def test_children_that_nobody_waited_for_keep_their_time(shell):
    shell.end(12, 13)
    assert after(shell, "cpu_seconds", "cores_busy", "disk_read_bytes") == (26, 0, 100)


def test_a_zombie_has_its_time_but_is_no_process(shell):
    shell.process(13, parent=12, cpu=6, state="Z")
    assert after(shell, "cpu_seconds", "processes") == (27, 2)


def test_a_reused_pid_is_another_process(shell):
    shell.process(13, parent=12, cpu=2, start=1030)
    assert after(shell, "cpu_seconds") == (28,)
    shell.process(13, "unrelated", cpu=500, start=1050)
    assert after(shell, "cpu_seconds", "processes") == (28, 2)


def test_a_child_that_ends_during_a_poll_counts_once(shell, monkeypatch):
    read_stat, reads = Proc.stat, []

    def stat(proc, pid, tid=None):
        reads.append(pid)
        if pid == 13 and reads.count(13) == 2:  # its parent has just been read, without its time
            shell.end(13)
            shell.process(12, parent=11, cpu=20, children=5)
        return read_stat(proc, pid, tid)

    monkeypatch.setattr(Proc, "stat", stat)
    assert after(shell, "cpu_seconds", "processes") == (26, 2)
    assert after(shell, "cpu_seconds") == (26,)


def test_time_carries_over_from_step_to_step_but_not_over_a_requeue(shell):
    shell.end(10, 11, 12, 13)
    assert shell.poll() == {}
    shell.step(20, "7.1", start=1050, children=4)
    assert after(shell, "cpu_seconds") == (30,)
    shell.end(20)
    shell.step(30, "7.batch", start=1055)
    shell.process(31, parent=30, start=1055, cpu=2, env={"SLURM_RESTART_COUNT": 1})
    assert after(shell, "cpu_seconds") == (2,)


def test_peak_memory_outlives_the_processes_that_held_it(shell):
    shell.process(12, parent=11, cpu=20, memory=30 * MIB)
    shell.process(13, parent=12, cpu=5, memory=20 * MIB)
    assert after(shell, "memory_used_bytes", "peak_memory_bytes") == (50 * MIB, 50 * MIB)
    shell.end(13)
    assert after(shell, "memory_used_bytes", "peak_memory_bytes") == (30 * MIB, 50 * MIB)
    shell.process(12, parent=11, cpu=20, memory=30 * MIB, peak=90 * MIB)
    assert after(shell, "peak_memory_bytes") == (90 * MIB,)


def test_ranks_pinned_to_one_core_show(shell):
    for pid in range(20, 40):
        shell.process(pid, parent=11, cpu=3, state="R", cpus=["2"])
    assert after(shell, "load", "busy_processes", "busy_cpus_allowed") == (20, 20, 1)


def test_threads_bound_to_their_own_cores_are_not_pinned_to_one(shell):
    shell.process(20, parent=11, cpu=170, threads="RRRS", cpus=["0", "1", "2", "3"])
    assert after(shell, "load", "threads", "busy_processes", "busy_cpus_allowed") == (3, 7, 1, 3)


def test_what_cannot_be_read_is_left_out(machine):
    machine.step(9, "7.batch")
    machine.process(10, parent=9)
    assert after(machine, "cores", "disk_read_bytes", "busy_cpus_allowed") == (None, None, None)


def test_check_names_the_missing_capability(machine):
    write(machine.proc / "self", {"status": "CapEff:\t0000000000080000\n"})
    (finding,) = machine.backend.check()
    assert finding.text.endswith("grant CAP_DAC_READ_SEARCH")
    write(machine.proc / "self", {"status": "CapEff:\t0000000000080004\n"})
    assert list(machine.backend.check()) == []


COUNTERS = ("cores", "cpu_seconds", "memory_used_bytes", "peak_memory_bytes", "disk_read_bytes")


def test_cgroup_v1_counters_come_before_the_processes(machine):
    controllers = ("cpu,cpuacct", "memory", "cpuset")
    listing = "\n".join(f"2:{name}:/{V1_JOB}/step_0" for name in controllers)
    machine.process(10, cpu=1, memory=MIB, io=(5, 6), cgroup=listing)
    write(machine.cgroups / "cpuacct" / V1_JOB, {"cpuacct.usage": "90500000000\n"})
    write(machine.cgroups / "cpuset" / V1_JOB, {"cpuset.cpus": "0-2,8\n"})
    memory = {
        "memory.stat": "rss 0\ntotal_cache 9000\ntotal_rss 700\ntotal_rss_huge 1\ntotal_shmem 20\n",
        "memory.max_usage_in_bytes": "9999\n",
    }
    write(machine.cgroups / "memory" / V1_JOB, memory)
    assert after(machine, *COUNTERS) == (4, 90.5, 720, 9999, 5)


def test_cgroup_v2_counters_come_before_the_processes(machine):
    machine.process(10, cpu=1, memory=MIB, cgroup=f"0::/{V2_JOB}/step_0/user/task_0")
    files = {
        "cpu.stat": "usage_usec 90500000\nuser_usec 1\n",
        "cpuset.cpus": "\n",
        "cpuset.cpus.effective": "0-63\n",
        "memory.stat": "anon 700\nfile 9000\nshmem 20\nanon_thp 1\n",
        "memory.peak": "9999\n",
        "io.stat": "8:0 rbytes=10 wbytes=1 rios=1\n8:16 rbytes=30 wbytes=2 rios=1\n",
    }
    write(machine.cgroups / V2_JOB, files)
    assert after(machine, *COUNTERS) == (None, 90.5, 720, 9999, 40)
    write(machine.cgroups / V2_JOB, {"cpu.stat": "usage_usec 2000000\n"})  # made anew
    assert after(machine, "cpu_seconds") == (92.5,)


@pytest.mark.parametrize(
    ("devices", "listed", "expected"),
    [
        (None, ("8:0", "253:0"), 10),
        ("252 device-mapper\n253 virtblk", ("253:0", "253:16", "252:0", "252:1"), 20),
        (None, ("253:0",), 10),
    ],
)
def test_a_volumes_bytes_are_not_added_to_its_disks(machine, devices, listed, expected):
    if devices:
        write(
            machine.proc, {"devices": f"Character devices:\n  1 mem\n\nBlock devices:\n{devices}\n"}
        )
    machine.process(10, cgroup=f"0::/{V2_JOB}/step_0")
    write(
        machine.cgroups / V2_JOB,
        {"io.stat": "".join(f"{device} rbytes=10 wbytes=1\n" for device in listed)},
    )
    assert after(machine, "disk_read_bytes") == (expected,)


def test_a_bad_record_in_a_saved_answer_costs_that_record(shell):
    (answer,) = shell.backend.fetch()
    assert shell.backend.recognise(answer.text()) == ["survey"]
    survey = json.loads(answer.text())
    survey["jobs"] += [{"id": "8", "scheduler": "slurm", "cpu_seconds": "much"}, 5]
    snapshot = shell.backend.read([Answer("survey", json.dumps(survey).encode())], None)
    assert ([job.id for job in snapshot.jobs], snapshot.skipped) == (["7"], 2)
    with pytest.raises(ReadError, match="no survey"):
        shell.backend.read([Answer("survey", b"[]")], None)


def test_a_cgroup_that_outlives_a_gap_between_steps_counts_once(machine):
    for pid, seconds in ((10, 100), (20, 101)):
        machine.wait(60)
        machine.process(pid, cgroup="2:cpuacct:/torque/7.head")
        write(machine.cgroups / "cpuacct/torque/7.head", {"cpuacct.usage": f"{seconds}000000000"})
        assert after(machine, "cpu_seconds") == (seconds,)
        machine.end(pid)
        assert machine.poll() == {}
        assert machine.figures["departed"] == f"torque,7,{seconds}"

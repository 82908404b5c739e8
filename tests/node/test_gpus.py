"""GPUs, from public captures of nvidia-smi and from stand-ins."""

import csv
import subprocess

import pytest

from jobmond_node import nvidia, survey
from tests.node.machine import backend, uuid, write
from tests.support import eventually, is_gone, public_sample

MIB = 1 << 20


def start(machine, job, *pids, **env):
    machine.step(10 * job, f"{job}.batch")
    for pid in pids:
        machine.process(pid, parent=10 * job, env=env)


def now(machine, *keys):
    return {job: tuple(figures[key] for key in keys) for job, figures in machine.poll().items()}


def replayed(name, query):
    """The capture's columns that the query asks for, without their units."""
    with public_sample(f"gpu/{name}.csv").open() as file:
        heading, *rows = csv.reader(file, skipinitialspace=True)
    names = [title.split(" [")[0] for title in heading]
    places = [names.index(field) for field in query.partition("=")[2].split(",")]
    cells = (
        [
            row[n].rpartition(" ")[0] if "[" in heading[n] and "[" not in row[n] else row[n]
            for n in places
        ]
        for row in rows
    )
    return "".join(", ".join(row) + "\n" for row in cells)


@pytest.mark.parametrize(
    ("capture", "pids", "busy", "mebibytes"),
    [
        ("h100-busy", (11327, 11328, 11345), 1, 19798),
        ("h100-busy", (11345,), None, 15690),  # shared with two others
        ("h200-mig-busy", (12249, 12250, 12267), None, 16890),
        ("l40s-idle", (777,), 0, 0),  # which reads 100%
    ],
)
def test_the_public_captures(machine, capture, pids, busy, mebibytes):
    processes = replayed(f"{capture}.apps", nvidia.PROCESSES) if "busy" in capture else ""
    machine.smi.says(replayed(f"{capture}.gpu", nvidia.CARDS), processes)
    start(machine, 7, *pids, SLURM_JOB_GPUS="0")
    job = machine.poll()["7"]
    assert (job["gpus_held"], job["gpus_busy"], job["gpu_memory_bytes"]) == (
        1,
        busy,
        mebibytes * MIB,
    )
    assert (job["gpu_watts"] is None) == (busy is None) and machine.figures["gpu_watts"] > 10
    assert machine.figures["gpus_busy"] == {"h1": 1, "h2": None, "l4": 0}[capture[:2]]


def test_totals_over_a_jobs_life_and_across_a_restart(machine):
    start(machine, 7, 71, SLURM_JOB_GPUS="0,1", CUDA_VISIBLE_DEVICES="0,1")
    for percent in (90, 90, 30):
        machine.smi.has((percent, 71), (0,), (0,))
        machine.poll()
        machine.wait(60)
    restarted = backend(NODE_PROC_ROOT=machine.proc, BATCH_PATH=str(machine.smi.folder))
    restarted.restore_state(machine.backend.save_state())
    machine.backend = restarted
    machine.wait(3600)  # of which nothing is known
    job = machine.poll()["7"]
    totals = [job[key] for key in ("gpu_seconds", "gpu_measured_seconds", "gpu_energy_joules")]
    assert totals == [60 * 1.2, 240, 60 * (280 + 160)]
    assert (job["gpus_used"], job["gpu_samples"], job["peak_gpu_memory_bytes"]) == (1, 4, 500 * MIB)
    assert [machine.figures[key] for key in ("gpus_allocated", "gpus_busy", "gpu_watts")] == [
        2,
        0.3,
        210,
    ]


def test_numbers_follow_the_device_files_where_processes_show_that(machine):
    for bus, minor in ((1, 2), (2, 0), (3, 1)):
        write(
            machine.proc / f"driver/nvidia/gpus/0000:0{bus}:00.0",
            {"information": f"Device Minor: \t {minor}\n"},
        )
    start(machine, 7, 71, SLURM_JOB_GPUS="2")
    start(machine, 8, 81, SLURM_JOB_GPUS="0")
    machine.smi.has((80, 71), (0,), (0,))
    assert now(machine, "gpus_held", "gpus_busy") == {"7": (1, 0.8), "8": (1, 0)}


def test_no_environment_changes_another_jobs_figures(machine):
    start(machine, 7, 71, SLURM_JOB_GPUS="0")
    start(machine, 8, 81, SLURM_JOB_GPUS="0,9,x", CUDA_VISIBLE_DEVICES=uuid(0))
    machine.process(99, env={"SLURM_JOB_ID": "7", "SLURM_JOB_GPUS": "1"})
    machine.smi.has((80, 71), (0,))
    assert now(machine, "gpus_held", "gpus_busy") == {"7": (1, 0.8), "8": (1, None)}


@pytest.mark.parametrize(
    ("env", "cards", "expected"),
    [
        ({"CUDA_VISIBLE_DEVICES": uuid(1)}, [(90, 5), (0,)], (1, 0)),
        ({"CUDA_VISIBLE_DEVICES": "0"}, [(0,), (0,)], (None, None)),
        ({"CUDA_VISIBLE_DEVICES": "MIG" + uuid(5)[3:]}, [(0,)], (1, None)),
        ({"SLURM_JOB_GPUS": "0", "SLURM_STEP_GPUS": "1"}, [(90, 5), (0,)], (1, 0)),
        ({"SLURM_SHARDS_ON_NODE": "2"}, [(90, 71)], (1, None)),
        ({"SLURM_JOB_GPUS": "0"}, [(90, "[N/A]")], (1, None)),
        ({"SLURM_GPUS_ON_NODE": "2"}, [(90, 71), (0,), (0,)], (2, 0.9)),
        ({"SLURM_GPUS_ON_NODE": "1"}, [(90, 5), (0,)], (1, None)),  # 5 may be MPS's server
        ({}, [(0,), (40, 71)], (1, 0.4)),
    ],
)
def test_which_gpus_are_a_jobs(machine, env, cards, expected):
    start(machine, 7, 71, **env)
    machine.smi.has(*cards)
    assert now(machine, "gpus_held", "gpus_busy") == {"7": expected}


def start_tasks(machine, tasks, names):
    """As `srun -n4 --gpus-per-task=1` does on a node that has no batch script."""
    machine.step(70, "7.0")
    for task in tasks:
        env = {"SLURM_STEP_GPUS": task, "CUDA_VISIBLE_DEVICES": names(task)}
        machine.process(71 + task, parent=70, env={"SLURM_GPUS_ON_NODE": 4, **env})


@pytest.mark.parametrize("names", [lambda task: 0, uuid], ids=["numbers", "uuids"])
def test_each_task_names_only_its_own_gpu(machine, names):
    start_tasks(machine, range(4), names)
    machine.process(79, parent=71, env={"SLURM_STEP_GPUS": 5, "SLURM_GPUS_ON_NODE": 6})
    machine.smi.has((80, 71), (0,), (0,), (0,), (90, 5), (0,))
    assert now(machine, "gpus_held", "gpus_busy", "gpu_watts") == {"7": (4, 0.8, 210 + 3 * 50)}
    assert machine.figures["gpus_allocated"] == 4


@pytest.mark.parametrize("names", [lambda task: 0, uuid], ids=["numbers", "uuids"])
def test_a_step_still_holds_the_gpus_of_its_tasks_that_have_ended(machine, names):
    start_tasks(machine, [2], names)
    machine.smi.has((0,), (0,), (80, 73), (0,))
    assert now(machine, "gpus_held", "gpus_busy") == {"7": (4, 0.8)}


def test_two_slices_of_one_card_keep_their_memory_and_doubt_is_no_sample(machine):
    slices = ",".join("MIG" + uuid(n)[3:] for n in (5, 6))
    start(machine, 7, 71, CUDA_VISIBLE_DEVICES=slices)
    machine.smi.says(
        f"{uuid(0)}, 00000000:01:00.0, [N/A], 900, 9000, 80\n", f"{uuid(0)}, 71, 900\n"
    )
    assert now(machine, "gpus_busy", "gpu_memory_bytes") == {"7": (None, 900 * MIB)}
    start(machine, 8, 81, SLURM_JOB_GPUS="0")
    for card in [(0,), (95, 404), (95, 405)]:  # tasks that end before they are looked for
        machine.smi.has(card)
        samples = now(machine, "gpu_samples")["8"]
    assert samples == (0,)


def test_torques_file_of_gpus(machine, tmp_path):
    (tmp_path / "7.headgpu").write_text("node1-gpu1\nnode1-gpu2\n")
    machine.process(50, "pbs_mom", uid=0)
    machine.process(
        51, parent=50, env={"PBS_JOBID": "7.head", "PBS_GPUFILE": tmp_path / "7.headgpu"}
    )
    machine.smi.has((90, 5), (50, 51), (0,))
    assert now(machine, "gpus_held", "gpus_busy") == {"7": (2, 0.5)}


@pytest.mark.parametrize(
    "script",
    [
        "exit 9",
        "echo mismatch; exit 18",
        "echo Unable to determine the device handle",
        "exec sleep 60",
    ],
)
def test_a_sick_driver_costs_only_the_gpus_figures(machine, monkeypatch, script):
    monkeypatch.setattr(survey, "GPU_SECONDS", 1)
    start(machine, 7, 71, SLURM_JOB_GPUS="0")
    machine.smi.has((50, 71))
    machine.poll()
    machine.smi.script(script)
    machine.wait(60)
    job = machine.poll()["7"]
    assert (job["processes"], job["gpus_busy"], job["gpu_measured_seconds"]) == (1, None, 0)
    assert job["gpus_held"] == 1
    assert machine.figures["gpus_busy"] is None and "GPUs' figures" in machine.problems[0]
    machine.smi.has((50, 71))
    eventually(lambda: machine.poll()["7"]["gpus_busy"] == 0.5)


def test_a_child_that_cannot_be_killed_gets_no_successor(machine, monkeypatch):
    monkeypatch.setattr(survey, "GPU_SECONDS", 0.1)
    monkeypatch.setattr("jobmond.toolkit.runner._kill_group", lambda child: None)
    machine.backend.runner.timeout = 0.1
    machine.smi.script("exec sleep 60")
    eventually(lambda: machine.poll() or "timed out" in machine.problems[0])
    for _ in range(5):
        machine.poll()
    [child] = (machine.smi.folder / "calls").read_text().split()
    subprocess.run(["kill", child], check=True)
    eventually(lambda: is_gone(int(child)) and not nvidia._asking.locked())


def test_a_node_without_gpus_is_quiet(machine, monkeypatch):
    start(machine, 7, 71)
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", None)  # so that any command would fail the poll
        assert machine.poll()["7"]["gpus_held"] is None
        assert machine.problems == []
    machine.smi.script("echo no driver; exit 9")
    machine.poll()
    assert (machine.problems, machine.figures["gpus_allocated"]) == ([], None)

"""Lost cards and dead drivers, with an nvidia-smi that fails as the real one is reported to."""

import shutil
from urllib.parse import unquote

import pytest

from jobmond_node import nvidia, survey
from tests.node.machine import backend, bus, uuid, write
from tests.node.test_gpus import now, start
from tests.support import eventually

NO_DRIVER = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."
CARDS = (80, 71), (0,), (0,), (30, 91)


def health(machine):
    pairs = (pair.partition("=") for pair in machine.figures["gpu_health"].split())
    return {key: unquote(value) for key, _, value in pairs}


def in_place_of_the_row(smi, number, row):
    rows = (smi.folder / "cards").read_text().splitlines(keepends=True)
    rows[number] = row
    write(smi.folder, {"cards": "".join(rows)})


def as_figures(text):
    row = f"{uuid(1)}, 0000{bus(1)}" + f", {text}" * 4 + "\n"
    return lambda smi: in_place_of_the_row(smi, 1, row)


LOSSES = {
    "only the error": lambda smi: smi.loses(1),
    "only the error, exit 15": lambda smi: smi.loses(1, status=15),
    "the error and the others": lambda smi: smi.loses(1, status=0, lists_others=True),
    "those, and a failure": lambda smi: smi.loses(1, lists_others=True),
    "left out": lambda smi: in_place_of_the_row(smi, 1, ""),
    "a row without names": lambda smi: in_place_of_the_row(
        smi, 1, ", ".join(["[GPU is lost]"] * 6) + "\n"
    ),
    "a row that is cut": lambda smi: in_place_of_the_row(smi, 1, f"{uuid(1)}, 0000\n"),
    "lost": as_figures("[GPU is lost]"),
    "reset": as_figures("[GPU requires reset]"),
    "errors": as_figures("[Unknown Error]"),
}


@pytest.mark.parametrize("known_from", ["the bus", "the driver", "an earlier poll"])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_card_costs_only_its_own_figures(machine, loss, known_from):
    start(machine, 6, 61, SLURM_JOB_GPUS="1")
    start(machine, 7, 71, SLURM_JOB_GPUS="0")
    start(machine, 8, 81, SLURM_JOB_GPUS="2")
    start(machine, 9, 91, SLURM_JOB_GPUS="3")
    machine.smi.has(*CARDS)
    if known_from == "an earlier poll":
        machine.poll()
    for number in range(4):
        if known_from == "the bus":
            machine.device(number)
        elif known_from == "the driver":
            write(machine.proc / "driver/nvidia/gpus" / bus(number), {})
    LOSSES[loss](machine.smi)
    assert now(machine, "gpus_held", "gpus_busy", "gpu_memory_bytes") == {
        "6": (1, None, None),
        "7": (1, 0.8, 500 << 20),
        "8": (1, 0, 0),
        "9": (1, 0.3, 500 << 20),
    }
    sums = [machine.figures[name] for name in ("gpus_allocated", "gpus_busy", "gpu_watts")]
    assert sums == [4, pytest.approx(1.1), 210 + 50 + 110]
    cause = health(machine)["cause"]
    assert health(machine) == {"cards": "4", "missing": "1", "buses": bus(1), "cause": cause}
    assert machine.problems == [f"no answer from 1 of 4 GPUs ({bus(1)}): {cause}"]
    machine.smi.has(*CARDS)
    assert now(machine, "gpus_busy")["6"] == (0,)
    assert (machine.figures["gpu_health"], machine.problems) == ("cards=4 missing=0", [])


def test_a_card_that_the_scheduler_never_saw_has_no_number(machine):
    for number in range(4):
        machine.device(number)
    start(machine, 8, 81, SLURM_JOB_GPUS="1")
    start(machine, 9, 91, SLURM_JOB_GPUS="2")
    machine.smi.has(*CARDS)
    LOSSES["left out"](machine.smi)
    assert now(machine, "gpus_held", "gpus_busy") == {"8": (1, 0), "9": (1, 0.3)}


@pytest.mark.parametrize(
    ("message", "status", "calls"),
    [
        (NO_DRIVER, 9, 1),
        ("Failed to initialize NVML: Driver/library version mismatch", 18, 1),
        ("No devices were found", 6, 3),
        ("Failed to initialize NVML: Unknown Error", 255, 3),
    ],
)
def test_a_driver_that_is_dead_from_the_start(machine, message, status, calls):
    machine.device(0)
    machine.device(1, kind="0x030000", driver="../drivers/nouveau")
    start(machine, 7, 71, SLURM_JOB_GPUS="0")
    machine.smi.script(f'echo "{message}"; exit {status}')
    assert now(machine, "processes", "gpus_busy") == {"7": (1, None)}
    cause = f"nvidia-smi failed (exit {status}): {message}"
    assert machine.problems == [f"the GPUs' figures are left out: {cause}"]
    buses = f"{bus(0)};{bus(1)}"
    assert health(machine) == {"cards": "2", "missing": "2", "buses": buses, "cause": cause}
    assert len((machine.smi.folder / "calls").read_text().split()) == calls


def test_other_devices_and_cards_that_are_set_aside_are_not_missed(machine):
    machine.device(1, kind="0x040300")  # sound
    machine.device(2, kind="0x068000")  # an NVSwitch
    machine.device(3, vendor="0x1a03", kind="0x030000")  # the board's own graphics
    machine.device(4, driver="../drivers/vfio-pci")
    machine.device(5, physfn=f"../{bus(0)}")
    machine.smi.script(f'echo "{NO_DRIVER}"; exit 9')
    machine.poll()
    assert (machine.figures["gpu_health"], machine.problems) == (None, [])
    for number, answer in ((0, "No"), (6, "Yes")):
        machine.device(number)
        information = {"information": f"Device Minor: \t {number}\nGPU Excluded:\t {answer}\n"}
        write(machine.proc / "driver/nvidia/gpus" / bus(number), information)
    machine.smi.has((0,))
    machine.backend = backend(**machine.settings)
    machine.poll()
    assert (machine.figures["gpu_health"], machine.problems) == ("cards=1 missing=0", [])


def test_a_card_that_leaves_the_bus_is_still_missed(machine):
    machine.device(0)
    machine.smi.has((0,))
    machine.poll()
    shutil.rmtree(machine.pci)
    machine.smi.script("echo No devices were found; exit 6")
    machine.poll()
    assert health(machine)["buses"] == bus(0)


def test_a_warning_or_one_bad_sensor_is_no_loss(machine):
    start(machine, 7, 71)
    machine.smi.has((80, 71))
    in_place_of_the_row(
        machine.smi, 0, f"{uuid(0)}, 0000{bus(0)}, 80, 500, 9000, [Unknown Error]\n"
    )
    warning = f"WARNING: infoROM is corrupted at gpu {bus(0)}"
    rows = "case $1 in --query-gpu=*) cat cards ;; *) cat processes ;; esac"
    machine.smi.script(f"{rows}; echo {warning}; exit 14")
    assert now(machine, "gpus_busy", "gpu_watts") == {"7": (0.8, None)}
    assert machine.figures["gpu_health"] == "cards=1 missing=0"
    assert machine.problems == [f"nvidia-smi failed (exit 14): {warning}"]


def test_a_card_whose_processes_are_unknown_is_not_idle_for_its_job(machine):
    start(machine, 7, 71, SLURM_JOB_GPUS="0")
    machine.smi.has((80,))
    machine.smi.script("case $1 in --query-gpu=*) cat cards ;; *) exit 3 ;; esac")
    assert now(machine, "gpus_busy", "gpu_memory_bytes") == {"7": (None, None)}
    assert (machine.figures["gpus_busy"], health(machine)["missing"]) == (0.8, "0")
    assert machine.problems == ["nvidia-smi failed (exit 3): no message"]


def test_a_slow_answer_is_no_loss_until_three_polls_have_had_none(machine, monkeypatch):
    machine.smi.has((0,))
    machine.poll()
    monkeypatch.setattr(survey, "GPU_SECONDS", 0)
    eventually(lambda: not nvidia._asking.locked())
    missing = []
    with nvidia._asking:  # as while one hangs
        for _ in range(4):
            machine.poll()
            missing.append(health(machine)["missing"])
            assert machine.figures["gpus_busy"] is None and "not answered" in machine.problems[0]
    assert missing == ["0", "0", "1", "1"]

"""Flags in the job's own style. The fields are as Slurm 22.05 and 24.11 print them."""

import pytest

from jobmond.model import Request
from jobmond.toolkit.runs import from_job, to_job
from jobmond_slurm import sacct
from tests.slurm.test_listings import SAVED, one_job
from tests.standins import backend, jobs_in

GIB = 1 << 30
LESS = Request(None, None, 4 * GIB)


def asking(tasks, each, memory, total, nodes=1, cores=None, **more):
    fields = {
        "NumTasks": str(tasks),
        "cpus-per-task": str(each),
        "MinMemory": memory,
        "tres-alloc": f"cpu={cores or tasks * each},mem={total},node={nodes}",
        "NodeList": f"n[1-{nodes}]",
    }
    return one_job(**fields, **{name.replace("_", "-"): text for name, text in more.items()})


@pytest.mark.parametrize(
    "job, request_, flags",
    [
        (
            asking(1, 16, "64G", "64G"),
            Request(60, 1, GIB),
            "--time=0:01:00 --cpus-per-task=1 --mem=1G",
        ),
        (asking(8, 1, "2G", "16G"), LESS, "--mem-per-cpu=512M"),
        (asking(8, 1, "2G", "16G"), Request(None, None, 32 * GIB), "--mem-per-cpu=4G"),
        (asking(4, 4, "1G", "16G"), LESS._replace(cores=8), "--cpus-per-task=2 --mem-per-cpu=512M"),
        (asking(1, 4, "4G", "16G"), Request(cores=2), "--cpus-per-task=2 --mem-per-cpu=8G"),
        (asking(1, 4, "4G", "16G"), LESS, "--cpus-per-task=4 --mem-per-cpu=1G"),
        (asking(8, 1, "16G", "32G", nodes=2), LESS, "--mem=4G"),
        (asking(8, 1, "4G", "32G", nodes=2), LESS, "--mem-per-cpu=1G"),
        (asking(5, 1, "4G", "20G", nodes=2), LESS, None),  # one node has fewer cores
        (asking(1, 1, "16G", "16G"), LESS._replace(time_limit_seconds=60), "--time=0:01:00"),
        (asking(1, 1, "1G", "16G", cores=16), LESS._replace(cores=2), "--mem-per-cpu=256M"),
        (asking(1, 4, "0", "64G"), LESS, "--mem=4G"),
        (asking(1, 4, "16G", "16G", JobArrayID="1+0"), LESS, None),
    ],
)
def test_cores_and_memory(job, request_, flags):
    assert backend("slurm").flags_for(to_job(from_job(job)), request_) == flags


@pytest.mark.parametrize(
    "tasks, asked, flags",
    [
        (1, {"tres_per_job": "gres/gpu:4"}, "--gpus=1"),
        (1, {"tres_per_job": "gres:gpu:a100:4"}, "--gpus=a100:1"),
        (1, {"tres_per_node": "gres/gpu:a100:4"}, "--gres=gpu:a100:1 --gpus-per-node=a100:1"),
        (1, {"tres_per_node": "gres/gpu:4,gres/gpu:4"}, "--gres=gpu:1 --gpus-per-node=1"),
        (
            1,
            {"tres_per_job": "gres:gpu:4", "mem_per_tres": "gres:gpu:4096"},
            "--mem-per-gpu=16G --gpus=1",
        ),
        (1, {"tres_per_node": "gres/gpu:4,gres/scratch:10"}, None),
        (1, {"tres_per_task": "gres/gpu=4"}, None),
        (4, {"tres_per_job": "gres/gpu:4"}, None),
    ],
)
def test_gpus(tasks, asked, flags):
    job = asking(tasks, 4, "16G", "16G", **asked)
    assert (job.gpus, backend("slurm").flags_for(job, Request(gpus=1))) == (4, flags)


@pytest.mark.parametrize("path", sorted(SAVED.glob("s[qc]*-[Oj]*")), ids=lambda path: path.name)
def test_every_form_tells_the_tasks_and_the_style(path):
    job = jobs_in(path)["2"]
    assert (job.tasks, job.dialect) == (5, "mem/cpu")


@pytest.mark.parametrize(
    "asked, flags", [("2Gc", "--mem-per-cpu=1G"), ("8Gn", "--mem=4G"), ("8G", None)]
)
def test_only_an_older_sacct_tells_the_style(asked, flags):
    lines = ["JobID|Start|Elapsed|NCPUS|NNodes|ReqMem", f"1|1700000000|01:00|4|1|{asked}"]
    [run] = sacct.runs(lines, pytest.fail)
    assert (run.tasks, backend("slurm").flags_for(to_job(run), LESS)) == (None, flags)

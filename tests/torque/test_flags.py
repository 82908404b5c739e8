"""Flags in the job's own style, from the listing and from the accounting log."""

import pytest

from jobmond.model import Request
from jobmond.toolkit import runs
from jobmond_torque import accounting_log
from jobmond_torque.jobs import to_job
from tests.standins import backend

GIB = 1 << 30
LESS, MORE = Request(None, None, 2 * GIB), Request(None, None, 64 * GIB)
PRO = "nodect=1 place=free select="


@pytest.mark.parametrize(
    "asked, request_, flags",
    [
        ("nodes=2:ppn=4 mem=32gb", Request(60, None, GIB), "-l walltime=0:01:00 -l mem=2gb"),
        ("nodes=1:ppn=8 mem=32gb", LESS._replace(cores=1), "-l mem=2gb"),
        ("nodes=1:ppn=8 pmem=4gb", LESS, "-l pmem=2gb"),
        ("nodes=1:ppn=8 pmem=1gb", LESS, None),
        ("nodes=1:ppn=8 pmem=4gb", MORE, "-l pmem=8gb"),
        ("nodes=1:ppn=8 pmem=4gb mem=32gb", LESS, None),
        ("nodes=1:ppn=8:gpus=4", Request(gpus=1), "-l nodes=1:ppn=8:gpus=1"),
        ("nodes=1:ppn=8:gpus=4:a100", Request(gpus=1), None),
        (
            f"{PRO}1:ncpus=8:mem=9gb:model=ivy",
            Request(cores=2),
            "-l select=1:ncpus=2:model=ivy:mem=9gb",
        ),
        (
            f"{PRO}1:ncpus=8:mpiprocs=4:mem=9gb",
            LESS._replace(cores=4),
            "-l select=1:ncpus=4:mpiprocs=4:mem=2gb",
        ),
        (f"{PRO}1:ncpus=8:ompthreads=8:mem=9gb", Request(cores=2), None),
        (f"{PRO}2:ncpus=8:mpiprocs=8:mem=9gb", LESS, "-l select=2:ncpus=8:mpiprocs=8:mem=2gb"),
        (f"{PRO}1:ncpus=8:ngpus=4", Request(gpus=1), "-l select=1:ncpus=8:ngpus=1"),
        (f"{PRO}1:ncpus=1:mem=9gb+1:ncpus=8:mem=1gb", LESS, None),
        ("nodect=1 place=pack select=1:ncpus=8:mem=9gb", LESS, None),
    ],
)
def test_flags(asked, request_, flags):
    pairs = [f"Resource_List.{resource}" for resource in asked.split()]
    listed = to_job({"Job_Id": "1", "job_state": "Q", **dict(pair.split("=", 1) for pair in pairs)})
    line = f"01/01/2026 00:00:00;E;1.head;user=user1 start=100 {' '.join(pairs)} end=200"
    [logged] = accounting_log.runs([line], pytest.fail)
    for job in (listed, runs.to_job(logged)):
        assert backend("torque").flags_for(job, request_) == flags

"""The whole command, start-up included, on 10,000 waiting Slurm jobs and an idle gmond.

.venv/bin/python -m tests.bench.first_poll
"""

import os
import subprocess
import time

from tests import labs
from tests.support import JOBMOND, LAB

with labs.slurm() as slurm, labs.Gmond(slurm.folder) as gmond:
    slurm.run(LAB / "slurm-fill-10k")
    command = [*JOBMOND, "--once", "-c", os.devnull, "--target", gmond.address]
    began = time.monotonic()
    with subprocess.Popen(command, env=slurm.env) as child:
        usage = os.wait4(child.pid, 0)[2]
    seconds = time.monotonic() - began
    arrived = sum("monarch_job_0_" in name for name in gmond.values())
    print(
        f"{arrived} records arrived in {seconds:.1f} s; peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB"
    )

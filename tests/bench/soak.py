"""Memory and open files over 40,000 polls of job lists that keep changing, with the history on.

.venv/bin/python -m tests.bench.soak
"""

import contextlib
import logging
import threading
import time

import psutil

from jobmond.config.options import Options
from jobmond.daemon.plan import Plan
from jobmond.daemon.schedule import Schedule
from jobmond.toolkit.network import parse_address
from tests import labs
from tests.bench import workload
from tests.standins import Listener

POLLS = 10_000  # of each backend; enough to outlast the 15 minutes for which jobs are remembered
JOBS = {"slurm": 100, "torque": 60, "sge": 60, "lsf": 60}


def daemon_of(name, gmond, stack):
    """One for each backend, since Torque and Grid Engine both have a `qstat`."""
    replay = workload.replayed(name, JOBS[name], all_differ=name == "slurm")
    settings, _, churn = stack.enter_context(replay)
    folder = stack.enter_context(labs.scratch_folder())
    settings.update(
        STATE_DIRECTORY=folder, SEND_RATE=10**7, BATCH_HOST_TRANSLATE="/n/node/", HIDE_OWNERS=1
    )
    settings["MAX_STRING_METRICS"] = 0  # at this pace, the cap would soon let no new job through
    path = folder / "jobmond.conf"
    path.write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    [pipeline] = Plan(Options(str(path), targets=[parse_address(gmond.address, 0)])).pipelines
    return churn, Schedule(name), pipeline


def main():
    logging.disable()
    with Listener() as gmond, contextlib.ExitStack() as stack:
        daemons = [daemon_of(name, gmond, stack) for name in JOBS]
        me = psutil.Process()
        for number in range(1, POLLS + 1):
            for churn, schedule, pipeline in daemons:
                churn()
                schedule.tick(pipeline)  # the daemon's own, without the wait between two
                packets = []
                while threading.active_count() > 1:  # the sender waits for room in the buffer
                    time.sleep(0.002)
                    packets += gmond.packets()
                assert any(b"_job_0_" in packet for packet in packets + gmond.packets())
            if number % 1000 == 0:
                megabytes = me.memory_info().rss / 1e6
                print(
                    f"{number * len(JOBS):6} polls: {megabytes:.1f} MB, {me.num_fds()} files",
                    flush=True,
                )


if __name__ == "__main__":
    main()

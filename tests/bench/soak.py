"""Memory and open files over 10,000 polls of a job list that keeps changing.

.venv/bin/python -m tests.bench.soak
"""

import logging
import threading

import psutil

from jobmond.assembly import Options
from jobmond.daemon.loop import Plan
from jobmond.daemon.schedule import Schedule
from jobmond.toolkit.network import parse_address
from tests import labs
from tests.bench import workload
from tests.standins import Listener

POLLS = 10_000


def main():
    logging.disable()
    with (
        workload.replayed("slurm", 100, all_differ=True) as (slurm, _, churn_slurm),
        workload.replayed("torque", 60) as (torque, _, churn_torque),
        labs.scratch_folder() as folder,
        Listener() as gmond,
    ):
        path = folder / "jobmond.conf"
        path.write_text(
            f"BATCH_API: slurm, torque\nBATCH_PATH: {slurm['BATCH_PATH']}, {torque['BATCH_PATH']}\n"
            "SEND_RATE: 10000000\nBATCH_HOST_TRANSLATE: /n/node/\nHIDE_OWNERS: 1\n"
        )
        plan = Plan(Options(str(path), targets=[parse_address(gmond.address, 0)]))
        schedules = [(Schedule(one.backend.name), one) for one in plan.pipelines]
        me = psutil.Process()
        for number in range(1, POLLS + 1):
            churn_slurm()
            churn_torque()
            for schedule, one in schedules:  # the daemon's own tick, without the wait between two
                schedule.tick(one)
                for thread in set(threading.enumerate()) - {threading.main_thread()}:
                    thread.join()
                assert any(b"_job_0_" in packet for packet in gmond.packets())
            if number % 1000 == 0:
                megabytes = me.memory_info().rss / 1e6
                print(f"{number:6} polls: {megabytes:.1f} MB, {me.num_fds()} files", flush=True)


if __name__ == "__main__":
    main()

"""Memory and open files over days of polls, with jobs that change, nodes that go out, and failures.

The history, alerts and Prometheus's file are on. The clock is put forward between two polls.

.venv/bin/python -m tests.bench.soak [--polls N]
"""

import argparse
import contextlib
import logging
import threading
import time

import psutil

from jobmond.config.options import Options
from jobmond.daemon import life
from jobmond.daemon.plan import Plan
from jobmond.daemon.schedule import Schedule
from jobmond.daemon.telling import Teller
from jobmond.toolkit.network import parse_address
from tests import labs
from tests.bench import workload
from tests.standins import Listener

JOBS = {"slurm": 100, "torque": 60, "sge": 60, "lsf": 60}
INTERVAL = 120
FAILING = 50  # one poll in so many


def put_clocks_forward():
    wall, steady = time.time, time.monotonic
    ahead = 0
    time.time, time.monotonic = lambda: wall() + ahead, lambda: steady() + ahead
    while True:
        yield
        ahead += INTERVAL


def daemon_of(name, gmond, stack):
    """One for each backend, since Torque and Grid Engine both have a `qstat`."""
    replay = workload.replayed(name, JOBS[name], all_differ=name == "slurm", with_outages=True)
    settings, _, churn = stack.enter_context(replay)
    folder = stack.enter_context(labs.scratch_folder())
    settings.update(
        STATE_DIRECTORY=folder,
        BATCH_POLL_INTERVAL=INTERVAL,
        SEND_RATE=10**7,
        BATCH_HOST_TRANSLATE="/n/node/",
        HIDE_OWNERS=1,
        PROMETHEUS_FILE=folder / "jobmond.prom",
        ALERT_COMMAND="true",
    )
    path = folder / "jobmond.conf"
    path.write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
    plan = Plan(Options(str(path), targets=[parse_address(gmond.address, 0)]))
    [pipeline], schedule = plan.pipelines, Schedule(name)
    schedule.teller = Teller()
    schedule.teller.adopt(plan.site, [pipeline.backend])

    def poll(fails):
        churn()
        for listing in settings["BATCH_PATH"].glob("*.out") if fails else ():
            listing.unlink()
        schedule.tick(pipeline)  # the daemon's own, without the wait between two
        packets = []
        while threading.active_count() > 1:  # the sender waits for room in the buffer
            time.sleep(0.002)
            packets += gmond.packets()
        assert any(b"_job_0_" in packet for packet in packets + gmond.packets()) != fails

    return poll


def main(polls):
    logging.disable()
    life.tune_memory()
    with Listener() as gmond, contextlib.ExitStack() as stack:
        daemons = [daemon_of(name, gmond, stack) for name in JOBS]
        me = psutil.Process()
        for number, _ in zip(range(1, polls + 1), put_clocks_forward()):
            for poll in daemons:
                poll(fails=number % FAILING == 1)
            if number % 100 == 0 or number == polls:
                megabytes, days = me.memory_info().rss / 1e6, number * INTERVAL / 86400
                print(f"{days:5.2f} days: {megabytes:.1f} MB, {me.num_fds()} files", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--polls", type=int, default=3600, help="of each backend")
    main(parser.parse_args().polls)

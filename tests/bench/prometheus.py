"""What PROMETHEUS_FILE adds to a poll's CPU time, with both measured in the same polls.

.venv/bin/python -m tests.bench.prometheus [JOBS]
"""

import statistics
import sys
import threading

from jobmond.config.options import Options
from jobmond.daemon import life
from jobmond.daemon.plan import Plan
from tests import labs
from tests.bench import workload
from tests.bench.polls import cpu_of

POLLS = 15


def settled(work, *arguments):
    """Its CPU time, with that of the threads that it starts."""

    def whole():
        work(*arguments)
        for thread in set(threading.enumerate()) - {threading.current_thread()}:
            thread.join(60)

    return cpu_of(whole)


def costs(pipeline):
    """Of a poll with its other outputs, and of this output."""
    polls = []
    rest = settled(lambda: polls.append(pipeline.poll()))
    assert not polls[0].error, polls[0].failure
    taken = {output.name: settled(output.take, polls[0]) for output in pipeline.outputs}
    own = taken.pop("Prometheus")
    return rest + sum(taken.values()), own


def measure(size, users):
    with (
        workload.replayed("slurm", size) as (settings, _, churn),
        labs.scratch_folder() as folder,
        labs.Gmond(folder) as gmond,
    ):
        settings |= {
            "GMOND_CONF": folder / "none",
            "GMETRIC_TARGET": gmond.address,
            "PROMETHEUS_FILE": folder / "jobmond.prom",
            "PROMETHEUS_MAX_USERS": users,
            "BATCH_POLL_INTERVAL": 1,
        }
        (folder / "conf").write_text("".join(f"{key}: {text}\n" for key, text in settings.items()))
        [pipeline] = Plan(Options(str(folder / "conf"))).pipelines
        polls = [churn() or costs(pipeline) for _ in range(POLLS)][1:]
        series = (folder / "jobmond.prom").read_text().count("{backend=")
    rest, own = map(statistics.median, zip(*polls))
    print(f"{users} users, {series} series: {1000 * own:.1f} ms on {rest:.2f} s, {own / rest:.1%}")


if __name__ == "__main__":
    life.tune_memory()
    for users in (0, 100):
        measure(int(sys.argv[1]) if sys.argv[1:] else 10_000, users)

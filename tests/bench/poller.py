"""Polls as the daemon does, once for each line of input, and prints what that cost."""

import json
import re
import resource
import sys
import threading
import time
from pathlib import Path

from jobmond.cli import options, parser_of
from jobmond.daemon import life
from jobmond.daemon.plan import Plan


def cpu_seconds():
    """Ours, and that of the commands that we have run."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def poll_once(plan):
    [only] = plan.pipelines
    poll = only.poll()
    assert not poll.error and not poll.problems, poll.failure or poll.problems
    faults = [fault.text for faults in only.deliver(poll).values() for fault in faults]
    only.save_state()
    for thread in threading.enumerate():  # such as the history's writer
        if thread is not threading.current_thread():
            thread.join(60)
    return {"jobs": len(poll.jobs), "faults": faults}


if __name__ == "__main__":
    life.tune_memory()
    plan = Plan(options.chosen(parser_of("").parse_args()))
    for _ in sys.stdin:
        cpu, wall = cpu_seconds(), time.monotonic()
        result = poll_once(plan)
        cost = {"cpu": cpu_seconds() - cpu, "wall": time.monotonic() - wall}
        print(json.dumps({**cost, **result, "megabytes": peak_megabytes()}), flush=True)

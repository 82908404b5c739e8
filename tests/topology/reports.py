"""Made-up reports, and ways to run the two commands."""

import json

from tests.support import jobmond

HEADER = (
    "ID\tObserved Processes\tObserved Threads\tTime(s)\tElapsed Time (s)\tActive Time (%)\t"
    "Start (after process) (s)\tEnd (before process) (s)\tMaximum Time on the Same CPU (s)"
)
MAQAO = f"""\
▼Scalability - small
Number processes: 1 Run Command: <executable>
{HEADER}
►Node a1+\t1\t2\t80.00
►Process 100+\t\t2\t80.00
○Thread 100\t\t\t80.00\t81.00\t98.77\t0.00\t0.00\t60.50
○Thread 101\t\t\t20.00\t40.00\t50.00\t1.25\t39.75\t9.00

▶Scalability - large
Number processes: 2 Run Command: <executable>
{HEADER}
►Node a1+\t1\t1\t30.00
►Process 200+\t\t1\t30.00
○Thread 200\t\t\t30.00\t50.50\t59.41\t0.00\t0.00\t50.00
►Node a2+\t1\t1\t50.00
►Process 300+\t\t1\t50.00
○Thread 300\t\t\t50.00\t50.50\t99.01\t0.00\t0.00\t50.00
"""


def process(pid, cpu_seconds, name="app", **more):
    thread = {"tid": pid, "name": name, "time_seconds": cpu_seconds}
    known = {"cpu_seconds": cpu_seconds, "active_percent": min(cpu_seconds * 10, 100)}
    return {"pid": pid, "name": name, "threads": [thread], **known, **more}


def report(seconds, processes, node="a1", **more):
    """`processes` is a list of them, or a number of equally busy ranks."""
    if isinstance(processes, int):
        processes = [process(100 + rank, seconds, rank=rank) for rank in range(processes)]
    head = {"format": "jobmond-topology", "version": 1, "start_time": 1000, "is_whole": True}
    nodes = [{"name": node, "processes": processes}]
    return json.dumps({**head, "wall_seconds": seconds, "nodes": nodes, **more}, indent=1)


def save(folder, *texts):
    paths = [folder / f"report{index}" for index in range(len(texts))]
    for path, text in zip(paths, texts):
        path.write_bytes(text.encode())
    return paths


def as_json(command, *arguments, **options):
    done = jobmond(command, "--format", "json", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return {**json.loads(done.stdout), "stderr": done.stderr}

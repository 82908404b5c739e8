"""The sentence with which a topology ends."""

import pytest

from jobmond.topology.finding import finding
from jobmond.topology.report import Process, Run, Thread, node_of
from tests.support import FIXTURES, jobmond


def process(pid, *seconds, rank=None, cpus="0-3"):
    threads = [
        Thread(pid + n, None, cpu, 10, 10 * cpu, affinity=cpus) for n, cpu in enumerate(seconds)
    ]
    busiest = max(seconds)
    return Process(
        pid,
        "app",
        rank=rank,
        time_seconds=busiest,
        active_percent=10 * busiest,
        affinity=cpus,
        threads=threads,
    )


@pytest.mark.parametrize(
    ("processes", "sentence"),
    [
        (
            [process(1, 0.01), process(2, 4), process(3, 8), process(4, 4)],
            "Process 3 did 2.0 times the work of the others.",
        ),
        (
            [process(n, 9, rank=n) for n in range(4)],
            "The 4 ranks shared the work evenly, and were busy for 90% of the time.",
        ),
        (
            [process(n, 9 * (n == 0), rank=n) for n in range(3)],
            "Rank 0 did nearly all the work, and the others waited.",
        ),
        (
            [process(n, 3, cpus="2") for n in range(3)],
            "All 3 processes may run only on CPU 2, so they take turns.",
        ),
        ([process(10, 8, 8, 4, 4)], "2 of the 4 threads did 2.0 times the work of the others."),
        ([process(10, 8, 8, 8, 2)], "Thread 13 did only 25% of the usual work."),
        ([process(10, 5)], "One thread did the work for 50% of the time."),
        ([process(10, 5, 0)], "1 of 2 threads did the work for 50% of the time."),
        (
            [process(10, 0.1, 9, 9, *[0] * 14)],
            "2 of 17 threads did the work evenly, and were busy for 90% of the time.",
        ),
        (
            [process(10, 8, 4, 0, 0)],
            "2 of 4 threads did the work. Thread 10 did 2.0 times the work of the other.",
        ),
        (
            [process(10, 4, 4, 0, cpus="2")],
            "The 2 busy threads may run only on CPU 2, so they take turns.",
        ),
        ([process(10, 0.01)], "It used almost no CPU time, so there is no work to compare."),
        ([], "It used almost no CPU time, so there is no work to compare."),
    ],
)
def test_the_finding(processes, sentence):
    assert finding(Run(nodes=[node_of("n1", processes)])) == sentence


def test_the_text_and_the_page_end_with_it():
    saved = FIXTURES.parent / "released/6e2d35b/topology-1.json"
    last = jobmond("topology", saved).stdout.splitlines()[-1]
    assert "the work" in last and last in jobmond("topology", saved, "--format", "html").stdout

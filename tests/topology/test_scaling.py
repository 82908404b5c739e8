"""`jobmond scaling`."""

import re
import sys

import pytest

from tests.support import jobmond, need, need_root, public_sample
from tests.topology.reports import MAQAO, as_json, process, report, save


@pytest.fixture
def scale(tmp_path):
    return lambda *texts: as_json("scaling", *save(tmp_path, *texts))


def column(study, key):
    return [run[key] for run in study["runs"]]


def test_the_public_report():
    sample = public_sample("topology/maqao-scalability.txt")
    study = as_json("scaling", sample)
    assert column(study, "seconds") == [190.24, 95.19, 47.72, 23.87, 11.97, 5.99, 3.02]
    assert (study["pays_up_to_processes"], study["stderr"]) == (64, "")
    assert re.search(r"64 +3\.02 +63\.0 +98\.4%", jobmond("scaling", sample).stdout)


def test_maqao_goes_by_the_time_of_the_slowest_node(scale):
    assert scale(MAQAO)["runs"][1] == {
        "processes": 2,
        "seconds": 50,
        "speedup": 1.6,
        "efficiency_percent": 80,
        "imbalance_percent": 25,
        "title": "Scalability - large",
    }


def test_the_smallest_run_is_the_base_in_any_order(scale):
    study = scale(report(45, 16), report(120, 4), report(50, 8), report(100, 4))
    assert column(study, "processes") == [4, 4, 8, 16]
    assert column(study, "efficiency_percent") == [100, 83.33, 100, 55.56]
    assert study["pays_up_to_processes"] == 8
    assert "with 16 the run takes 10% less time, where the ideal is 50% less" in study["conclusion"]


@pytest.mark.parametrize(
    ("seconds", "limit"), [([80], None), ([80, 90], 1), ([80, 40, 41], 2), ([80, 70, 20], 4)]
)
def test_where_it_stops_paying(scale, seconds, limit):
    study = scale(*(report(time, 2**power) for power, time in enumerate(seconds)))
    assert study["pays_up_to_processes"] == limit


def test_ranks_are_counted_with_their_children_and_without_launchers(scale):
    processes = [
        process(1, 9, "mpirun.openmpi"),
        process(2, 0, "wrapper", rank=0),
        process(3, 9, rank=0),
        process(4, 3, rank=1),
        process(5, 0, "orted", rank=2),
    ]
    (run,) = scale(report(10, processes))["runs"]
    assert (run["processes"], run["seconds"], run["imbalance_percent"]) == (2, 10, 50)


def test_ranks_on_nodes_that_were_not_watched_count_too(scale):
    study = scale(
        report(10, [process(2, 9, rank=0, world_size=64)]), report(9, [process(1, 0, "srun")])
    )
    assert (column(study, "processes"), column(study, "imbalance_percent")) == ([64], [None])
    assert "--processes N" in study["stderr"]


def test_without_ranks_the_workers_that_run_side_by_side_count(scale):
    workers = [
        process(10 + n, 4, parent_pid=1, start_seconds=5 * (n // 3), elapsed_seconds=4.5)
        for n in range(6)
    ]
    make = process(1, 2, "make", ended_children_seconds=1.9)
    sleepers = [process(1, 0.05, "sh"), *(process(n, n / 100, parent_pid=1) for n in (2, 3))]
    study = scale(
        report(10, [make, *workers]), report(15, sleepers), report(5, 1, declared_processes=8)
    )
    assert column(study, "processes") == [2, 3, 8]
    assert column(study, "imbalance_percent") == [None, 0, None]


def test_runs_that_may_mislead_are_named(scale):
    study = scale(
        report(0, 1, title="empty"),
        report(9, 1, title="cut", is_whole=False),
        report(1, 2, title="crashed", exit_code=139),
    )
    assert column(study, "title") == ["cut"]
    for words in (
        "skipped the run 'empty'",
        "'cut' was not watched",
        "'crashed': it failed (exit 139)",
    ):
        assert words in study["stderr"]


@pytest.mark.live
def test_a_real_mpirun_at_one_and_two_ranks(tmp_path):
    need("mpirun", "unshare", "ip")
    need_root()
    work = (
        "import os, time\n"
        "while time.process_time() < 1.2 / int(os.environ['OMPI_COMM_WORLD_SIZE']): pass"
    )
    # mpirun listens on every interface, so it gets a network of its own.
    isolate = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    files = [tmp_path / "1.json", tmp_path / "2.json"]
    for ranks, file in enumerate(files, 1):
        mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", ranks]
        command = [*isolate, *mpirun, sys.executable, "-c", work]
        # It names its folder there after its process id, which another lane of CI may have too.
        done = jobmond("topology", "-o", file, "--", *command, TMPDIR=str(tmp_path))
        assert "failed" not in done.stderr
    first, second = as_json("scaling", *files)["runs"]
    assert (first["processes"], second["processes"]) == (1, 2)
    assert first["seconds"] > 1.19
    assert second["seconds"] > 0.59
    assert second["speedup"] == pytest.approx(first["seconds"] / second["seconds"], abs=0.001)
    assert second["imbalance_percent"] < 25

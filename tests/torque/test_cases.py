"""Small made-up listings, each with one oddity that some site has."""

import re

import pytest

from jobmond.errors import ReadError
from jobmond_torque import accounting_log
from jobmond_torque.jobs import to_job
from tests.standins import jobs_in, read
from tests.support import FIXTURES

CASES = FIXTURES / "cases"
CRAY = (CASES / "torque-cray-mppwidth.txt").read_text()


@pytest.mark.parametrize(
    ("asked", "nodes", "cores"),
    [
        ("mppwidth=48 mppnppn=24", 2, 48),
        ("mppwidth=5 mppnppn=2 mppdepth=4", 3, 20),
        ("mppwidth=many", None, None),
        ("size=64", None, None),
        ("trl=4@600 walltime=1:00:00", None, None),
        ("nodect=4", 4, None),
        ("nodes=2 procs=some", 2, None),
        ("walltime=1:00:00 mem=1gb", 1, 1),
    ],
)
def test_a_request_is_read_or_unknown(asked, nodes, cores):
    lines = "".join(
        f"    Resource_List.{resource.replace('=', ' = ')}\n" for resource in asked.split()
    )
    kept = [line for line in CRAY.splitlines(True) if "Resource_List" not in line]
    job = jobs_in("".join([*kept[:-2], lines, *kept[-2:]]))["41"]
    assert (job.nodes, job.cores) == (nodes, cores)


def test_two_servers_jobs_with_one_number_do_not_merge_silently():
    other = CRAY.replace("41.head", "41.other").replace("user1", "user2")
    assert read(CRAY + other).problems == ["two jobs have the id 41; only the later one counts"]
    assert read(CRAY + CRAY).problems == []


def test_a_lack_of_funds_is_a_limit():
    assert jobs_in(CASES / "torque-funds-reason.txt")["41"].reason_class == "limit"


def test_gpus_in_use_from_their_states():
    text = (CASES / "torque-gpu-status.txt").read_text()
    assert [(node.gpus_used, node.gpus) for node in read(text).nodes] == [(1, 2)]
    assert read(text.replace("=Unallocated", "=Unavailable")).nodes[0].gpus_used is None


def test_an_exclusive_job_leaves_no_core_free():
    [node] = read(CASES / "pbspro-exclusive-free-cores.txt").nodes
    assert (node.cores_used, node.cores_free, node.cores_withheld) == (4, 0, 124)


def test_the_qstat_that_slurm_ships():
    text = (CASES / "slurm-qstat-wrapper.txt").read_text()
    [job] = read(text).jobs
    assert (job.state, job.owner, job.cores, job.hosts) == ("running", "user1", 4, ("n1",))
    assert read(text.replace("n1/4", "n1/4+n2/16")).jobs[0].cores == 20


@pytest.mark.parametrize("name", ["sinfo-table.txt", "wq-status-table.txt"])
def test_a_summary_table_is_named_with_what_to_run(name):
    with pytest.raises(ReadError, match=r"is a summary table.*scontrol -d show node.*query\.json"):
        read(CASES / name)


@pytest.mark.parametrize("cput, seconds", [("02:00:00", 7200), ("45:00:00", None)])
def test_cpu_time_far_over_the_cores_is_unknown(cput, seconds):
    used = {"resources_used.cput": cput, "resources_used.walltime": "01:00:00"}
    pairs = " ".join(map("=".join, used.items()))
    line = f"01/01/2026 00:00:00;E;1.head;user=user1 start=100 end=3700 {pairs}"
    [run] = accounting_log.runs([line], pytest.fail)
    job = to_job({"Job_Id": "1", "job_state": "C", **used})
    assert (job.cpu_seconds, run.cpu_seconds) == (seconds, seconds)
    assert bool(run.measured_seconds) == bool(seconds)


@pytest.mark.parametrize(
    ("exec_host", "exec_vnode", "nodes", "cores"),
    [
        ("n1/0*0", "(n1[0]:mem=8gb+n1[1]:ncpus=4)", 1, 4),
        ("n1/0*0+n2/3*2", "(n1[0]:ncpus=8+n1[1]:ncpus=4)+(n2:ncpus=2)", 2, 14),
        ("n1/0*2+n1/1*0", "(n1[0]:ncpus=2)+(n1[0]:ncpus=1+n1[1]:ncpus=1)", 1, 4),
        ("n1/0*0", "(n1:ncpus=0:mem=1gb)", 1, 0),
        ("n1/0*0", "", 1, 4),  # as it asked for
    ],
)
def test_a_chunk_that_spans_vnodes_has_their_cores(exec_host, exec_vnode, nodes, cores):
    def changed(name):
        text = (CASES / name).read_text().replace("n1/0*0", exec_host)
        return re.sub(r"\(n1.*\)", exec_vnode, text)

    job = jobs_in(changed("pbs-qstat-f-exec-host-times-zero.txt"))["604"]
    [run] = accounting_log.runs([changed("pbs-exec-host-times-zero.log")], pytest.fail)
    assert (job.nodes, job.cores) == (run.nodes, run.cores) == (nodes, cores)


def test_such_a_chunk_is_measured_and_has_its_gpus():
    [run] = accounting_log.runs([(CASES / "pbs-exec-host-times-zero.log").read_text()], pytest.fail)
    assert (run.cores, run.gpus, run.cpu_seconds, run.measured_seconds) == (4, 1, 28800, 7200)


@pytest.mark.parametrize(
    ("walltime", "end", "expected"),
    [
        ("00:00:00", "1793700156", (156, None)),
        ("00:00:00", "1793700009", (0, 0)),  # it ended at once, after its prologue
        ("00:01:00", "1793700156", (60, 0)),  # it was suspended for the rest
    ],
)
def test_a_walltime_of_zero_gives_way_to_the_start_and_end(walltime, end, expected):
    line = (CASES / "pbs-walltime-zero.log").read_text().replace("1793700156", end)
    line = line.replace("used.walltime=00:00:00", f"used.walltime={walltime}")
    [run] = accounting_log.runs([line], pytest.fail)
    used = {"resources_used.walltime": walltime, "resources_used.cput": "00:00:00"}
    job = to_job({"Job_Id": "1", "job_state": "F", "stime": "1793700000", "obittime": end, **used})
    assert (run.run_seconds, run.cpu_seconds) == (job.run_seconds, job.cpu_seconds) == expected
    assert run.measured_seconds == (60 if walltime == "00:01:00" else None)

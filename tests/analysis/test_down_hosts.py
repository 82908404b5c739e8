"""A job on a host that is down is not to blame for its figures."""

import pytest

from jobmond.analysis import down_hosts
from jobmond.analysis.analyst import Analyst
from jobmond.analysis.usage import FromNodes
from jobmond.ganglia.records import decode_poll
from jobmond.history.watcher import Watcher
from jobmond.model import Node, Snapshot
from jobmond.polling.poller import Reading
from jobmond.queries.jobs import _rows_of
from jobmond.toolkit import measures
from jobmond_lsf import demo as lsf
from jobmond_slurm import demo as slurm
from jobmond_torque import demo as torque
from tests.analysis.test_verdicts import node, verdict
from tests.standins import NOW, a_job, backend, encoder
from tests.support import FIXTURES, as_json, jobmond

SGE = FIXTURES / "sge" / "8.1.9"
NODES = [Node("n1", "mixed", 8, 4), Node("n2", "down", 8, 4), Node("n3", "offline", 8, 4)]


def test_grid_engines_jobs_on_an_unreachable_host(conf):
    jobs = ("jobs", "-c", conf(VERDICT_MIN_SECONDS=1), "--input", SGE / "hostdown.qstat.xml")
    with_hosts = (*jobs, "--input", SGE / "hostdown.qhost.xml")
    listed = {job["id"]: job for job in as_json(*with_hosts)["jobs"]}
    down = {key: job["down_hosts"] for key, job in listed.items() if job["down_hosts"]}
    assert down == {"7": ["n2"], "8": ["n2"], "9": ["n2"]}
    assert "n[1-2]; n2 is down\n" in jobmond(*with_hosts).stdout
    assert "n2 is down, so the job may be lost" in jobmond(*with_hosts, "7").stdout


def saved(folder, answers):
    for place, answer in enumerate(answers):
        (folder / str(place)).write_text(answer.text())
        yield from ("--input", folder / str(place))


@pytest.mark.parametrize(
    ("listings", "of_the_others"),
    [
        (lambda jobs: slurm.listings(jobs, NODES), None),  # which lists no CPU time
        (lambda jobs: torque.listings(jobs, NODES, NOW), "idle"),
        (lambda jobs: lsf.listings(jobs, NODES, NOW), "idle"),
    ],
    ids=["slurm", "torque", "lsf"],
)
def test_only_the_job_on_the_host_that_is_down_loses_its_verdict(listings, of_the_others, tmp_path):
    idle = {"cores": 4, "cpu_seconds": 1, "run_seconds": 3600, "start_time": NOW - 3600}
    idle.update(submit_time=NOW - 3600, time_limit_seconds=7200, memory_bytes=1 << 30)
    jobs = [a_job(number, hosts=(f"n{number}",), **idle) for number in (1, 2, 3)]
    jobs.append(a_job(4, "queued", submit_time=NOW, time_limit_seconds=60, memory_bytes=1 << 30))
    inputs = list(saved(tmp_path, listings(jobs)))
    listed = as_json("jobs", *inputs, "--state", "running")["jobs"]
    assert [(job["down_hosts"], job["details"].get("verdict")) for job in listed] == [
        ([], of_the_others),
        (["n2"], None),
        ([], of_the_others),
    ]
    assert listed[1]["cpu_efficiency_percent"] is None
    assert "wasted_core_hours" not in listed[1]["details"]
    assert "2" not in [job["id"] for job in as_json("jobs", *inputs, "--wasteful")["jobs"]]


@pytest.mark.parametrize(
    ("state", "end_time", "down"),
    [
        ("suspended", None, ("n2",)),
        ("unknown", None, ("n2",)),
        ("unknown", NOW, ()),
        ("completed", NOW, ()),
    ],
)
def test_a_job_that_has_ended_holds_no_host(state, end_time, down):
    job = a_job(1, state, hosts=("n1", "n2"), end_time=end_time)
    assert down_hosts.marked([job], NODES)[0].down_hosts == down


def test_its_nodes_reports_give_it_no_verdict_either():
    assert verdict(node(0.01)) == "idle"
    assert verdict(node(0.01), down_hosts=("n0",)) is None


def test_an_arrays_task_on_such_a_host_has_a_line_of_its_own(tmp_path):
    tasks = [a_job(f"7_{n}", node_side_id=f"7{n}", hosts=(f"n{n}",)) for n in (1, 2, 3)]
    inputs = saved(tmp_path, slurm.listings(tasks, NODES))
    lines = jobmond("jobs", *inputs, "--columns", "id,note").stdout.splitlines()
    assert lines[1:3] == ["7_[1,3]  2 tasks on n[1,3]", "7_2      n2; n2 is down"]


def test_the_daemon_blames_it_in_no_graph_record_or_run():
    idle = {"cores": 4, "cpu_seconds": 1, "start_time": NOW - 3600}
    jobs = [a_job(number, hosts=(f"n{number}",), **idle) for number in (1, 2)]
    sge = backend("sge")
    poll = Analyst(sge).analyse(Reading(Snapshot(jobs, NODES), NOW, NOW), FromNodes("sge", {}))
    assert (poll.figures[measures.JOBS_WASTEFUL], poll.figures[measures.CORES_MEASURED]) == (1, 4)
    runs = Watcher().changes(poll.jobs, NOW)
    assert [(bool(run.verdicts), run.cpu_seconds) for run in runs] == [(True, 1), (False, None)]
    sent = {name: str(value) for name, value, _ in encoder(sge).encode(poll)}
    read_back = decode_poll.poll("sge", sent, 0)
    assert [bool(job.verdicts) for job in read_back.jobs] == [True, False]
    assert [row.outage for row in _rows_of(read_back)] == ["", "n2 is down"]

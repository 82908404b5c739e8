import csv
import itertools
import random
from collections import Counter

import pytest

from jobmond.analysis.efficiency import shares
from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond_torque import slots
from jobmond_torque.select import parse_select
from tests.standins import TORQUE, backend, jobs_in, read
from tests.support import FIXTURES, dry_run, public_sample

GIB = 1 << 30
PBS_PRO = FIXTURES / "pbspro"


def xml_job(inside, number="1", state="Q"):
    return f"<Job><Job_Id>{number}.head</Job_Id><job_state>{state}</job_state>{inside}</Job>"


def one_job(inside, **more):
    [job] = read(f"<Data>{xml_job(inside, **more)}</Data>").jobs
    return job


@pytest.mark.parametrize("name", ["qstat-x-t.xml", "qstat-f-t.txt", "qstat-f-1-t.txt"])
def test_a_busy_server(name):
    snapshot = read(TORQUE / f"busy.{name}")
    jobs = {job.id: job for job in snapshot.jobs}
    states = Counter(job.state for job in snapshot.jobs)
    assert states == {"running": 7, "queued": 12, "held": 2, "failed": 2, "suspended": 1}
    running = [job for job in snapshot.jobs if job.state == "running"]
    assert (sum(job.cores for job in running), sum(job.gpus for job in running)) == (19, 2)
    assert len({host for job in running for host in job.hosts}) == 3
    sizes = {key: (job.nodes, job.cores, job.gpus, job.memory_bytes) for key, job in jobs.items()}
    assert sizes["3"] == (2, 7, 0, 7 * 512 << 20)  # pmem
    assert sizes["5"] == (1, 3, 0, None)  # one host twice
    assert sizes["6"] == (None, 3, 0, None)  # procs
    assert sizes["7"] == (1, 1, 0, None)  # ncpus=4 gets one slot
    assert sizes["10"] == (4, 17, 1, 400 << 20)  # 100mw
    assert sizes["11"] == (1, 1, 0, None)  # no request at all
    assert sizes["21"] == (None, 8, 0, 2 * GIB)  # -L
    assert sizes["22"] == (2, 8, 0, 2 * GIB)  # select
    assert jobs["16"].name == "a&b<c>\"d'"
    assert jobs["4"].placements[0][:3] == ("gpu-a.example.org", "0-1", "1,0")
    assert (jobs["9"].exit_code, jobs["9"].outcome) == (3, "failed")
    assert (jobs["1"].exit_code, jobs["1"].signal) == (271, 15)
    assert (jobs["13"].reason_class, jobs["14"].reason_class) == ("begin_time", "dependency")
    assert not any(job.problem for job in snapshot.jobs) and not snapshot.problems


@pytest.mark.parametrize("name", ["busy.qstat-x.xml", "busy.qstat-x.two-queues.xml"])
def test_an_array_without_its_members_is_of_unknown_size(name):
    jobs = jobs_in(TORQUE / name)
    assert len(jobs) == 21
    assert jobs["15[]"].cores is None
    assert "qstat -t" in jobs["15[]"].problem


def test_members_replace_their_parent():
    listing = xml_job("", "8[]", "R") + xml_job("", "8[1]") + xml_job("", "9[]")
    assert list(jobs_in(f"<Data>{listing}</Data>")) == ["8[1]", "9[]"]


def test_a_waiting_array_is_counted_by_arithmetic():
    job = one_job("<job_array_request>1-1000000,2000000%3</job_array_request>", number="8[]")
    assert job.count == 1_000_001


@pytest.mark.parametrize(
    "path", sorted(TORQUE.glob("odd-*.qstat-[xf].*")), ids=lambda path: path.name
)
def test_an_odd_environment_is_still_one_job(path):
    [job] = read(path).jobs
    assert (job.state, job.queue) == ("queued", "batch")


def test_ill_formed_xml_loses_no_job():
    assert len(jobs_in(TORQUE / "odd-mixed.qstat-x-t.xml")) == 26
    assert one_job("<Job_Name>a\x1b&b&#27;</Job_Name>").name == "a&b"


def test_a_shell_function_in_the_environment():
    environment = "    Variable_List = F=() {  date\n pwd\n}\n"
    text = f"Job Id: 5.head\n    job_state = Q\n{environment}    queue = batch\n"
    assert [job.queue for job in read(text).jobs] == ["batch"]


def test_the_start_is_not_the_last_change():
    assert jobs_in(TORQUE / "mtime-after-qalter.qstat-x.xml")["2"].start_time == 1798196868


def test_an_unreadable_request_is_a_job_of_unknown_size():
    job = one_job("<Resource_List><nodes>2:ppn=x</nodes></Resource_List>")
    assert (job.state, job.nodes, job.cores) == ("queued", None, None)
    assert "column 7" in job.problem


def test_one_bad_record_costs_that_record():
    bad = "<Job><Job_Id>2.head<oops></Job><Job><Job_Name>no id</Job_Name></Job><Job>open"
    snapshot = read(f"<Data>{xml_job('')}{bad}{xml_job('', '3')}</Data>")
    assert ([job.id for job in snapshot.jobs], snapshot.skipped) == (["1", "3"], 3)


def test_a_stream_may_break_anywhere():
    data, chance = (TORQUE / "busy.qstat-x-t.xml").read_bytes(), random.Random(2)
    whole = read(data).jobs
    for size in (1, 5, *chance.sample(range(6, 3000), 5)):
        pieces = (data[start : start + size] for start in range(0, len(data), size))
        assert backend("torque").read([Answer("jobs-xml", pieces)], 1).jobs == whole


@pytest.mark.parametrize(
    ("status", "walltime", "outcome"),
    [
        (0, "00:10:00", "completed"),
        (271, "01:00:09", "timeout"),
        (271, "00:10:00", "cancelled"),
        (-11, "01:00:09", "timeout"),
        (-10, "00:10:00", "out_of_memory"),
        (-4, "00:10:00", "node_failure"),
        (-20, "00:10:00", "failed"),  # only PBS Pro has that
        (267, "00:10:00", "failed"),
    ],
)
def test_how_a_job_ended(status, walltime, outcome):
    job = one_job(
        f"<exit_status>{status}</exit_status><resources_used><walltime>{walltime}</walltime>"
        "</resources_used><Resource_List><walltime>01:00:00</walltime></Resource_List>",
        state="C",
    )
    assert (job.outcome, job.exit_code) == (outcome, status)


@pytest.mark.parametrize(
    ("text", "cores"),
    [
        ("n1/0-2,7+n2/4", {"n1": 4, "n2": 1}),
        ("n1/0+n1/1+n2/0", {"n1": 2, "n2": 1}),
        ("n1/0*16+n2/3*16+n2/4", {"n1": 16, "n2": 17}),
        ("n1/0-999999999999", {"n1": 10**12}),
    ],
)
def test_exec_host(text, cores):
    assert {host: count for host, (count, _) in slots.exec_host(text).items()} == cores


@pytest.mark.parametrize(
    ("text", "used"),
    [("0-2,6/41.head,3/42.head", 5), ("0/1.s, 1/1.s", 2), ("1.s/0, 1.s/1, 2[3].s/2", 3), ("", 0)],
)
def test_a_nodes_slots(text, used):
    assert slots.slots_in_use(text) == used


@pytest.mark.parametrize(
    ("text", "totals"),
    [
        ("40", (40, 40, 0, None)),
        ("2:ncpus=16:mpiprocs=16:mem=1gb+ngpus=2:mem=2gb", (3, 33, 2, 4 * GIB)),
        ('1:ncpus=2:model="a:b+c"', (1, 2, 0, None)),
    ],
)
def test_select(text, totals):
    assert parse_select(text) == totals


@pytest.mark.parametrize(
    ("name", "used", "states"),
    [
        ("busy.pbsnodes-x.xml", 19, {"mixed": 3, "offline": 2, "down": 1}),
        ("busy.pbsnodes-a.txt", 19, {"mixed": 3, "offline": 2, "down": 1}),
        ("full.pbsnodes-x.xml", 23, {"mixed": 2, "allocated": 1, "offline": 1, "down": 2}),
    ],
)
def test_nodes(name, used, states):
    snapshot = read(TORQUE / name)
    assert snapshot.jobs is None
    assert Counter(node.state for node in snapshot.nodes) == states
    assert sum(node.cores for node in snapshot.nodes) == 44
    assert sum(node.cores_used for node in snapshot.nodes) == used


def test_pbs_pro_jobs():
    jobs = jobs_in(PBS_PRO / "qstat-f.txt")
    assert list(jobs) == ["7", "8[]", "9"]
    solver, sweep, wide = jobs.values()
    assert (solver.hosts, solver.cores, solver.gpus) == (("b1", "b2"), 33, 2)
    assert solver.start_time - solver.submit_time == 3600
    assert shares(solver) == (50, 90.9, 25, None)
    assert (sweep.state, sweep.count, sweep.hosts) == ("queued", 6, ())
    assert (wide.nodes, wide.cores, wide.reason_class) == (40, 40, "resources")


def test_an_array_that_has_begun_is_no_running_job():
    [job] = read("Job Id: 8[].head\n    job_state = B\n    Resource_List.ncpus = 4\n").jobs
    assert (job.state, job.cores) == ("unknown", None)


def test_pbs_pro_nodes():
    busy, down = read(PBS_PRO / "pbsnodes-a.txt").nodes
    assert busy[:8] == ("b1", "allocated", 16, 16, 2, 1, 64 * GIB, 8 * GIB)
    assert (down.state, down.cores) == ("down", None)


@pytest.mark.parametrize(
    "name", ["busy.qstat-x-t.xml", "busy.qstat-f-t.txt", "busy.pbsnodes-x.xml"]
)
def test_a_cut_off_file_is_refused(name):
    data = (TORQUE / name).read_bytes()
    for share in (0.013, 0.3, 0.51, 0.77):
        with pytest.raises(ReadError, match="cut off"):
            read(data[: int(len(data) * share)])


def test_the_public_samples():
    states = {"R": "running", "Q": "queued", "H": "held", "C": "failed"}
    with open(public_sample("torque/EXPECTED.tsv")) as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) >= 7
    for row in rows:
        snapshot = read(public_sample(f"torque/{row['file']}"))
        records = getattr(snapshot, row["kind"])
        expected = {
            key: int(n) for key, n in (pair.split("=") for pair in row["by_state"].split(";"))
        }
        assert len(records) == int(row["total"])
        if row["kind"] == "jobs":
            assert Counter(job.state for job in records) == {
                states[k]: n for k, n in expected.items()
            }
            records = [job for job in records if job.state == "running"]
        else:
            down = sum(n for words, n in expected.items() if "down" in words)
            assert sum(node.state == "down" for node in records) == down
        assert sum(record.cores or 0 for record in records) == int(row["cores"])


@pytest.mark.parametrize(("comment", "state"), [("finished", "completed"), ("failed", "failed")])
def test_a_purged_member_does_not_take_its_parents_exit_status(comment, state):
    job = one_job(
        f"<comment>Subjob {comment}</comment><Exit_status>1</Exit_status><stime>5</stime>",
        number="7[1]",
        state="X",
    )
    assert (job.state, job.exit_code, job.start_time) == (state, None, None)


def test_a_wait_behind_a_top_job_is_for_priority():
    job = one_job("<comment>Job would conflict with reservation or top job</comment>")
    assert job.reason_class == "priority"


def test_a_host_whose_vnodes_differ():
    text = (PBS_PRO / "pbsnodes-a.txt").read_text().replace("job-busy", "<various>")
    assert read(text.replace("assigned.ncpus = 16", "assigned.ncpus = 8")).nodes[0].state == "mixed"


def test_a_paste_that_lost_its_indentation():
    data = (TORQUE / "busy.qstat-f-t.txt").read_bytes()
    assert read(b"\n".join(map(bytes.lstrip, data.split(b"\n")))).jobs == read(data).jobs


def test_slots_that_cannot_be_read_are_not_free_or_used():
    node = "<Data><Node><name>n1</name><state>free</state><np>8</np><jobs>?</jobs></Node></Data>"
    result = dry_run("--input", "-", stdin=node)
    assert not {"jobmond_torque_cores_free", "jobmond_torque_cores_used"} & result["value"].keys()
    assert "node n1: the node's jobs" in result["problems"][0]


def test_a_paste_with_padded_lines():
    data = (PBS_PRO / "qstat-f.txt").read_bytes()
    assert read(data.replace(b"\n", b"  \n")).jobs == read(data).jobs


@pytest.mark.parametrize(
    ("record", "cause"),
    [("<Job>?</Job>", "over 10,000 records"), (xml_job(""), "more than 20,000")],
)
def test_an_endless_listing_is_refused(record, cause, monkeypatch):
    monkeypatch.setattr("jobmond.toolkit.listing.MAX_RECORDS", 20_000)
    with pytest.raises(ReadError, match=cause):
        backend("torque").read([Answer("jobs-xml", itertools.repeat(record.encode()))], 1)


def test_reservations_take_no_queues_graphs():
    record = (
        "Job Id: {0}.head\n    Job_Name = j\n    job_state = Q\n    queue = {1}\n"
        "    Resource_List.nodect = 1\n    Resource_List.select = 1:ncpus=1\n\n"
    )
    queues = [f"R{number}" for number in range(41, 57)] + ["workq"]
    listing = "".join(record.format(*job) for job in enumerate(queues))
    value = dry_run("--input", "-", stdin=listing)["value"]
    assert {name.split("_")[3] for name in value if "_queue_" in name} == {"workq"}
    assert value["jobmond_torque_jobs_queued"] == 17
    assert jobs_in(record.format(1, "M60"))["1"].reservation is None
    assert " reservation=R41 " in value["zplugin_monarch_job_0_0"]

from collections import Counter

import pytest

from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond_slurm import columns
from tests.standins import backend, jobs_in, read
from tests.support import FIXTURES, dry_run, jobmond, public_sample

SAVED = FIXTURES / "slurm" / "22.05"
MIB = 1 << 20
JOB = {
    **dict.fromkeys(columns.SQUEUE, "N/A"),
    **{"JobID": "1", "JobArrayID": "1", "State": "RUNNING", "Reason": "None", "Name": "job"},
    **{"NumNodes": "1", "NumCPUs": "2", "NodeList": "n1", "StartTime": "1000"},
}
NODE = dict(zip(columns.SINFO, ("n1", "mixed", "6/2/0/8", "4000", "0", "(null)", "gpu:0", "none")))


def listing(usual, *changes):
    return "".join("~T~".join({**usual, **change}.values()) + "~T~\n" for change in changes)


def one_job(**changes):
    [job] = read(listing(JOB, changes)).jobs
    return job


@pytest.mark.parametrize("path", sorted(SAVED.glob("s[qc]*-[Oj]*")), ids=lambda path: path.name)
def test_every_form_gives_the_same_jobs(path):
    jobs = jobs_in(path)
    assert Counter(job.state for job in jobs.values()) == {
        "running": 12, "held": 20, "queued": 4, "failed": 2, "completed": 1, "suspended": 1
    }  # fmt: skip
    assert "999" not in jobs
    assert [jobs[str(number)].name.rstrip(" ") for number in range(24, 38)] == [
        *("two words", "a=b", "a|b", 'it\'s "q" \\', "line1\nline2", "résumé 日本語"),
        *("latin1-\ufffd", "x JobState=FAILED", "tab\there", "us\x1frs\x1e", " padded"),
        *("<a>&%j", "(null)", "x\n\nJobId=999 JobName=fake"),
    ]
    assert jobs["31"].state == "held"
    assert jobs["40"].account == "a b|c"
    assert (jobs["2"].hosts, jobs["2"].cores) == (("g1", "n1", "n2"), 5)
    assert (jobs["2"].memory_bytes, jobs["2"].time_limit_seconds) == (5000 * MIB, 93780)
    assert [jobs[number].gpus for number in "13456"] == [0, 1, 2, 1, 0]
    assert (jobs["7_[3-20%2]"].count, jobs["9_[0-30:5]"].count) == (18, 7)
    assert (jobs["7_1"].node_side_id, jobs["18+1"].cores) == ("22", 2)
    assert (jobs["12"].nodes, jobs["12"].cores, jobs["12"].start_time) == (2, 2, None)
    assert (jobs["13"].exit_code, jobs["13"].run_seconds, jobs["1"].end_time) == (3, 1, None)
    assert (jobs["21"].outcome, jobs["21"].signal, jobs["21"].exit_code) == ("cancelled", 15, None)
    assert len(jobs["17"].hosts) == 50


def test_cpu_and_gpu_indexes():
    jobs = jobs_in(SAVED / "scontrol-show-job-d.txt")
    assert jobs["2"].placements[0] == ("g1", "0-1,8", None, 3000 * MIB)
    assert jobs["3"].placements[0].gpu_indexes == "0"


def test_a_range_that_slurm_cut_short_is_reported():
    [cut] = [job for job in read(SAVED / "scontrol-show-job.txt").jobs if job.problem]
    assert (cut.count, "too low" in cut.problem) == (19, True)


@pytest.mark.parametrize("name", ["scontrol-show-node-d.txt", "scontrol-show-node-o-d.txt"])
def test_nodes_agree_between_sinfo_and_scontrol(name):
    by_sinfo = read(SAVED / "sinfo-N-O-token.txt").nodes
    assert Counter(node.state for node in by_sinfo) == {
        "mixed": 3, "offline": 1, "allocated": 50, "powered_down": 149, "down": 1
    }  # fmt: skip
    by_scontrol = read(SAVED / name).nodes
    assert len(by_scontrol) == 7 and {node[:11] for node in by_scontrol} <= {
        node[:11] for node in by_sinfo
    }
    assert ("g2", "offline", 16, 3, 4, 2) in [node[:6] for node in by_scontrol]


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("mixed+not_responding", "down"),
        ("MIXED*", "down"),
        ("down+drain", "down"),
        ("mixed+maintenance", "offline"),
        ("mixed+planned", "mixed"),
        ("future", "unknown"),
    ],
)
def test_node_states(text, state):
    assert read(listing(NODE, {"StateComplete": text})).nodes[0].state == state


def test_a_node_in_two_partitions_counts_once():
    value = dry_run("--input", "-", stdin=listing(NODE, {}, {}))["value"]
    assert (value["jobmond_slurm_cores_used"], value["jobmond_slurm_cores_total"]) == (6, 8)
    assert "zplugin_monarch_heartbeat" not in value and "jobmond_slurm_jobs_running" not in value


def test_no_memory_is_all_of_the_nodes():
    jobs = listing(JOB, {"MinMemory": "0", "EndTime": "NONE"}).encode()
    answers = [Answer("squeue", jobs), Answer("sinfo", listing(NODE, {}).encode())]
    [job] = backend("slurm").read(answers, 1).jobs
    assert (job.memory_bytes, job.end_time) == (4000 * MIB, None)
    assert one_job(MinMemory="0").memory_bytes is None


def test_a_waiting_array_is_one_record_of_many_jobs():
    text = listing(JOB, {"JobID": "70", "JobArrayID": "70_[3-12%2]", "State": "PENDING"})
    value = dry_run("--input", "-", stdin=text)["value"]
    assert (value["zplugin_monarch_qj"], value["jobmond_slurm_cores_waiting"]) == (10, 20)
    assert " count=10 " in value["zplugin_monarch_job_0_70[]"]


@pytest.mark.parametrize(
    ("text", "ending"),
    [("768", (3, None)), ("3:0", (3, None)), ("0:9", (None, 9)), ("0:125", (None, None))],
)
def test_exit_codes(text, ending):
    job = one_job(State="FAILED", exit_code=text)
    assert (job.exit_code, job.signal) == ending


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        ("Resources", "resources"),
        ("AssocGrpCpuLimit", "limit"),
        ("QOSMaxGRESPerUser", "limit"),
        ("DependencyNeverSatisfied", "dependency"),
        ("ReqNodeNotAvail, UnavailableNodes:n1", "unavailable"),
        ("BadConstraints", "other"),
        ("None", "unstated"),
    ],
)
def test_reasons(reason, kind):
    assert one_job(State="PENDING", Reason=reason).reason_class == kind


def test_a_new_state_is_unknown():
    assert one_job(State="HIBERNATING").state == "unknown"


def test_a_host_list_past_the_limit_costs_only_the_hosts():
    job = one_job(NodeList="n[1-999999999]", NumNodes="999999999")
    assert (job.hosts, job.nodes, "100,000" in job.problem) == ((), 999999999, True)


def test_too_many_hosts_in_all():
    jobs = [{"JobArrayID": str(number), "NodeList": "n[1-100000]"} for number in range(30)]
    with pytest.raises(ReadError, match="2,000,000 hosts"):
        read(listing(JOB, *jobs))


def test_one_bad_record_costs_that_record():
    snapshot = read(listing(JOB, {}, {"JobArrayID": "what"}, {"JobArrayID": "3"}))
    assert ([job.id for job in snapshot.jobs], snapshot.skipped) == (["1", "3"], 1)


def test_one_bad_record_of_scontrol_costs_that_record():
    text = (
        (SAVED / "scontrol-show-job.txt")
        .read_bytes()
        .replace(b"JobName=multi\n   UserId", b"JobName=multi\n   ?")
    )
    snapshot = read(text)
    assert (len(snapshot.jobs), snapshot.skipped) == (39, 1)
    assert {job.id: job for job in snapshot.jobs}["3"].name == "gres-typed"


@pytest.mark.parametrize(
    "name",
    [
        "squeue-O-token.txt",
        "scontrol-show-job.txt",
        "scontrol-show-job-o.txt",
        "scontrol-show-node-d.txt",
    ],
)
def test_a_cut_off_file_is_refused(name):
    data = (SAVED / name).read_bytes()
    marker = b"RUNNING" if "node" not in name else b"CPUTot"
    for end in (data.index(marker) + 9, data.rindex(marker) + 9):
        with pytest.raises(ReadError, match="cut off"):
            read(data[:end])


def test_scontrol_with_no_jobs():
    assert read("$ scontrol show job\nNo jobs in the system\n").jobs == []


def capture(usage, state, code):
    return f"""Cluster oneJOB DETAILS FOR JOB 77

captured at {state}
{usage}
user1(1001 User One) GroupId=users(100) MCS_label=N/A
   Priority=1 Nice=0 Account=a QOS=b
   JobState={state} Reason=None Dependency=(null) ExitCode={code}
   RunTime=00:30:00 TimeLimit=01:00:00 StartTime=2026-01-01T00:00:00
   NodeList=n1
   NumNodes=1 NumCPUs=4
   AllocTRES=cpu=4,mem=8G,node=1
   Socks/Node=*
"""


def test_the_last_capture_of_a_report_page_wins():
    page = capture("MaxRAM=2G\nAveDiskRead=5", "RUNNING", "0:0") + capture("", "FAILED", "2:0")
    [job] = dry_run("--input", "-", stdin=page)["jobs"]
    assert (job["id"], job["owner"], job["state"], job["exit_code"]) == ("77", "user1", "failed", 2)
    assert (job["memory_efficiency_percent"], job["time_limit_used_percent"]) == (25, 50)
    assert job["details"]["captures"] == ["at RUNNING: running", "at FAILED: failed"]


def test_the_public_report_page():
    page = public_sample("slurm/job-report-five-snapshots.txt")
    [job] = read(page).jobs
    assert (job.id, job.state, job.exit_code, job.cores, job.gpus) == ("340436", "failed", 1, 10, 1)
    assert (job.memory_bytes, job.run_seconds, job.time_limit_seconds) == (91420 * MIB, 3444, 3600)
    shown = jobmond("jobs", "340436", "--input", page).stdout
    assert "18.5 GiB" in shown and shown.index(": running") < shown.index("2025: failed")


def test_the_public_listings():
    [job] = read(public_sample("slurm/scontrol-show-job-d_multinode-gpu.txt")).jobs
    assert (job.nodes, job.cores, job.gpus, job.placements[7].gpu_indexes) == (8, 2048, 64, "0-7")
    node = read(public_sample("slurm/scontrol-show-node_20.11.txt")).nodes[0]
    assert node[1:6] == ("mixed", 80, 28, 8, 8)


def test_nodes_after_jobs_in_one_paste_do_not_change_the_last_job():
    jobs, nodes = ((SAVED / f"scontrol-show-{name}.txt").read_bytes() for name in ("job", "node-d"))
    for both in (read(jobs + nodes), read(nodes + jobs)):
        assert (both.jobs, both.nodes) == (read(jobs).jobs, read(nodes).nodes)


def test_a_paste_that_lost_its_newlines():
    records = (SAVED / "scontrol-show-job.txt").read_bytes().split(b"\n\n")[:6]
    assert read(b" ".join(b" ".join(records).split())).jobs == read(b"\n\n".join(records)).jobs


@pytest.mark.parametrize("slice_bytes", [1, 7, 300, 1000, columns.SLICE_BYTES])
def test_a_listing_is_the_same_wherever_its_slices_end(slice_bytes, monkeypatch):
    names = [*(f"job{number}" for number in range(150)), "x" * 30_000, "\nlast but one", "last"]
    text = listing(JOB, *({"JobArrayID": str(at), "Name": name} for at, name in enumerate(names)))
    monkeypatch.setattr(columns, "SLICE_BYTES", slice_bytes)
    snapshot = backend("slurm").read([Answer("squeue", text.encode(), fields=columns.SQUEUE)], 1)
    assert [job.name for job in snapshot.jobs] == names


def test_jobs_that_are_listed_together_share_their_folder():
    first, second = read(listing({**JOB, "WorkDir": "/home/ann"}, {}, {"JobArrayID": "2"})).jobs
    assert first.work_dir == "/home/ann" and first.work_dir is second.work_dir


def test_a_record_that_was_typed():
    [job] = read("JobId=12 JobName=a b UserId=bob JobState=RUNNING NumCPUs=8 NodeList=n[1-2]").jobs
    assert (job.id, job.name, job.owner, job.cores, job.nodes) == ("12", "a b", "bob", 8, 2)


def test_a_task_is_found_in_its_arrays_range():
    def found(task):
        return jobmond("jobs", task, "--input", SAVED / "squeue-O-token.txt").stdout

    assert "7_[3-20%2]" in found("7_7") and found("7_21") == ""


def test_an_array_that_was_saved_twice_counts_once():
    ranges = [
        {"JobID": "7", "JobArrayID": f"7_[{first}-9]", "State": "PENDING"} for first in (1, 5)
    ]
    assert [job.count for job in read(listing(JOB, *ranges)).jobs] == [5]


def test_priority_0_is_a_hold_and_a_revoked_job_is_none():
    assert one_job(State="PENDING", Reason="BadConstraints", PriorityLong="0").state == "held"
    assert one_job(State="SUSPENDED", PriorityLong="0").state == "suspended"
    assert read(listing(JOB, {"State": "REVOKED"})).jobs == []


@pytest.mark.parametrize(
    ("reason", "state", "uncertain"),
    [
        ("PartitionDown,JobHeldAdmin", "queued", 6),
        ("JobHeldUser,None", "held", 6),
        ("JobHeldUser,JobHeldAdmin", "held", 0),
        ("ReqNodeNotAvail, UnavailableNodes:n[1,2]", "queued", 0),
    ],
)
def test_the_doubt_about_merged_tasks_is_stated_and_counted(reason, state, uncertain):
    saved = listing(JOB, {"State": "PENDING", "JobArrayID": "1_[1-6]", "Reason": reason})
    result = dry_run("--input", "-", stdin=saved)
    assert result["value"][f"jobmond_slurm_jobs_{state}"] == 6
    assert result["value"]["jobmond_slurm_jobs_uncertain"] == uncertain
    assert ("merges its held and queued tasks" in result["stderr"]) == bool(uncertain)


@pytest.mark.parametrize(
    "time", ["14 Mar 09:00", "20260314", "20260314090000", "Ystday 09:00", "09:00:00"]
)
def test_a_time_that_cannot_be_read_is_unknown(time):
    saved = (FIXTURES / "cases/slurm-relative-time.txt").read_text().replace("14 Mar 09:00", time)
    job = jobs_in(saved)["7"]
    assert (job.submit_time, job.start_time, job.run_seconds) == (None, None, 3600)


@pytest.mark.parametrize(
    "added", ["\n   SLUID=sFC9MAQ3YBAX00", "\n   SLUID=s1\n   Later=x", " SLUID=s1"]
)
def test_what_scontrol_adds_after_a_name_is_no_part_of_it(added):
    saved = (FIXTURES / "cases/slurm-relative-time.txt").read_text()
    assert jobs_in(saved.replace("=solver", f"=solver{added}"))["7"].name == "solver"


def test_each_layer_of_a_hierarchical_resource_is_a_licence_of_its_own():
    line = "LicenseName=flat Total={} Used=1 Free={} Reserved=0 Remote=no Nodes={} Mode=1\n"
    facts = read(line.format(4, 3, "n[1-2]") + line.format(9, 8, "n[1-8]")).facts
    assert facts == [("flat@n[1-2]", 4, 1, 3), ("flat@n[1-8]", 9, 1, 8)]

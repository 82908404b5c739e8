"""Saved listings. The plain cases are in fixtures/sge/*/expected.json."""

import json

import pytest

from jobmond.backend import Answer
from jobmond.errors import ReadError
from jobmond.ganglia.records.ids import wire_id
from jobmond.history.watcher import Watcher
from jobmond_sge import values
from jobmond_sge.jobs import state_of
from tests.standins import a_job, backend, jobs_in, read
from tests.support import FIXTURES, dry_run, jobmond

LAB = FIXTURES / "sge" / "8.1.9"
GIB = 1 << 30
RESOURCES = """#name shortcut type relop requestable consumable default urgency aapre
h_vmem h_vmem MEMORY <= YES {memory} 0 0 NO
m_mem_free mfree MEMORY <= YES YES 0 0 YES
gpu gpu RSMAP <= YES {gpu} NONE 0 YES
"""


def poll(reader=None, **answers):
    reader = reader or backend("sge")
    as_bytes = {
        kind: answer.read_bytes() if hasattr(answer, "read_bytes") else answer.encode()
        for kind, answer in answers.items()
    }
    return reader.read([Answer(k.replace("_", "-"), data) for k, data in as_bytes.items()], 1.8e9)


def listing(waiting="", **instances):
    queues = "".join(
        f"<Queue-List><name>all.q@{host}</name>{jobs}</Queue-List>"
        for host, jobs in instances.items()
    )
    return f"<job_info><queue_info>{queues}</queue_info><job_info>{waiting}</job_info></job_info>"


def record(more="", state="qw", slots=1, number=1):
    return (
        f"<job_list><JB_job_number>{number}</JB_job_number><state>{state}</state>"
        f"<slots>{slots}</slots><full_job_name>x</full_job_name>{more}</job_list>"
    )


def asks(tag="hard_request", **amounts):
    return "".join(f'<{tag} name="{name}">{amount}</{tag}>' for name, amount in amounts.items())


def host(*queues, processors=8, **left):
    """Each queue is its slots, those in use, and its state."""
    parts = [f"<hostvalue name='num_proc'>{processors}</hostvalue>"]
    parts.append("<resourcevalue name='arch' dominance='hl'>lx-amd64</resourcevalue>")
    for name, amount in left.items():
        parts.append(f"<resourcevalue name='{name}' dominance='hc'>{amount}</resourcevalue>")
    for number, told in enumerate(queues):
        pairs = zip(("slots", "slots_used", "state_string", "slots_resv"), told)
        inner = "".join(f"<queuevalue name='{key}'>{value}</queuevalue>" for key, value in pairs)
        parts.append(f"<queue name='q{number}'>{inner}</queue>")
    return f"<qhost><host name='n1'>{''.join(parts)}</host></qhost>"


def test_the_states_combine():
    expected = {
        "queued": "qw Rq",
        "held": "hqw hRq hRwq Eqw Ehqw",
        "running": "r t Rr Rt hr dr dRr",
        "suspended": "s ts S T Rs RtS dS",
        "unknown": "z",
    }
    for state, letters in expected.items():
        assert set(map(state_of, letters.split())) == {state}


def test_a_resource_that_counts_once_a_job():
    reader = backend("sge", SGE_GPU_RESOURCES="gpu, gpu_job")
    jobs = poll(reader, jobs=LAB / "busy.qstat.xml", resources=LAB / "qconf-sc.txt").jobs
    assert {job.id: job.gpus for job in jobs if job.gpus} == {"10": 2, "11": 1, "19": 8}
    saved = backend("sge", SGE_GPU_RESOURCES="gpu_job", SGE_PER_JOB_RESOURCES="gpu_job")
    assert [job.gpus for job in poll(saved, jobs=LAB / "busy.qstat.xml").jobs if job.gpus] == [1]


def test_a_small_letter_is_a_power_of_1000():
    jobs = poll(backend("sge", SGE_MEMORY_RESOURCES="mem_free"), jobs=LAB / "busy.qstat.xml").jobs
    assert {job.id: job.memory_bytes for job in jobs if job.memory_bytes} == {"6": 100_000_000}


def test_a_start_time_that_lies_ahead_is_no_wait():
    snapshot = poll(jobs=LAB / "busy.qstat.xml", deferred_jobs=LAB / "busy.qstat-s-ha.xml")
    assert [job.id for job in snapshot.jobs if job.reason_class == "begin_time"] == ["17"]


def test_times_of_saved_output_are_local():
    saved = LAB / "busy.qstat-plain.TZ-Tokyo.xml"
    assert dry_run("--input", saved, TZ="Asia/Tokyo")["job"]["5"]["start_time"] == 1798220308


@pytest.mark.parametrize(
    ("rule", "gpus"), [("YES", 12), ("HOST", 4), ("JOB", 2)], ids=["slot", "host", "job"]
)
def test_univas_forms(rule, gpus):
    more = "<jclass_name/><JAT_start_time>2026-12-25T17:38:28.092</JAT_start_time>"
    part = record(more + asks(h_vmem="9G", m_mem_free="1G", gpu="2(0 1)"), "r", 3)
    resources = RESOURCES.format(memory="NO", gpu=rule)
    [job] = poll(jobs=listing(n1=part, n2=part), resources=resources).jobs
    assert (job.start_time, job.memory_bytes, job.gpus) == (1798220308, 6 * GIB, gpus)


def test_open_cluster_schedulers_forms():
    more = "<JAT_submission_time>2026-12-25T17:38:28.092731</JAT_submission_time>"
    more += asks("master_hard_request", h_vmem="8G", gpu=1, h_rt=600)
    more += asks("slave_hard_request", h_vmem="1G")
    resources = RESOURCES.format(memory="YES", gpu="YES")
    [job] = poll(jobs=listing(record(more, slots=4)), resources=resources).jobs
    assert (job.submit_time, job.memory_bytes, job.gpus) == (1798220308, 11 * GIB, 1)
    assert (job.time_limit_seconds, job.is_choosy) == (600, False)


def test_a_running_job_has_its_queues_time_limit_if_that_is_lower():
    limit = '<resource name="h_rt" type="qf">1:00:00:00</resource>'
    jobs = record(state="r") + record(asks(h_rt=60), "r", number=2)
    found = jobs_in(listing(n1=limit + jobs, n2=record(state="r", number=3)))
    assert [job.time_limit_seconds for job in found.values()] == [86400, 60, None]


def test_an_amount_that_cannot_be_read_costs_only_itself():
    [job] = poll(jobs=listing(record(asks(h_vmem="lots", mem_free="1G", gpu=1)))).jobs
    assert (job.memory_bytes, job.gpus, job.problem) == (None, 1, "h_vmem: 'lots' is no amount")


@pytest.mark.parametrize(
    ("patterns", "settings", "queue"),
    [
        (["s*@n1", "gpu.q"], {}, "short.q,gpu.q"),
        (["*@n1"], {}, "any"),
        (["short.q|gpu.q"], {}, "short.q,gpu.q"),
        (["!gpu.q"], {}, "any"),
        (["gone.q"], {}, "gone.q"),
        ([], {}, "any"),
        ([], {"QUEUE": "gpu.q"}, "gpu.q"),
    ],
)
def test_the_queues_of_a_waiting_job(patterns, settings, queue):
    job = record("".join(f"<hard_req_queue>{pattern}</hard_req_queue>" for pattern in patterns))
    text = (LAB / "empty.qstat.xml").read_text().replace("<job_info>", f"<job_info>{job}")
    assert poll(backend("sge", **settings), jobs=text).jobs[0].queue == queue


def test_an_arrays_waiting_tasks_keep_one_metric_as_they_start():
    def names(*parts):
        jobs = read(listing("".join(record(f"<tasks>{t}</tasks>", s) for t, s in parts))).jobs
        return list(map(wire_id, jobs))

    assert names(("1-9:1", "qw")) == names(("9", "qw")) == ["1[]"]
    assert len(set(names(("1,2", "qw"), ("3", "Rq"), ("4,6", "hqw"), ("5", "Eqw")))) == 4


def test_an_arrays_tasks_are_found_and_folded_by_their_own_ids():
    def shown(*words):
        return jobmond("jobs", *words, "--input", LAB / "busy.qstat.xml").stdout

    assert " 12.[1,3] " in shown() and " 12.[9,11] " in shown()
    assert "12.3 (sge)" in shown("12.3") and "12.[5,7,13,17,19] (sge)" in shown("12.13")


def test_a_job_that_waits_for_an_array_shows_its_state():
    jobs = listing(
        record("<predecessor_jobs>1</predecessor_jobs>", "hqw", number=2),
        n1=record("<tasks>3</tasks>", "r"),
    )
    assert "1: running" in jobmond("jobs", "2", "--input", "-", stdin=jobs).stdout


@pytest.mark.parametrize(
    ("name", "job_id", "command"),
    [("sge", "7.[1-9]", "qrls 7;"), ("torque", "7[2]", "qrls 7[2];"), ("lsf", "7", "bresume '7';")],
)
def test_a_held_job_is_released_in_its_schedulers_own_words(name, job_id, command):
    why, advice = backend(name).why_it_waits(a_job(job_id, "held"))
    assert "on hold" in why and command in advice


def test_the_waiting_tasks_of_an_array_do_not_end_as_their_range_shrinks():
    watcher = Watcher()
    polls = [read(listing(record(f"<tasks>{first}-9:1</tasks>"))).jobs for first in (1, 3)]
    assert [watcher.changes(jobs, 100) for jobs in polls] == [[], []]


def test_with_one_queue_every_job_waits_in_it():
    assert jobs_in(listing(record(), n1="", n2=""))["1"].queue == "all.q"


def test_a_job_keeps_the_time_of_submission_that_it_showed_while_it_waited():
    reader = backend("sge")
    stamp = "<JB_submission_time>2026-12-25T17:38:28</JB_submission_time>"
    poll(reader, jobs=listing(record(stamp)))
    running = listing(n1=record(state="r"))
    assert [poll(reader, jobs=running).jobs[0].submit_time for _ in "12"] == [1798220308] * 2
    poll(reader, jobs=listing())
    assert poll(reader, jobs=running).jobs[0].submit_time is None  # its number has been used again


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        (host((8, 2, ""), (4, 1, "")), ("mixed", 8, 3, 5)),
        (host((16, 16, "")), ("allocated", 16, 16, 0)),
        (host((4, 0, ""), processors=64), ("idle", 4, 0, 4)),
        (host((8, 2, ""), (8, 0, ""), slots=10), ("mixed", 12, 2, 10)),
        (host((8, 2, "d"), (2, 0, "")), ("mixed", 8, 2, 2)),
        (host((8, 2, "a")), ("mixed", 8, 2, 0)),
        (host((8, 2, "", 4)), ("mixed", 8, 2, 2)),
        (host((8, 2, ""), (8, 0, "", 4)), ("mixed", 8, 2, 2)),
        (host((8, 2, "d"), (8, 0, "E")), ("offline", 8, 2, 0)),
        (host((8, 2, "adu")), ("down", 8, 2, 0)),
        (host(), ("unknown", 8, None, None)),
    ],
)
def test_a_hosts_slots(listed, expected):
    [node] = read(listed).nodes
    assert (node.state, node.cores, node.cores_used, node.cores_free) == expected


def test_a_queue_has_only_its_own_slots_and_none_while_it_is_disabled():
    saved = [("--input", LAB / name) for name in ("busy.qstat.xml", "busy.qhost.xml")]
    queues = json.loads(jobmond("status", "--format", "json", *sum(saved, ())).stdout)["queues"]
    assert {queue["name"]: (queue["cores_total"], queue["cores_free"]) for queue in queues} == {
        "all.q": (32, 3),
        "short.q": (8, 2),
        "gpu.q": (8, 0),
        "closed.q": (2, 0),
        "any": (32, 3),
    }


def test_a_job_that_starts_between_the_two_commands_does_not_shrink_its_host():
    reader = backend("sge")

    def gpus(jobs, used):
        [node] = poll(reader, jobs=listing(n1=jobs), hosts=host((8, used, ""), gpu=4 - used)).nodes
        return node.gpus, node.gpus_used

    assert gpus("", 1) == (None, None)
    assert gpus(record(asks(gpu=1), "r"), 1) == (4, 1)
    assert gpus(record(asks(gpu=1), "r"), 2) == (4, 2)


def test_a_total_stays_while_a_lower_value_hides_it_or_a_request_cannot_be_read():
    reader = backend("sge")

    def gpus(jobs, hosts):
        [node] = poll(reader, jobs=listing(n1=jobs), hosts=hosts).nodes
        return node.gpus, node.gpus_used

    hidden = host((8, 0, ""), gpu=3).replace("'hc'", "'gc'")
    assert gpus("", hidden) == (None, 0)
    assert gpus("", host((8, 0, ""), gpu=4)) == gpus("", hidden) == (4, 0)
    assert gpus(record(asks(gpu="0x2"), "r"), host((8, 1, ""), gpu=2)) == (4, 2)


def test_without_the_jobs_requests_what_is_left_is_not_taken_for_the_total():
    job = record(state="r").replace("<full_job_name>x</full_job_name>", "")
    [node] = poll(jobs=listing(n1=job), hosts=host((8, 1, ""), gpu=3, h_vmem="60G")).nodes
    assert (node.gpus, node.gpus_used, node.memory_bytes) == (None, None, None)


def test_amounts_are_any_numbers():
    assert [values.amount(text) for text in (".5G", "1e10", "2.k")] == [GIB / 2, 1e10, 2000]


def test_a_host_that_a_job_has_to_itself_has_no_free_slot():
    resources = RESOURCES.format(memory="NO", gpu="NO") + "excl ex BOOL EXCL YES YES 0 1000"
    for value, free in (("TRUE", 0), ("FALSE", 7)):
        jobs = listing(n1=record(asks(excl=value), "r"))
        [node] = poll(jobs=jobs, hosts=host((8, 1, ""), excl=0), resources=resources).nodes
        assert (node.cores_free, node.withheld_for) == (free, None if free else "exclusive")


def test_the_slots_of_a_subordinate_queue_count_once():
    jobs = listing(n1=record(state="r", slots=8) + record(state="S", slots=8, number=2))
    [node] = poll(jobs=jobs, hosts=host((8, 8, ""), (8, 8, "S"))).nodes
    assert (node.state, node.cores, node.cores_used) == ("allocated", 8, 8)


def test_gpus_that_a_queue_hands_out_are_used_but_of_no_known_total():
    [node] = poll(jobs=listing(n1=record(asks(gpu=2), "r")), hosts=host((8, 1, ""))).nodes
    assert (node.gpus, node.gpus_used) == (None, 2)


@pytest.mark.parametrize(
    ("beside_master", "granted", "cores"),
    [(1, 2, 2), (1, 3, 3), (1, None, None), (0, None, 2)],
)
def test_a_record_for_each_slot_may_have_one_more_for_the_master(beside_master, granted, cores):
    """It has if the environment's job_is_first_task is FALSE, which qstat does not show."""
    more = f"<granted_pe name='mpi'>{granted}</granted_pe>" if granted else ""
    master, slave = (record(f"<master>{role}</master>{more}", "r") for role in ("MASTER", "SLAVE"))
    snapshot = read(listing(n1=master + slave * beside_master, n2=slave))
    assert [(job.cores, job.hosts) for job in snapshot.jobs] == [(cores, ("n1", "n2"))]
    assert any("without -r" in line for line in snapshot.problems) == (cores is None)


def test_one_bad_record_costs_that_record():
    snapshot = read(listing(record("<a>") + record(number="x") + record(number=3)))
    assert ([job.id for job in snapshot.jobs], snapshot.skipped) == (["3"], 2)
    with pytest.raises(ReadError, match="no job record could be read"):
        read(listing(record("<a>")))


@pytest.mark.parametrize("name", ["busy.qstat.xml", "busy.qhost.xml"])
def test_a_listing_that_is_cut_off_anywhere_is_refused(name):
    data = (LAB / name).read_bytes()
    for length in [*range(200, len(data) - 20, 997), len(data) - 5]:
        with pytest.raises(ReadError, match="cut off"):
            read(data[:length])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("odd-environment.qstat-j.xml", "'qstat -j' gives no job's state"),
        ("busy.qstat-f.txt", "-urg -xml"),
        ("qconf-sc.txt", "the output of qconf has no jobs"),
        ("masterdown.qstat.xml.stderr", "commlib error"),
    ],
)
def test_what_cannot_be_read_names_its_cause(name, cause):
    done = jobmond("jobs", "--input", LAB / name)
    assert done.returncode == 1 and cause in done.stderr


def test_the_demo_comes_on_request():
    assert not any("_sge_" in name for name in dry_run("--demo")["value"])
    result = dry_run("--demo", "--backend", "sge")
    value, running = result["value"], [j for j in result["jobs"] if j["state"] == "running"]
    assert value["jobmond_sge_cores_used"] == sum(job["cores"] for job in running) > 0
    assert value["jobmond_sge_gpus_used"] == sum(job["gpus"] for job in running) > 0
    assert (value["jobmond_sge_gpus_total"], value["jobmond_sge_jobs_timeout"]) == (8, 1)
    assert value["zplugin_monarch_rj"] == len(running) and result["problems"] == []

"""`status` on real schedulers' saved output, and the graphs that go with it."""

import pytest

from jobmond.model import GpuType, Licence, Node, Share
from jobmond.toolkit.measures import PER_MINUTE, flattened
from jobmond.views import headline
from tests.standins import NOW, TORQUE, a_job
from tests.support import FIXTURES, as_json, by_name, dry_run, jobmond

FURTHER = ("sdiag", "sshare-a-l-P", "scontrol-show-lic", "scontrol-show-res-o")


def inputs(folder, *names):
    return [word for name in names for word in ("--input", folder / name)]


@pytest.mark.parametrize("release", ["24.11", "26.05"])
def test_slurms_further_commands(release):
    names = ("squeue.json.gz", "scontrol-show-node-d.txt.gz", *(f"{name}.txt" for name in FURTHER))
    status = as_json("status", *inputs(FIXTURES / "slurm" / release, *names))
    assert by_name(status["gpus"], "total", "used") == {
        "a100": (6, 4),
        "v100": (2, 1),
        None: (0, 0),
    }
    assert by_name(status["gpus"], "waiting")["a100"] == (4,)
    assert by_name(status["licences"], "total", "used", "free") == {"matlab": (2, 2, 0)}
    assert by_name(status["reservations"], "nodes", "cores", "hosts") == {
        "maint": (2, 32, "ghost[190-191]"),
        "course": (1, 16, "n2"),
    }
    shares = by_name(status["accounts"], "share_percent")
    assert (shares["physics"], shares["bio"]) == ((69.3069,), (29.703,))
    assert by_name(status["users"], "fair_share")["root"] == (1,)
    assert [caller["name"] for caller in status["callers"]] == ["root", "alice", "bob"]
    [cluster] = status["clusters"]
    cycles = {"24.11": (476, 787), "26.05": (410, 714)}[release]
    assert (cluster["cycle_seconds"], cluster["backfill_seconds"]) == pytest.approx(
        [cycle / 1e6 for cycle in cycles]
    )
    assert (cluster["backfill_depth"], cluster["server_threads"], cluster["accounting_queue"]) == (
        3,
        1,
        0,
    )


def test_torque_ties_no_nodes_to_queues_so_their_room_is_unknown():
    saved = inputs(TORQUE, "busy.qstat-x-t.xml", "busy.pbsnodes-x.xml")
    status, graphs = as_json("status", *saved), dry_run(*saved)["value"]
    for queue in status["queues"]:
        assert (queue["cores_total"], queue["cores_free"]) == (None, None)
        assert queue["cores_used"] == graphs[f"jobmond_torque_queue_{queue['name']}_cores_used"]
    assert sum(user["jobs_running"] for user in status["users"]) == 7
    assert "FREE" not in jobmond("status", *saved).stdout


def test_shares_that_were_pasted_with_blanks():
    saved = (FIXTURES / "slurm/24.11/sshare-a-P.txt").read_text().replace("|", "| ")
    status = as_json(
        "status", *inputs(FIXTURES / "slurm/24.11", "squeue.json.gz"), "--input=-", stdin=saved
    )
    assert by_name(status["accounts"], "share_percent")["bio"] == (29.703,)


def test_pbs_reservations():
    status = as_json("status", *inputs(FIXTURES / "openpbs/23.06", "pbs_rstat-f.txt"))
    keys = ("start_time", "end_time", "nodes", "cores", "hosts")
    assert by_name(status["reservations"], *keys) == {
        "R26 course": (1798237620, 1798241220, 1, 4, "n2")
    }


def test_the_headline_does_not_give_a_user_the_free_cores(analyse):
    jobs = [a_job(1, owner="alice", cores=11), a_job(2, "queued", cores=4)]
    sentence = headline.sentences(analyse(jobs, [Node("n1", "mixed", 32, 30, queues=("batch",))]))
    assert sentence.endswith("2 of its 32 cores are free; alice holds 11 of the 32.")


def test_one_user_who_fills_a_queue_is_named_first(analyse):
    nodes = [Node(f"n{n}", "allocated", 16, 16, queues=("small",)) for n in range(4)]
    nodes += [Node(f"b{n}", "idle", 16, 0, queues=("big",)) for n in range(20)]
    jobs = [
        a_job(1, owner="user7", queue="small", cores=56),
        a_job(2, owner="user2", queue="small", cores=8),
        a_job(3, "queued", owner="user7", queue="small", count=487, reason_class="priority"),
        a_job(4, "queued", owner="user2", queue="small", count=48, reason_class="resources"),
    ]
    assert headline.sentences(analyse(jobs, nodes)) == (
        "2 jobs run on 64 of 384 cores, and 535 wait, mostly behind other jobs. Demand is highest "
        "in small, with 535 waiting: none of its 64 cores is free; user7 holds 56 of them and has "
        "487 of the waiting jobs."
    )


def test_an_idle_cluster(analyse):
    poll = analyse([], [Node("n1", "idle", 8, 0, queues=("batch",))])
    assert headline.sentences(poll) == "No job runs, and none is queued."
    assert poll.overview.queues[0][:5] == ("batch", 8, 0, 8, 0)


def test_a_user_has_the_share_of_the_account_most_in_use(analyse):
    jobs = [a_job(n, account=account) for n, account in enumerate("abb")]
    facts = [Share("a", "user1", fair_share=0.9), Share("b", "user1", fair_share=0.1)]
    assert analyse(jobs, facts=facts).overview.users[0].fair_share == 0.1


def test_unknown_sizes_stay_unknown(analyse):
    node = Node(
        "g1", "mixed", 8, 1, 2, None, gpu_types=(GpuType("a", 1, None), GpuType("b", 1, None))
    )
    overview = analyse([a_job(1, cores=None, gpus=None)], [node]).overview
    assert (overview.users[0].cores_used, overview.queues[0].gpus_used) == (None, None)
    assert [row.used for row in overview.gpus] == [None, None]


def test_graphs_by_account_type_and_licence_stay_under_their_caps(analyse):
    caps = {"MAX_ACCOUNTS": 2, "MAX_GPU_TYPES": 1, "MAX_LICENCES": 1, "MAX_QUEUES": 1}
    names = set()
    for turn in range(5):
        jobs = [a_job(n, account=f"a{turn}{n}", cores=n, gpu_type=f"x{n}") for n in range(9)]
        nodes = [
            Node(
                "g",
                "idle",
                9,
                0,
                1,
                0,
                queues=(f"q{turn}", "batch"),
                gpu_types=(GpuType(f"t{turn}", 1, 0),),
            )
        ]
        poll = analyse(jobs, nodes, facts=[Licence(f"l{turn}", 2, 1, 1)], **caps)
        names |= {measure.subject for measure in poll.figures if measure.subject}
    assert names == {
        ("account", "a08"), ("account", "a07"), ("gpu", "t0"), ("licence", "l0"),
        ("queue", "batch"),
    }  # fmt: skip
    values = {flattened(measure).name: value for measure, value in poll.figures.items()}
    assert (values["account_a08_cores_used"], values["queue_batch_cores_free"]) == (0, 9)
    assert "licence_l0_used" not in values


def test_with_hidden_owners_no_name_of_a_user_or_account_leaves(conf):
    def sent(**settings):
        return jobmond("--demo", "-n", "--format=gmetric", "-c", conf(**settings)).stdout

    words = ("user0", "user1", "climate", "chemistry", "firmware")
    shown, hidden = sent(), sent(HIDE_OWNERS=1)
    assert [word for word in words if word in shown] == list(words)
    assert [word for word in words if word in hidden] == []
    assert "python3" in hidden and "python3" not in sent(HIDE_JOB_NAMES=1)  # a stray's command


def test_rates(analyse):
    def rates(now, *jobs):
        figures = analyse(list(jobs), now=NOW + now, BATCH_POLL_INTERVAL=30).figures
        return {what: figures[rate] for what, rate in PER_MINUTE.items() if rate in figures}

    old = a_job(1, submit_time=NOW - 9, start_time=NOW - 5)
    waiting = a_job("2_[1-10]", "queued", count=10, submit_time=NOW)
    assert rates(0, old) == {}  # as after a restart
    none = dict.fromkeys(PER_MINUTE, 0)
    assert rates(30, old, waiting) == {**none, "submitted": 20}
    task = a_job("2_1", submit_time=NOW, start_time=NOW + 40)
    rest = waiting._replace(id="2_[2-10]", count=9)
    failed = old._replace(
        state="failed", outcome="timeout", end_time=NOW + 20
    )  # which was slow to end
    assert rates(60, failed, task, rest) == {**none, "started": 2, "failed": 2, "timeout": 2}
    assert not any(rates(90).values())  # for one poll, the scheduler lists nothing
    assert not any(rates(120, failed, task, rest).values())
    assert rates(1000, a_job(3, submit_time=NOW + 900)) == {}  # after an outage

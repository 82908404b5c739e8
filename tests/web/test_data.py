"""page/data.php under PHP 7.4 and 8, inside the real frontend's configuration and access rules."""

import hashlib
import json
import re
import subprocess
from urllib.parse import quote

import pytest

from tests import labs
from tests.ganglia.vectors import VECTORS, check_vector
from tests.web import sites
from tests.web.canned import NOW, cluster, job, metric, poll

pytestmark = [pytest.mark.live, pytest.mark.slow]

BEFORE, NEXT = NOW - 30, NOW + 30


@pytest.fixture
def ask(php, frontend, tmp_path):
    (frontend / "jobmond").symlink_to(sites.PLUGIN / "page")
    log = tmp_path / "php.log"
    with sites.web_server(php, tmp_path, log) as url:

        def ask(query="c=lab", status=200, cookie=""):
            answer = sites.get(f"{url}/jobmond/data.php?{query}", cookie)
            assert answer[0] == status, (answer, log.read_text())
            return json.loads(answer[1])

        yield ask
    assert not re.findall(r"PHP (?:Warning|Notice|Deprecated|Fatal).*", log.read_text())


@pytest.fixture
def jobs_of(ask, gmetad):
    def jobs_of(*metrics):
        gmetad.clusters = cluster(head="".join(metrics))
        return {job["id"]: job for job in ask()["jobs"]}

    return jobs_of


def test_only_current_records_are_shown(jobs_of):
    gone, expired = job(2, reported=BEFORE), job(3, age=61)
    assert set(jobs_of(poll(jobs_running=1), job(1), gone, expired)) == {"1"}


def test_no_job_flickers_while_a_poll_is_sent(jobs_of):
    shown = jobs_of(
        poll(jobs_running=9),
        job(1),
        job(2, reported=NEXT),
        job(3, prefix="zplugin_monarch"),
        job(3, status="C", reported=NEXT),
        job(4, reported=BEFORE),
    )
    states = {name: value["state"] for name, value in shown.items()}
    assert states == {"1": "running", "2": "running", "3": "completed"}


def test_the_poll_before_fills_in_for_jobs_that_are_counted_but_missing(jobs_of):
    records = job(1, "count=2"), job(2, reported=BEFORE), job(3, reported=BEFORE - 20)
    assert set(jobs_of(poll(jobs_running=3), *records)) == {"1", "2"}
    assert set(jobs_of(poll(jobs_running=2), *records)) == {"1"}
    assert set(jobs_of(poll(jobs_running=3, records_omitted=1), *records)) == {"1"}


def test_jobs_that_no_poll_has_brought_are_counted(ask, gmetad):
    gmetad.clusters = cluster(
        head=poll(jobs_queued=9) + job(1, "count=5") + job(2, reported=BEFORE)
    )
    assert ask()["backends"][0]["missing"] == 3


def test_chunks_are_joined_in_order_and_a_missing_one_is_told(jobs_of):
    shown = jobs_of(
        poll(),
        job(1, "chunks=2 nodes=c", chunk=1),
        job(1, "chunks=2 nodes=a;b"),
        job(1, "chunks=3 nodes=left-over", chunk=2, reported=BEFORE),
        job(2, "chunks=2 nodes=a"),
    )
    assert (shown["1"]["nodes"], shown["1"]["incomplete"]) == (["a", "b", "c"], False)
    assert shown["2"]["incomplete"]


def test_chunks_that_have_moved_round_are_put_back(jobs_of):
    later = metric("jobmond_slurm_job_0_1", f"status=R reported={NOW} chunks=2 nodes=c")
    assert jobs_of(poll(), later, job(1, "chunks=2 nodes=a;b", chunk=1))["1"]["nodes"] == list(
        "abc"
    )


def test_values_get_their_types_and_unknown_is_not_zero(jobs_of):
    good = "id=7_1 name=a_b name_encoded=a%20%C3%A9%FF requested_time=100:01:02 nodes=3 owner=12"
    bad = "cores=many gpus=1e999 requested_time=soon requested_memory=2tb cores_encoded=x = =="
    shown = jobs_of(poll(), job("7[1]", f"{good} requested_memory=3gb", status="Q"), job(8, bad))
    keys = ("name", "owner", "requested_time", "requested_memory", "node_count", "nodes")
    assert [shown["7_1"][key] for key in keys] == ["a é\ufffd", "12", 360062, 3 << 30, 3, []]
    assert [shown["8"].get(key) for key in ("cores", "gpus", *keys[2:4])] == [None] * 4


def test_a_nodes_note_joins_it(ask, gmetad):
    nodes = f"reported={NOW} chunks=1 nodes=a,idle,0,4 notes=a,idle%2Breserved,4,reserved;gone,x"
    gmetad.clusters = cluster(head=poll() + metric("jobmond_slurm_nodes_0", nodes))
    [node] = ask()["nodes"]
    assert (node["scheduler_state"], node["cores_withheld"]) == ("idle+reserved", 4)


def test_a_broken_record_costs_one_row(ask, gmetad):
    nodes = f"reported={NOW} chunks=1 nodes=a,idle,0,4;b,<odd>;c,down,,,,,no%20power"
    broken = job(2, status="X") + job(3, reported="soon") + metric("jobmond_slurm_job_0_4", "")
    markup = job(1, 'name=<b>"&')
    gmetad.clusters = cluster(
        head=poll() + broken + markup + metric("jobmond_slurm_nodes_0", nodes)
    )
    data = ask()
    assert [job["name"] for job in data["jobs"]] == ['<b>"&']
    assert [(node["cores"], node["reason"]) for node in data["nodes"]] == [
        (4, ""),
        (None, "no power"),
    ]
    assert data["backends"][0]["unreadable"] == 4


@pytest.mark.parametrize(("age", "state"), [(60, "ok"), (61, "silent")])
def test_an_expired_poll_is_silence(ask, gmetad, age, state):
    gmetad.clusters = cluster(head=poll(age=age))
    assert [(feed["state"], feed["age"]) for feed in ask()["backends"]] == [(state, age)]


@pytest.mark.parametrize(
    ("beside_up", "state"),
    [
        ("", "failed"),
        (metric("jobmond_slurm_heartbeat", NOW, age=61), "failed"),
        (metric("jobmond_slurm_jobs_running", 0), "ok"),
    ],
    ids=["as gmetad shows it", "as gmond does", "a first poll whose heartbeat is on its way"],
)
def test_a_poll_that_hangs_past_its_jobs_is_not_live(ask, gmetad, beside_up, state):
    gmetad.clusters = cluster(head=metric("jobmond_slurm_up", 1, age=5) + beside_up)
    assert [feed["state"] for feed in ask()["backends"]] == [state]


def test_of_several_senders_one_live_one_is_shown(ask, gmetad):
    gmetad.clusters = cluster(a=poll(age=99), b=poll() + job(1), c=poll() + job(2), d=poll("node"))
    data = ask()
    assert [(feed["host"], feed["other_hosts"]) for feed in data["backends"]] == [("b", ["c"])]
    assert [job["id"] for job in data["jobs"]] == ["1"]


def test_a_figure_that_ends_in_up_is_no_backend_but_a_longer_name_can_be(ask, gmetad):
    failed = metric("jobmond_myq_c_up", 0, GROUP="jobmond_myq_c_health", DESC="batch backend: C")
    gmetad.clusters = cluster(
        head=poll("myq", licence_server_up=0, jobs_running=0) + poll("myq_b", managers=0) + failed
    )
    assert [(feed["title"], feed["kind"], feed["state"]) for feed in ask()["backends"]] == [
        ("myq", "batch", "ok"),
        ("myq_b", "workflow", "ok"),
        ("C", "batch", "failed"),
    ]


def test_a_backend_that_gmetad_has_forgotten_is_still_missed(ask, gmetad, frontend, php):
    assert sites.jobmond_web("enable", "--root", frontend, php=php).returncode == 0
    gmetad.clusters = cluster(head="")
    assert [(feed["name"], feed["state"]) for feed in ask()["backends"]] == [("slurm", "silent")]


def test_a_private_cluster_stays_private(ask, gmetad, frontend, php):
    gmetad.clusters = cluster(head=poll() + job(1)) + cluster("secret", head=poll() + job(2))
    with (frontend / "conf.php").open("a") as conf:
        conf.write(
            "$conf['auth_system'] = 'enabled'; $_SERVER['ganglia_secret'] = 'salt';"
            "GangliaAcl::getInstance()->addPrivateCluster('secret');"
            "GangliaAcl::getInstance()->addRole('boss', GangliaAcl::ADMIN);"
        )
    assert [job["id"] for job in ask()["jobs"]] == ["1"]
    assert ask("") == ask("c[]=secret") == {"clusters": ["lab"]}
    assert "may not view" in ask("c=secret", 403)["error"]
    for near in ("secret/", "SECRET", "secret%0A", "nowhere"):
        assert "no cluster named" in ask(f"c={near}", 404)["error"]
    if php == sites.php74():  # the frontend's own login code needs it
        login = {"user": "boss", "group": None, "token": hashlib.sha1(b"bosssalt").hexdigest()}
        allowed = ask("c=secret", cookie=f"ganglia_auth={quote(json.dumps(login))}")
        assert [job["id"] for job in allowed["jobs"]] == ["2"]


def test_gmetad_down_or_cut_short_is_an_error_and_not_an_empty_cluster(ask, gmetad):
    gmetad.ending = ""
    assert "broke off" in ask(status=503)["error"]
    gmetad.server_close()
    assert "does not answer" in ask(status=503)["error"]


def test_a_connection_that_is_forbidden_names_the_selinux_boolean(php, frontend):
    """This route gives the error that SELinux gives."""
    code = "$_SERVER['SCRIPT_FILENAME'] = $argv[1]; $_GET['c'] = 'lab'; require $argv[2];"
    scripts = frontend / "jobmond/data.php", sites.PLUGIN / "page/data.php"
    with labs.namespace("ip route add prohibit default") as inside:
        error = json.loads(subprocess.check_output([*inside, php, "-r", code, *scripts]))["error"]
    assert "setsebool -P httpd_can_network_connect 1" in error and "it runs" not in error


def test_the_most_and_longest_records_fit_in_memory_and_one_more_is_refused(ask, gmetad):
    records = "".join(job(number, "x=" + "x" * 820) for number in range(49_997))
    gmetad.clusters = cluster(head=poll() + records)
    assert len(ask()["jobs"]) == 49_997
    gmetad.clusters = cluster(head=poll() + records + job("last"))
    assert "more than 50,000 metrics" in ask(status=507)["error"]


def test_the_vectors_that_pythons_decoder_passes_too(ask, gmetad):
    for vector in VECTORS:
        records = [metric(f"jobmond_q_{name}", value) for name, value in vector["metrics"].items()]
        gmetad.clusters = cluster(head=poll("q", heartbeat=50) + "".join(records))
        check_vector(vector, {job["key"]: job for job in ask()["jobs"]})

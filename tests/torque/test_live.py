"""The real command line, with stand-ins for qstat and pbsnodes."""

import pytest

from tests.standins import TORQUE
from tests.support import FIXTURES, dry_run, jobmond

pytestmark = [pytest.mark.live, pytest.mark.slow]


@pytest.fixture
def poll(torque, conf):
    def run(status=0, **settings):
        path = conf(BATCH_API="pbs", BATCH_PATH=torque.folder, **settings)
        return dry_run("-c", path, status=status)

    return run


def test_a_busy_server(poll):
    result = poll()
    figures = {
        name.removeprefix("jobmond_torque_"): value for name, value in result["value"].items()
    }
    assert (figures["up"], figures["jobs_running"], figures["jobs_queued"]) == (1, 7, 12)
    assert (figures["cores_used"], figures["cores_total"], figures["cores_free"]) == (19, 44, 13)
    assert (figures["gpus_used"], figures["gpus_total"]) == (2, 4)
    assert " name=a_b_c__d_ " in figures["zplugin_monarch_job_0_16"]
    assert figures["zplugin_monarch_offline"].startswith("nodes=node04;node05 domain=")
    assert result["problems"] == []


def test_it_is_found_on_the_path(torque, conf):
    assert dry_run("-c", conf(), PATH=str(torque.folder))["value"]["jobmond_torque_up"] == 1


@pytest.mark.parametrize("stdout", ["", TORQUE / "empty.qstat-x-t.xml"])
def test_no_jobs(poll, torque, stdout):
    torque.reply("qstat -x -t", stdout)
    assert poll()["value"]["zplugin_monarch_rj"] == 0


def test_no_nodes(poll, torque):
    torque.reply(
        "pbsnodes -x", stderr=(TORQUE / "nonodes.pbsnodes-x.xml.stderr").read_text(), exit=1
    )
    assert poll()["value"]["jobmond_torque_nodes_total"] == 0


@pytest.mark.parametrize(
    ("command", "reply", "cause"),
    [
        ("qstat -x -t", {"exit": 111}, "exit 111"),
        ("qstat -x -t", {"exit": 111, "stderr": "serverdown.qstat-x.txt"}, "Connection refused"),
        ("qstat -x -t", {"exit": 33, "stderr": "authdown.qstat-x.txt"}, "trqauthd"),
        ("pbsnodes -x", {"exit": 1, "stderr": "serverdown.pbsnodes-x.txt"}, "cannot connect"),
        ("qstat -x -t", {"stdout": TORQUE / "busy.qstat-t.txt"}, "not in the expected form"),
        ("qstat -x -t", {"stdout": "<Data><Job><Job_Id>1"}, "cut off"),
        ("qstat -x -t", {"stdout": "<Data><Job>?</Job></Data>"}, "no job record could be read"),
        ("qstat -x -t", {"sleep": 600}, "timed out after 3 s"),
    ],
)
def test_a_failure_is_never_an_idle_cluster(poll, torque, command, reply, cause):
    if "stderr" in reply:
        reply = {**reply, "stderr": (TORQUE / f"{reply['stderr']}.stderr").read_text()}
    torque.reply(command, **reply)
    result = poll(status=1, BATCH_TIMEOUT=3)
    assert result["value"] == {"jobmond_torque_up": 0}
    [line] = result["stderr"].splitlines()
    assert cause in line


def test_a_named_server(poll, torque):
    torque.reply("qstat -x -t @head2", TORQUE / "busy.qstat-x-t.as-alice.xml")
    torque.reply("pbsnodes -x -s head2", TORQUE / "busy.pbsnodes-x.xml")
    assert len(poll(BATCH_SERVER="head2")["jobs"]) == 13


def test_pbs_pro_is_told_by_its_version(torque, conf):
    torque.reply("qstat --version", "pbs_version = 19.0.0\n")
    torque.reply("qstat -f -t", FIXTURES / "pbspro/qstat-f.txt")
    torque.reply("pbsnodes -av", FIXTURES / "pbspro/pbsnodes-a.txt")
    path = conf(BATCH_API="pbs", BATCH_PATH=torque.folder)
    result = dry_run("-c", path, TZ="JST-9")
    assert result["job"]["7"]["start_time"] == 1796382000  # qstat was asked for UTC
    assert result["value"]["zplugin_monarch_qj"] == 7
    assert "jobmond_torque_jobs_failed" not in result["value"]
    assert not torque.calls("qstat -x -t")


def test_check_says_whether_others_jobs_are_shown(torque, conf):
    path = conf(BATCH_API="pbs", BATCH_PATH=torque.folder)
    torque.reply("qstat -B -f", "Server: head\n    query_other_jobs = True\n")
    output = jobmond("check", "-c", path).stdout
    assert "Torque 6.1.3" in output and "everyone's jobs are shown" in output
    torque.reply("qstat -B -f", "Server: head\n")
    assert "set server query_other_jobs = True" in jobmond("check", "-c", path).stdout

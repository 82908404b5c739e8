import pytest

from tests.standins import Listener
from tests.support import jobmond


@pytest.fixture
def check(conf, torque, gmond):
    torque.reply("qstat -B -f", "    query_other_jobs = True\n")
    torque.reply("qstat -x -t", "<Data></Data>")
    torque.reply(
        "pbsnodes -x", "<Data><Node><name>n1</name><state>free</state><np>1</np></Node></Data>"
    )
    gmond.conf.write_text(
        gmond.conf.read_text() + 'globals { override_hostname = "n1.example.org" }'
    )

    def run(**settings):
        usual = {"BATCH_API": "pbs", "BATCH_PATH": torque.folder, "GMOND_CONF": gmond.conf}
        done = jobmond("check", "-c", conf(**{**usual, **settings}))
        return done.returncode, " ".join(done.stdout.split())

    return run


def test_all_is_well_once_the_names_match(check, gmond):
    gmond.send("head", {"jobmond_torque_heartbeat": "1"})
    status, said = check()
    assert (status, "by another name (n1 is n1.example.org)" in said) == (1, True)
    status, said = check(BATCH_HOST_TRANSLATE="/$/.example.org/")
    assert (status, said.startswith("jobmond OK")) == (0, True), said
    for words in (
        "BATCH_API = pbs (",
        "jobmond.conf:3)",
        "= 30 (default)",
        "of RRD disk",
        "cap of 12000",
    ):
        assert words in said
    assert sorted(gmond.values()) == ["jobmond_check", "jobmond_torque_heartbeat"]


def test_no_daemon_and_two_daemons_are_warnings_but_a_node_that_is_off_is_none(
    check, gmond, torque
):
    node = "<name>cloud1</name><state>free</state><power_state>Shutdown</power_state><np>1</np>"
    torque.reply("pbsnodes -x", f"<Data><Node>{node}</Node></Data>")
    status, said = check()
    assert (status, "no fresh poll from a daemon; start it" in said) == (1, True)
    gmond.send("head1", {"jobmond_torque_heartbeat": "1"})
    assert check()[0] == 0
    gmond.send("head2", {"jobmond_torque_heartbeat": "1"})
    status, said = check()
    assert (status, "2 hosts send this backend (head1, head2)" in said) == (1, True)


def test_what_does_not_work_is_critical(check, torque, gmond):
    with Listener() as elsewhere:
        status, said = check(
            GMOND_CONF="/none", GMETRIC_TARGET=elsewhere.address, GMOND_XML=gmond.address
        )
    assert (status, "a test metric did not reach" in said) == (2, True)
    assert check(BATCH_TIMEOUT="x")[0] == check(GMOND_CONF="/none")[0] == 2
    torque.reply("qstat -x -t", stderr="Connection refused", exit=111)
    status, said = check()
    assert (status, "CRITICAL torque poll qstat failed" in said) == (2, True)


def test_it_says_how_to_raise_the_cap(check, torque):
    torque.be_well()
    assert "set MAX_STRING_METRICS to 28 or more" in check(MAX_STRING_METRICS=10)[1]


def test_it_says_when_nodes_report_and_nobody_reads_them(check, torque, gmond):
    torque.be_well()
    assert "VERDICTS" not in check()[1]
    gmond.send("node01", {"jobmond_node_heartbeat": "1"})
    assert "set VERDICTS : 1" in check()[1]
    assert "OK verdicts the node backend reports from 1 host" in check(VERDICTS=1)[1]

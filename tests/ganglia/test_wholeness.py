"""`--from-ganglia`, while gmetad has only a part of a poll."""

import json

import pytest

from jobmond.config.setting import Config
from jobmond.ganglia import whole_reading
from jobmond.ganglia.wholeness import Remains
from jobmond.toolkit.network import Address
from tests.ganglia import parts
from tests.ganglia.parts import Gmetad, over, sent, without
from tests.ganglia.test_encoder import report
from tests.released.releases import SAVED, inputs
from tests.standins import NOW, a_job, server
from tests.support import dry_run, jobmond

WHOLE = sent()
PARTS = {
    "a job": without(WHOLE, "job_0_5"),
    "the heartbeat": without(WHOLE, "heartbeat"),
    "the counts and a job": without(WHOLE, "jobs_", "packets", "job_0_5"),
    "all but two jobs": [metric for metric in WHOLE if metric.name.endswith(("_0_5", "_0_7"))],
    "all but up": [metric for metric in WHOLE if metric.name.endswith("_up")],
    "all": [],
}


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(whole_reading, "PAUSE_SECONDS", 0.001)


@pytest.fixture
def ask(conf, tmp_path, monkeypatch):
    """Runs a command on that gmetad. Unless it is `patient`, it soon stops waiting."""

    def run(gmetad, *words, patient=True):
        monkeypatch.setattr(whole_reading, "WAIT_SECONDS", 20 if patient else 0.3)
        monkeypatch.setattr(whole_reading, "MAX_WAIT_SECONDS", 0)
        with server(gmetad) as address:
            path = conf(GMETAD=address, GANGLIA_COPY=tmp_path / "copy.json")
            return jobmond(*words, "--from-ganglia", "-c", path, XDG_RUNTIME_DIR=str(tmp_path))

    return run


def test_whichever_metrics_are_missing_the_part_is_known(monkeypatch):
    monkeypatch.setattr(whole_reading, "WAIT_SECONDS", 0)
    now = [None]
    with server(lambda request: now[0](request)) as address:
        gmetad = Address("127.0.0.1", int(address.split(":")[1]))
        for number, case in enumerate(parts.cases()):
            now[0] = Gmetad(case.metrics, counted=case.counted)
            reading = whole_reading.read(gmetad, b"/lab\n", Config({}), False)
            assert set(reading.parts) == case.parts, number
    assert number > 300


@pytest.mark.parametrize("case", sorted(SAVED.keys() - {"node"}))
def test_each_real_poll_is_whole(case, conf):
    metrics = dry_run("-c", conf(), *inputs(case))["metrics"]
    remains = Remains(
        {metric["name"]: str(metric["value"]) for metric in metrics},
        {metric["name"]: metric["title"] for metric in metrics},
    )
    assert list(map(remains.is_whole, remains.backends())) == [True]


def test_a_job_that_is_listed_twice_costs_only_its_second_record():
    values = report([a_job(1), a_job(1), a_job(2)])
    assert (values["packets_sent"], values["records_skipped"]) == (2 * len(values), 1)


@pytest.mark.parametrize("missing", PARTS)
@pytest.mark.parametrize("command", ["jobs", "nodes", "status", "alerts"])
def test_a_command_waits_for_gmetads_next_reading(ask, command, missing):
    whole, gmetad = Gmetad(WHOLE), Gmetad(PARTS[missing], WHOLE)
    right, got = (ask(answers, command, "--format=json") for answers in (whole, gmetad))
    assert (got.returncode, got.stdout, got.stderr) == (right.returncode, right.stdout, "")
    assert json.loads(got.stdout)["from_ganglia"][0]["age_seconds"] == 7
    assert (whole.whole_answers, gmetad.whole_answers) == (1, 2)


@pytest.mark.parametrize("reads_on", [True, False])
@pytest.mark.parametrize("missing", ["a job", "the counts and a job", "the heartbeat"])
def test_lost_packets_are_blamed_only_if_the_next_reading_lacks_them_too(ask, missing, reads_on):
    done = ask(Gmetad(PARTS[missing], counted=WHOLE, reads_on=reads_on), "jobs", patient=False)
    assert "only a part" in done.stderr and ("packets are being lost" in done.stderr) == reads_on
    assert done.returncode == (missing == "the heartbeat")


def test_a_dead_daemon_and_failing_polls_are_told_at_once(ask):
    failing = [metric._replace(value=0) for metric in PARTS["all but up"]]
    for metrics, words in ([], "no fresh poll"), (failing, "polls of the scheduler fail"):
        done = ask(gmetad := Gmetad(metrics), "alerts")
        assert (done.returncode, gmetad.summaries) == (2, 1) and words in done.stdout


def test_records_that_outlive_their_daemon_do_not_hide_its_death(ask):
    done = ask(gmetad := Gmetad(PARTS["all but two jobs"], counted=[]), "alerts")
    assert (done.returncode, gmetad.whole_answers) == (2, 2) and "no fresh poll" in done.stdout


def test_places_are_not_made_up_from_a_part(ask):
    def places(*metrics):
        done = ask(Gmetad(over(*metrics)), "jobs", "7", "--format=json", patient=False)
        return [place["place"] for place in json.loads(done.stdout)["jobs"][0]["outlook"]["places"]]

    def placeless(metric):  # as the first release sends it
        pairs = [pair for pair in metric.value.split(" ") if not pair.startswith("places=")]
        return metric._replace(value=" ".join(pairs))

    old = [placeless(metric) if "_job_" in metric.name else metric for metric in WHOLE]
    assert places(WHOLE) == places(old) == [4]
    assert places(without(old, "job_0_2")) == []
    assert places(sent(now=NOW - 30), without(WHOLE, "job_0_7")) == []


@pytest.mark.parametrize("missing", PARTS)
def test_a_history_stores_no_end_for_a_job_that_is_only_missing(ask, past, missing):
    def states(gmetad, **options):
        ask(gmetad, "--once", "--history", past.path, **options)
        return {run["id"]: run["state"] for run in past.runs()}

    before = states(Gmetad(WHOLE))
    assert before["5"] == "running"
    assert states(Gmetad(PARTS[missing], counted=WHOLE), patient=False) == before
    assert states(Gmetad(PARTS[missing], WHOLE)) == before
    assert states(Gmetad(sent(numbers=range(5), now=NOW + 30)))["5"] != "running"


def test_nor_where_new_jobs_of_the_next_poll_make_up_the_number(ask, past):
    following = sent(numbers=range(16), now=NOW + 30)
    new = [metric for metric in following if metric.name.endswith("job_0_15")]
    for gmetad in Gmetad(WHOLE), Gmetad(over(PARTS["a job"], new), following):
        assert ask(gmetad, "--once", "--history", past.path).returncode == 0
    states = {run["id"]: run["state"] for run in past.runs()}
    assert states["5"] == states["15"] == "running"

"""Grid Engine's qstat among others of that name, and its errors; with stand-ins."""

import time

import pytest

from jobmond.config.setting import Config
from jobmond.toolkit.runner import Runner
from jobmond_sge import DEFERRED_JOBS, EVERY_JOB, GridEngine
from jobmond_sge.client import RESOURCES_SECONDS, Client
from tests.sge.test_listings import LAB, listing, record
from tests.standins import FakeCommands, Listener
from tests.support import dry_run, jobmond

QSTAT = " ".join(["qstat", *EVERY_JOB])
QHOST = "qhost -xml -q -F arch,mem_total,slots,h_vmem,mem_free,virtual_free,s_vmem,gpu"


@pytest.fixture
def sge(tmp_path):
    commands = FakeCommands(tmp_path / "sge", "qstat", "qhost", "qconf")
    commands.reply(QSTAT, LAB / "busy.qstat.xml")
    commands.reply(" ".join(["qstat", *DEFERRED_JOBS]), LAB / "busy.qstat-s-ha.xml")
    commands.reply(QHOST, LAB / "busy.qhost.xml")
    commands.reply("qconf -sc", LAB / "qconf-sc.txt")
    commands.reply("qstat -help", "SGE 8.1.9\nusage: qstat [options]\n        [-ext]\n")
    version = (LAB / "error.version-flag.txt.stderr").read_text()
    commands.reply("qstat --version", stderr=version, exit=1)
    return commands


def test_the_first_qstat_on_the_path_tells_the_scheduler(sge, torque, conf):
    first = dry_run("-c", conf(), PATH=f"{sge.folder}:{torque.folder}")["value"]
    assert first["jobmond_sge_jobs_running"] == 9 and "jobmond_sge_jobs_failed" not in first
    second = dry_run("-c", conf(), PATH=f"{torque.folder}:{sge.folder}")["value"]
    assert second["jobmond_torque_jobs_running"] == 7


def test_it_finds_its_own_qstat_behind_torques(sge, torque, conf):
    result = dry_run("-c", conf(BATCH_API="sge"), PATH=f"{torque.folder}:{sge.folder}")
    assert result["value"]["jobmond_sge_jobs_running"] == 9


def test_the_torque_backend_names_a_foreign_qstat(sge, torque, conf):
    result = dry_run("-c", conf(BATCH_API="pbs"), status=1, PATH=f"{sge.folder}:{torque.folder}")
    assert "this qstat is Grid Engine's" in result["stderr"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("masterdown.qstat.xml.stderr", "unable to send message to qmaster"),
        ("error.host-denied.txt.stderr", "neither submit nor admin host"),
        ("error.no-sge-root.txt.stderr", "SGE_ROOT"),
        ("", "not in the expected form"),
    ],
)
def test_a_failure_is_never_an_idle_cluster(sge, conf, reply, cause):
    sge.reply(QSTAT, stderr=reply and (LAB / reply).read_text(), exit=int(bool(reply)))
    result = dry_run("-c", conf(BATCH_API="sge", BATCH_PATH=sge.folder), status=1)
    assert result["value"]["jobmond_sge_up"] == 0 and cause in result["stderr"]
    assert "jobmond_sge_jobs_running" not in result["value"]


def test_without_qconf_or_the_accounting_the_rest_is_sent(sge, conf, tmp_path):
    sge.reply("qconf -sc", stderr="denied", exit=1)
    sge.reply(QHOST.replace("h_vmem,", "h_vmem,m_mem_free,"), LAB / "busy.qhost.xml")
    path = conf(BATCH_API="sge", BATCH_PATH=sge.folder, SGE_ACCOUNTING_FILE=tmp_path)
    result = dry_run("-c", path)
    assert result["value"]["jobmond_sge_cores_used"] == 21
    assert "requests count for each slot" in result["stderr"]
    assert "ended jobs are not counted: cannot read" in result["stderr"]


def test_qconfs_answer_serves_for_an_hour_and_then_until_there_is_a_new_one(sge, monkeypatch):
    client = Client(Runner([str(sge.folder)], 30, 1 << 20))
    first = client.resources().data()
    sge.reply("qconf -sc", stderr="denied", exit=1)
    assert client.resources().data() == first != b"" and len(sge.calls("qconf -sc")) == 1
    clock = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: clock() + RESOURCES_SECONDS + 1)
    assert client.resources().data() == first
    sge.reply("qconf -sc", "new")
    assert client.resources().data() == b"new"


def test_a_qstat_that_would_print_in_the_masters_zone_is_told_to_print_by_itself(sge):
    def started(at):
        return listing(n1=record(f"<JAT_start_time>2027-01-15T{at}.000017</JAT_start_time>", "r"))

    sge.reply("qstat -help", "OCS 9.2.0\nusage: qstat [options]\n        [-ectx client|server]\n")
    sge.reply(QSTAT, started("03:00:00"))  # qmaster is at UTC-5
    on_client = "qstat -ectx client -u * -s prs -f -F h_rt,s_rt -r -ext -urg -xml"
    sge.reply(on_client, started("08:00:00"))
    reader = GridEngine("sge", Config(), Runner([str(sge.folder)], 30, 1 << 20))
    for _ in range(2):
        [job] = reader.read(reader.fetch(), 1_800_003_600).jobs
        assert job.start_time == 1_800_000_000
    assert len(sge.calls("qstat -help")) == 1


@pytest.mark.slow
def test_one_qconf_serves_the_poll_and_the_accounting(sge, conf, tmp_path):
    sge.reply("qconf -sc", LAB / "qconf-sc.txt", sleep=0.3)  # so that the two overlap
    path = conf(BATCH_API="sge", BATCH_PATH=sge.folder, SGE_ACCOUNTING_FILE=LAB / "accounting")
    with Listener() as gmond:
        jobmond("--once", "-c", path, "--history", tmp_path / "past", "--target", gmond.address)
        assert any(b"jobmond_sge_up_accounting" in packet for packet in gmond.packets())
    assert len(sge.calls("qconf -sc")) == 1

"""The real command line, with stand-ins for LSF's commands."""

import time

import pytest

from jobmond_lsf import demo
from jobmond_lsf.client import ARGUMENTS
from tests.lsf.test_accounting import record
from tests.running import Past
from tests.standins import FakeCommands, backend
from tests.support import dry_run, eventually, jobmond

BJOBS, BHOSTS, LSHOSTS = (
    [" ".join([command, *arguments]) for arguments in ARGUMENTS[command]]
    for command in ("bjobs", "bhosts", "lshosts")
)


@pytest.fixture
def lsf(tmp_path):
    """It answers only with the fullest fields, and refuses all else."""
    commands = FakeCommands(tmp_path / "lsf", "bjobs", "bhosts", "lshosts", "lsid")
    for called, answer in zip((BJOBS, BHOSTS, LSHOSTS), demo.answers(time.time())):
        commands.reply(called[0], answer.text())
    commands.reply("lsid", "IBM Spectrum LSF Standard 10.1.0.15, Apr 14 2025\n")
    return commands


@pytest.fixture
def settings(lsf, conf):
    return conf(BATCH_API="lsf", BATCH_PATH=lsf.folder, BATCH_SERVER="localhost")


def test_it_is_found_on_the_path_and_sends_job_monarchs_names(lsf, conf, gmond):
    done = jobmond("--once", "-c", conf(), "--target", gmond.address, PATH=str(lsf.folder))
    assert (done.returncode, done.stderr) == (0, "")
    values = eventually(lambda: "zplugin_monarch_job_0_76400" in (got := gmond.values()) and got)
    assert values["zplugin_monarch_rj"] == values["jobmond_lsf_jobs_running"] == "16"


def test_a_refused_field_is_not_asked_for_again(lsf, settings):
    lsf.replies[BJOBS[2]] = lsf.replies[BJOBS[0]]
    lsf.reply(BJOBS[0], stderr="<gpu_num> is not a valid field name", exit=255)
    reader = backend("lsf")
    reader.runner.path = str(lsf.folder)
    assert [len(reader.read(reader.fetch(), time.time()).jobs) for _ in "12"] == [36, 36]
    assert [len(lsf.calls(command)) for command in (*BJOBS, LSHOSTS[0])] == [1, 1, 2, 1]
    assert "bjobs is asked for fewer fields" in jobmond("check", "-c", settings).stdout


def test_it_never_waits_for_a_dead_lim(lsf, settings):
    (lsf.folder / "bjobs").write_text(
        '#!/bin/sh\necho >>"$0.calls"\n'
        'echo "LSF daemon (LIM) not responding ... still trying" >&2\n'
        '[ "$LSB_NTRIES" = 1 ] || exec sleep 600; exit 255'
    )
    result = dry_run("-c", settings, status=1)
    assert result["value"]["jobmond_lsf_up"] == 0 and "not responding" in result["stderr"]
    assert (lsf.folder / "bjobs.calls").read_text() == "\n"


def test_an_outage_is_no_refusal_of_a_field(lsf, settings):
    lsf.reply(BJOBS[0], stderr="Cannot locate master LIM now, try later", exit=255)
    assert "master LIM" in dry_run("-c", settings, status=1)["stderr"]
    assert lsf.calls(BJOBS[1]) == []


@pytest.mark.parametrize(
    "reply",
    [
        {"stderr": "No job found\n", "exit": 255},
        {"stderr": "No unfinished job found\n"},
        {"stdout": "No job found\n"},
        {"stdout": '{\n  "COMMAND":"bjobs",\n  "JOBS":0,\n  "RECORDS":[\n  ]\n}'},
    ],
)
def test_no_jobs(lsf, settings, reply):
    lsf.reply(BJOBS[0], **reply)
    assert dry_run("-c", settings)["value"]["zplugin_monarch_rj"] == 0


@pytest.mark.parametrize(
    "reply",
    [{}, {"exit": 255}, {"stdout": "Cannot connect to LSF. Please wait ...\n"}],
)
def test_a_failure_is_never_an_idle_cluster(lsf, settings, reply):
    lsf.reply(BJOBS[0], **reply)
    assert "zplugin_monarch_rj" not in dry_run("-c", settings, status=1)["value"]


def test_hidden_jobs_come_with_both_steps_of_the_remedy(lsf, settings):
    lsf.reply(BJOBS[0], "No job found")
    warning = dry_run("-c", settings)["stderr"]
    assert "cluster administrator and set ENABLE_JOB_INFO_BY_ADMIN_ROLE=cluster" in warning


def test_without_lshosts_only_the_memory_is_lost(lsf, settings):
    lsf.reply(LSHOSTS[0], stderr="ls_gethostinfo(): LIM is down; try later", exit=255)
    result = dry_run("-c", settings)
    assert result["value"]["jobmond_lsf_cores_total"] == 512 and "LIM is down" in result["stderr"]
    assert "jobmond_lsf_memory_total_bytes" not in result["value"]


def test_check_a_recording_and_the_history(lsf, settings, gmond, tmp_path):
    lines = jobmond("check", "-c", settings).stdout
    assert "10.1.0.15" in lines and "set LSF_UNIT_FOR_LIMITS as in lsf.conf" in lines
    live = dry_run("-c", settings, "--record", tmp_path / "poll")
    assert dry_run("--input", tmp_path / "poll")["jobs"] == live["jobs"]
    past = Past(tmp_path / "history.sqlite")
    past.run("--once", "-c", settings, "--target", gmond.address)
    lsf.reply(BJOBS[0], "No job found")
    assert "took 2:00:00 and 38.4 GiB" in past.run("jobs", "76430", "-c", settings).stdout
    assert "-W 8:00" in past.run("jobs", "76433", "-c", settings).stdout
    # The history keeps LSF's own words, so they are those of before the job left the list.
    why = "LSF says: job killed after reaching LSF run time limit (TERM_RUNLIMIT)."
    assert why in past.run("jobs", "76433", "-c", settings).stdout


def test_the_accounting_is_found_where_lsf_puts_it(lsf, conf, gmond, tmp_path):
    lsf.reply(
        "lsid", "IBM Spectrum LSF 10.1.0.15\n\nMy cluster name is north\nMy master name is m\n"
    )
    past, now = Past(tmp_path / "history.sqlite"), int(time.time())

    def run(*words, **more):
        settings = conf(BATCH_API="lsf", BATCH_PATH=lsf.folder, HISTORY_FILE=past.path, **more)
        return jobmond(*words, "-c", settings, LSF_ENVDIR=str(tmp_path)).stdout

    def checked(**more):
        lines = run("check", "--target", gmond.address, **more).split("\n")
        return "".join(line for line in lines if "lsf accounting" in line)

    assert f"there is no {tmp_path}/lsf.conf" in checked()
    assert checked(LSF_ACCOUNTING=0) == ""
    (tmp_path / "lsf.conf").write_text(f'#LSB_SHAREDIR=/old\nLSB_SHAREDIR="{tmp_path}/work"\r\n')
    path = tmp_path / "work/north/logdir/lsb.acct"
    assert f"there is no {path}" in checked() and "LSF_ACCOUNTING_FILE" in checked()
    path.parent.mkdir(parents=True)
    path.write_text(record(5, now - 90, now - 30, submit=now - 99, status=32, cause=16))
    assert checked().startswith("OK") and str(path) in checked()
    assert "(TERM_MEMLIMIT)" in run("jobs", "5")  # before the history has it
    for switch in (0, 1):
        past.path = tmp_path / f"history-{switch}.sqlite"
        run("--once", "--target", gmond.address, LSF_ACCOUNTING=switch)
        assert [job["id"] for job in past.runs()].count("5") == switch

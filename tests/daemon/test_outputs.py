"""The daemon with only some of its outputs."""

import json

from tests.standins import Listener
from tests.support import eventually, jobmond


def running_jobs(history):
    done = jobmond(
        "jobs", "--since", "1d", "--state=running", "--format=json", "--history", history
    )
    return json.loads(done.stdout).get("jobs", [])


def test_it_keeps_a_history_without_ganglia(daemon, conf, torque, tmp_path):
    history = tmp_path / "history.sqlite"
    with Listener() as gmond:
        (tmp_path / "gmond.conf").write_text(
            f"udp_send_channel {{ host = 127.0.0.1 port = {gmond.port} }}"
        )
        path = conf(
            GANGLIA=0,
            GMOND_CONF=tmp_path / "gmond.conf",
            BATCH_PATH=torque.folder,
            BATCH_API="torque",
            HISTORY_FILE=history,
        )
        running = daemon("-c", path)
        eventually(lambda: len(running_jobs(history)) == 7)
        [line] = [line for line in running.log.splitlines() if ": alert opened, " not in line]
        assert line.endswith("polling torque every 30 s, sending nothing")
        assert "polls go only to the history" in jobmond("check", "-c", path).stdout
        assert "stale" not in jobmond("alerts", "-c", path).stdout
        assert jobmond("alerts", "--rule", "stale", "-c", path).returncode == 3
        assert "nowhere to send: GANGLIA is 0" in jobmond("--dry-run", "-c", path).stdout
        assert gmond.packets() == []
        jobmond("--once", "-c", path, "--target", gmond.address, "--demo", "--backend", "workqueue")
        assert gmond.packets() != []


def test_it_refuses_to_run_without_any_output(conf, torque):
    path = conf(GANGLIA=0, HISTORY=0, BATCH_API="torque", BATCH_PATH=torque.folder)
    once, check = jobmond("--once", "-c", path), jobmond("check", "-c", path)
    assert (once.returncode, check.returncode) == (2, 2)
    assert "nothing to do" in once.stderr and "polls go nowhere" in check.stdout

import subprocess

import pytest

from tests.support import JOBMOND, environment, eventually


class Running:
    def __init__(self, arguments, log, env):
        self.log_path = log
        with open(log, "w") as stderr:
            command = [*JOBMOND, *map(str, arguments)]
            self.process = subprocess.Popen(command, stderr=stderr, env=environment(**env))

    @property
    def log(self):
        return self.log_path.read_text()

    def await_log(self, words, times=1):
        eventually(lambda: self.log.count(words) >= times, 60)


@pytest.fixture
def daemon(tmp_path):
    """Starts the real daemon, and at the end checks that it logged no traceback."""
    started = []

    def start(*arguments, **env):
        started.append(Running(arguments, tmp_path / f"log{len(started)}", env))
        return started[-1]

    yield start
    for running in started:
        running.process.terminate()
        running.process.wait(30)
        assert "Traceback" not in running.log, running.log


@pytest.fixture
def site(conf, torque, gmond):
    """Writes the settings of a site with a stand-in Torque and a real gmond."""
    usual = {"BATCH_API": "pbs", "BATCH_PATH": torque.folder, "BATCH_POLL_INTERVAL": 1}
    return lambda **settings: conf(**{**usual, "GMOND_CONF": gmond.conf, **settings})

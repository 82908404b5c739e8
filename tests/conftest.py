import os
import time

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.model import Snapshot
from jobmond.polling.poller import Reading
from tests import labs, standins
from tests.running import Past, Running
from tests.standins import NOW, backend

os.environ["TZ"] = "UTC"  # the zone of the fixtures
time.tzset()


def pytest_addoption(parser):
    help = "pin additions, and correct pinned values, in tests/released"
    parser.addoption("--refresh-golden", action="store_true", help=help)


@pytest.hookimpl(tryfirst=True)
def pytest_itemcollected(item):
    if {"gmond", "slurm"}.intersection(item.fixturenames):
        item.add_marker("live")


@pytest.fixture(scope="module")
def slurm():
    with labs.slurm() as lab:
        yield lab


@pytest.fixture
def gmond(tmp_path):
    with labs.Gmond(tmp_path) as running:
        yield running


@pytest.fixture
def conf(tmp_path):
    """Writes a jobmond.conf that cannot lead to this machine's own Ganglia, and gives its path."""

    def write(**settings):
        path = tmp_path / "jobmond.conf"
        lines = {"GMOND_CONF": tmp_path / "no-gmond.conf", **settings}
        path.write_text(
            "[DEFAULT]\n" + "".join(f"{key} : {value}\n" for key, value in lines.items())
        )
        return path

    return write


@pytest.fixture
def torque(tmp_path):
    return standins.FakeTorque(tmp_path)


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


@pytest.fixture
def past(tmp_path):
    return Past(tmp_path / "history.sqlite")


@pytest.fixture
def analyse():
    """Gives the poll of these jobs and nodes. Calls with the same settings share their analyst."""
    analysts = {}

    def poll(jobs, nodes=None, now=NOW, figures=None, facts=(), **settings):
        analyst = analysts.setdefault(str(settings), Analyst(backend("slurm", **settings)))
        snapshot = Snapshot(jobs, nodes, figures or {}, facts=list(facts))
        return analyst.analyse(Reading(snapshot, now, now))

    return poll

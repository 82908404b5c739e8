import os
import time

import pytest

from tests import labs, standins

os.environ["TZ"] = "UTC"  # the zone of the fixtures
time.tzset()


def pytest_addoption(parser):
    help = "take over changed values in tests/released/golden"
    parser.addoption("--refresh-golden", action="store_true", help=help)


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

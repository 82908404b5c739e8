import tarfile
from pathlib import Path

import pytest

from tests.released import golden as golden_files

INPUTS = Path(__file__).parent / "inputs"


@pytest.fixture
def golden(request):
    refresh = request.config.getoption("--refresh-golden")

    def check(name, result, may_refresh=True):
        golden_files.check(name, result, refresh and may_refresh)

    return check


@pytest.fixture(scope="session")
def released_sources():
    """The text of each file of the release's four backends, by path."""
    with tarfile.open(INPUTS / "backends.tar.gz") as archive:
        files = [one for one in archive if one.isfile()]
        return {one.name: archive.extractfile(one).read().decode() for one in files}

import pytest

from tests.packaging import packages
from tests.packaging.sandbox import sandbox


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    return packages.build(tmp_path_factory.mktemp("rpms") / "not yet made")


@pytest.fixture
def host():
    with sandbox() as box:
        yield box

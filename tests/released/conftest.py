import pytest

from tests.node.conftest import machine  # noqa: F401
from tests.released import golden as golden_files
from tests.released.releases import RELEASES, Release


def pytest_make_parametrize_id(val):
    return val.name if isinstance(val, Release) else None


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def golden(request, release):
    refresh = request.config.getoption("--refresh-golden")

    def check(name, result, may_refresh=True):
        path = release.folder / "golden" / f"{name}.json"
        golden_files.check(path, result, refresh and may_refresh)

    return check

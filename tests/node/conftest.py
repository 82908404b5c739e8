import pytest

from jobmond_node import survey
from tests.node.machine import Machine


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "FIRST_INTERVAL_SECONDS", 0)
    return Machine(tmp_path)

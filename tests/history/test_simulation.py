"""Whatever befalls the head node, each run is stored once, or its time is reported as unknown."""

from unittest import mock

import pytest

from jobmond.history import backlog, clock
from tests.history.simulation import MISHAPS, World

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(8))
def test_an_unlucky_site(tmp_path, seed):
    world = World(seed, tmp_path).run(500)
    assert list(world.faults()) == []
    assert world.tally["runs in unknown time"] < world.tally["runs"] / 4
    assert len(world.tally.keys() & MISHAPS) >= 7


def test_it_notices_a_clock_that_is_believed(tmp_path):
    with mock.patch.object(clock, "detour", return_value=None):
        assert list(World(0, tmp_path).run(500).faults())


def test_it_notices_a_loss_that_is_passed_over(tmp_path):
    def drop_the_runs_and_keep_their_time(self, surplus):
        self._entries[0] = self._entries[0]._replace(runs=[])

    with mock.patch.object(backlog.Backlog, "_give_up", drop_the_runs_and_keep_their_time):
        assert list(World(0, tmp_path).run(500).faults())

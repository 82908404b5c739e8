import math
import random

import pytest

from jobmond.history import waits

WAITS = {
    "skewed": lambda chance, _: int(40_000 * chance.random() ** 3),
    "mostly equal": lambda chance, _: chance.choice([0] * 8 + [1, 900]),
    "rising": lambda _, place: place,
    "unlike their sample": lambda chance, place: chance.randrange(99) * (place % waits.SAMPLED),
}


@pytest.mark.parametrize("kind", WAITS)
@pytest.mark.parametrize("number", [1, 10, waits.FEW_WAITS, 20_011])
def test_they_are_exact_however_many_waits_there_are(kind, number):
    chance = random.Random(number)
    listed = [WAITS[kind](chance, place) for place in range(number)]
    expected = (sorted(listed)[math.ceil(number * tenths / 10) - 1] for tenths in (5, 9))
    assert waits._percentiles(listed) == tuple(expected)

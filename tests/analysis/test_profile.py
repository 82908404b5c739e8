import random

import pytest

from jobmond.analysis.profile import MOST_POINTS, Profile, overlaid, points
from jobmond.toolkit.screen import Screen
from jobmond.views import job_profile
from tests.analysis.test_verdicts import GIB, NOW, judged, node, on_gpus
from tests.standins import a_job

START = 1000


def text_of(stretches):
    profile = Profile()
    for stretch in stretches:
        profile.add(*stretch)
    return profile.text()


def any_stretches(chance):
    """With gaps between some of them."""
    length, top = chance.choice([1, 7, 60, 10**6]), 10 ** chance.randrange(1, 12)
    return [
        (place * length, (place + 1) * length, [chance.randrange(top) for _ in range(3)])
        for place in range(chance.randrange(1, 300))
        if not place or chance.random() < 0.8
    ]


@pytest.mark.parametrize("seed", range(30))
def test_it_is_small_and_each_point_is_the_highest_of_its_time(seed):
    stretches = any_stretches(random.Random(seed))
    text = text_of(stretches)
    times, *rows = points(text, START, START + 2)
    assert len(text.encode()) <= 250 and len(times) <= MOST_POINTS
    for index, row in enumerate(rows):
        peak = max(values[index] for *_, values in stretches)
        assert max(filter(None, row), default=0) == peak
        for time, shown in zip(times, row):
            since, until = time - START, time - START + times[1] - times[0]
            seen = [
                values[index] for first, end, values in stretches if first < until and end > since
            ]
            assert shown == (pytest.approx(max(seen), abs=peak / 45) if seen else None)


def test_no_figure_makes_it_longer_than_250_bytes():
    assert len(text_of([(0, 2**29, [1e19] * 3)])) <= 250


@pytest.mark.parametrize("seed", range(30))
def test_parts_give_the_whole_in_any_order_and_however_often(seed):
    chance = random.Random(seed)
    stretches = any_stretches(chance)
    cut = chance.randrange(len(stretches))
    first, second, whole = text_of(stretches[:cut]), text_of(stretches[cut:]), text_of(stretches)
    assert overlaid(first, second) == overlaid(second, first) == overlaid(whole, first) == whole


@pytest.mark.parametrize("damaged", ["", "x", "3 1 # 0  0 ", "0 1 # 0  0 ", "1 1 é 0  0 ", 7, b"1"])
def test_a_damaged_one_is_none_and_costs_no_other(damaged):
    sound = text_of([(0, 9, [1])])
    assert points(damaged, START) is None
    assert overlaid(damaged, sound) == overlaid(sound, damaged) == sound


def test_the_nodes_are_summed_and_a_figure_that_one_lacks_is_unknown():
    known = node(4, cores_busy=3, memory_used_bytes=GIB, poll_interval=20)
    assert judged(known, known, node())[0].use_now == (NOW, 20, 6, 2 * GIB, None)
    assert judged(known, node(4, cores_busy=1))[0].use_now[2:] == (4, None, None)
    assert judged(known, hosts=2)[0].use_now is None
    with_gpus = on_gpus(0.5, 2, cores_busy=1)
    assert [judged(with_gpus, gpus=gpus)[0].use_now.gpus_busy for gpus in (2, 4)] == [1, None]


def test_the_terminal_draws_it_against_the_request(monkeypatch):
    text = text_of([(0, 2, [4, GIB]), (2, 4, [0, GIB]), (5, 6, [8, 2 * GIB])])
    job = a_job(cores=8, memory_bytes=2 * GIB, start_time=START, end_time=START + 8, profile=text)
    assert job_profile.drawn(job, Screen()).splitlines()[1:] == [
        "Busy cores: up to 8 of 8",
        "  |▅▅▁▁ █  |",
        "Memory: up to 2 GiB of 2 GiB",
        "  |▅▅▅▅ █  |",
    ]
    monkeypatch.setattr("sys.stdout", None)  # of no known encoding
    assert "  |=_# |" in job_profile.drawn(job, Screen(8)).splitlines()

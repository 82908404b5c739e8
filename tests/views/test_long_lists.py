"""A long list is packed to save memory, and has to read just as a short one does."""

import random

import pytest

from jobmond import packed
from jobmond.cli import main
from jobmond.packed import Packed
from jobmond.toolkit.screen import Screen
from tests.bench import history


@pytest.mark.parametrize("length", [0, 1, 3, 18, 19, 20, 200])
def test_a_packed_list_is_like_a_plain_one(monkeypatch, length):
    monkeypatch.setattr(packed, "MOST_PLAIN", 3)
    chance = random.Random(length)
    plain = [(chance.randrange(5), chance.choice("aé\udc80"), place) for place in range(length)]
    items = Packed(plain)
    for change in (
        lambda either: either.sort(key=lambda item: item[0]),
        lambda either: either.reverse(),
        lambda either: either.extend([(2, "a", -1)]),
        lambda either: either.sort(key=lambda item: item[1], reverse=True),
    ):
        change(plain)
        change(items)
        assert (list(items), items[-1:], len(items)) == (plain, plain[-1:], len(plain))


@pytest.mark.parametrize(
    "flags",
    ["", "--all", "--sort=user,idle -r", "--wasteful", "--format=json", "--format=csv --sort=name"],
)
def test_packing_changes_no_list(tmp_path, monkeypatch, capsys, flags):
    runs = list(history.runs(150))
    for place, run in enumerate(runs[:90:2]):  # three arrays, among the other runs
        run.update(id=f"{place % 3 + 1}_{place}", user="kim")
    (saved := tmp_path / "sacct.txt").write_text(
        "".join([history.SACCT, *map(history.sacct, runs)])
    )
    monkeypatch.setattr(Screen, "of_stdout", lambda: Screen(100))

    def listed(most_plain):
        monkeypatch.setattr(packed, "MOST_PLAIN", most_plain)
        assert (
            main(["jobs", "--since=30d", "-c", "/dev/null", f"--input={saved}", *flags.split()])
            == 0
        )
        return capsys.readouterr().out

    plain = listed(1000)
    assert len(plain) > 1000 and listed(2) == plain
    assert flags or plain.count("15 tasks: ") == 3

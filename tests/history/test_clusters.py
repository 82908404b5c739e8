"""Two clusters count their own job ids, so one history never has both."""

import shlex

import pytest

from jobmond.history import store
from tests.support import FIXTURES, as_json, jobmond

HEADING = "JobID|User|State|Submit|Start|End|NCPUS|Cluster\n"
NORTH = "515|bo|COMPLETED|1700000000|1700003600|1700010800|4|north\n"
SOUTH = "515|ann|COMPLETED|1700004800|1700005400|1700009000|16|south\n"
SOUTHS = [
    SOUTH,
    SOUTH.replace("ann", "bo"),
    "515|ann|COMPLETED|1700000900|1700003600|1700007200|16|south\n",
]


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, *rows):
        (tmp_path / name).write_text(HEADING + "".join(rows))
        return name

    return save


def core_hours(history):
    return as_json("report", "--history", history)["total"]["core_hours"]


@pytest.mark.parametrize("south", SOUTHS)
def test_a_file_of_two_is_refused_and_the_remedy_works(past, saved, south):
    said = past.run("import", saved("a file", NORTH, south), status=1).stderr
    assert "the clusters north, south" in said
    assert (past.runs(), past.json("import", "--list")["imports"]) == ([], [])
    assert jobmond(*shlex.split(said.partition("as in: jobmond ")[2])).returncode == 0
    past.run("import", "a file", "--cluster", "north")
    assert (core_hours(past.path), core_hours("south.sqlite")) == (8, 16)
    assert "not the cluster east" in past.run("import", "a file", "--cluster=east", status=1).stderr


def test_the_second_cluster_may_come_after_a_part_is_stored(past, saved):
    many = (NORTH.replace("515", str(job), 1) for job in range(store.BATCH + 10))
    said = past.run("import", saved("both", *many, SOUTH), status=1).stderr
    assert "north, south" in said and "import 1 is undone" in said
    assert past.runs() == []
    past.run("import", saved("south", SOUTH))


def test_one_file_after_the_other(past, saved):
    past.run("import", saved("north", NORTH), saved("south", SOUTH), status=1)
    said = past.run("import", "south", "--cluster", "south", status=1).stderr
    assert "of the cluster south, and would join those of the cluster north" in said
    assert core_hours(past.path) == 8
    past.run("import", "--undo", 1)
    past.run("import", "south")
    assert past.json("import", "--list")["imports"][1]["clusters"] == ["south"]


def test_a_renamed_cluster_can_be_declared_one(past, saved):
    past.run("import", saved("north", NORTH))
    past.run("import", saved("south", SOUTH.replace("515", "9")), "--cluster", "north,south")
    past.run("import", "south")
    assert core_hours(past.path) == 24


@pytest.mark.parametrize("command", ["report", "jobs", "status", "--dry-run"])
def test_input(saved, command):
    for names in ([saved("both", NORTH, SOUTH)], [saved("a", NORTH), saved("b", SOUTH)]):
        done = jobmond(command, *(f"--input={name}" for name in names))
        assert done.returncode == 1 and "south" in done.stderr and "north" in done.stderr
        assert "515" not in done.stdout


def test_jobcomp_and_another_history(past, saved):
    past.run("import", FIXTURES / "slurm/24.11/jobcomp.txt")
    assert "cluster lab" in past.run("import", saved("north", NORTH), status=1).stderr
    assert jobmond("import", "north", "--history", "north.sqlite").returncode == 0
    assert "cluster lab" in past.run("import", "north.sqlite", status=1).stderr


@pytest.mark.parametrize("south", SOUTHS)
def test_files_that_name_no_cluster_get_a_warning_or_a_name(past, saved, south):
    saved("a", NORTH.replace("north", ""))
    saved("b", south.replace("south", ""))
    past.run("import", "a", "--cluster", "north")
    assert "never mixed" in past.run("import", "b", "--cluster", "south", status=1).stderr
    said = past.run("import", "b").stderr
    assert "two clusters may be mixed" in said and "--undo 2" in said
    assert len(past.runs()) == 2 or "|bo|" in south  # one user's two jobs look like one
    assert [result["new"] for result in past.json("import", "a", "b")["files"]] == [0, 0]
    past.run("import", "--undo", 3)
    past.run("import", "--undo", 2)
    assert core_hours(past.path) == 8

"""When the accounting collector takes slurmdbd to be hiding jobs."""

import os

import pytest

from jobmond.config.setting import Config
from jobmond.errors import ReadError
from jobmond.toolkit.runner import Runner
from jobmond_slurm import Slurm
from jobmond_slurm.sacct_collector import Sacct
from tests.standins import FakeCommands
from tests.support import NOBODY

CONFIG = """PrivateData            = {}
SlurmUserId            = root(0)

SlurmDBD configuration:
PrivateData            = {}
SlurmUser              = slurm({})
"""
SHOW_CONFIG = "sacctmgr show config"
SHOW_LEVEL = "sacctmgr --noheader --parsable2 show user nobody format=AdminLevel"


@pytest.fixture
def commands(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: NOBODY)
    return FakeCommands(tmp_path / "bin", "sacctmgr")


@pytest.fixture
def collector(commands):
    return Sacct(Slurm("slurm", Config(), Runner([str(commands.folder)], 30, 1 << 20)))


@pytest.mark.parametrize(
    "of_controller, of_accounting, slurm_user, level, is_hidden",
    [
        ("none", "accounts,jobs,usage", 64030, "", True),
        ("none", "jobs", 64030, "None\n", True),
        ("none", "jobs", 64030, "Administrator\n", False),
        ("none", "jobs", NOBODY, "", False),
        ("jobs", "usage", 64030, "", False),
    ],
)
def test_who_is_shown_all(
    commands, collector, of_controller, of_accounting, slurm_user, level, is_hidden
):
    commands.reply(SHOW_CONFIG, CONFIG.format(of_controller, of_accounting, slurm_user))
    commands.reply(SHOW_LEVEL, level)
    assert collector.is_hidden() == is_hidden


def test_a_failed_question_changes_nothing(commands, collector):
    commands.reply(SHOW_LEVEL, "None\n")
    assert not collector.is_hidden()
    commands.reply(SHOW_CONFIG, CONFIG.format("none", "jobs", 64030))
    assert collector.is_hidden()
    commands.reply(SHOW_CONFIG, stderr="Connection refused", exit=1)
    with pytest.raises(ReadError, match=r"PrivateData=jobs in slurmdbd\.conf"):
        collector.fetch()

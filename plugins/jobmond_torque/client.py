"""How the commands find their server."""

from __future__ import annotations

import re

from jobmond.config.setting import Config, Kind, Setting, unquote
from jobmond.toolkit.runner import inherited

FINDS_THE_SERVER = ("PBS_DEFAULT", "PBS_SERVER", "PBS_CONF_FILE", "PBS_HOME", "PBS_SERVER_HOME")


def _address(text: str) -> str:
    if not re.fullmatch(r"(\w[\w.:-]*)?", unquote(text), re.A):
        raise ValueError(text)
    return unquote(text)


SERVER = Setting(
    "BATCH_SERVER",
    Kind("a host name, perhaps with :PORT", _address),
    "",
    "The Torque or PBS server. If empty or localhost, the one that qstat asks by default.",
    ("TORQUE_SERVER",),
)


def server(config: Config) -> str:
    """Empty for the default one."""
    return "" if config[SERVER] == "localhost" else config[SERVER]


def environment() -> dict[str, str]:
    """Text listings print times in the client's zone without naming it."""
    return {**inherited(*FINDS_THE_SERVER), "TZ": "UTC"}

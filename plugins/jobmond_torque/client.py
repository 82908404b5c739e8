"""How the commands find their server."""

from __future__ import annotations

from jobmond.config.setting import Config, Setting, matching
from jobmond.toolkit.runner import inherited

FINDS_THE_SERVER = ("PBS_DEFAULT", "PBS_SERVER", "PBS_CONF_FILE", "PBS_HOME", "PBS_SERVER_HOME")

SERVER = Setting(
    "BATCH_SERVER",
    matching(r"[A-Za-z0-9_][A-Za-z0-9_.:-]*", "a host name, perhaps with :PORT"),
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

"""The live accounting file. To find a period in it, qacct would read all its years."""

from __future__ import annotations

import os
from collections.abc import Iterator

from jobmond.config.setting import Config
from jobmond.toolkit.logs import Log
from jobmond_sge import accounting, settings

DEBIANS_ROOT = "/var/lib/gridengine"  # its commands set SGE_ROOT by themselves


class AccountingFile(Log):
    def __init__(self, config: Config) -> None:
        super().__init__(config[settings.ACCOUNTING_FILE] or _usual_path(), _ends)

    def lines_with(self, number: str) -> bytes:
        """The lines near the end of the file that may be about that job."""
        in_colons, in_json = f":{number}:".encode(), f'"job_number":{number},'.encode()
        return self.near_the_end(lambda line: in_colons in line or in_json in line)


def _usual_path() -> str:
    root, cell = os.environ.get("SGE_ROOT"), os.environ.get("SGE_CELL")
    classic = os.path.join(root or DEBIANS_ROOT, cell or "default", "common", "accounting")
    # A site that has been upgraded has both, and writes to the one that it has chosen.
    existing = filter(os.path.exists, (classic, classic + ".jsonl"))
    return max(existing, key=os.path.getmtime, default=classic)


def _ends(data: bytes) -> Iterator[int]:
    lines = data.decode(errors="replace").split("\n")
    return filter(None, (entry.end_time for entry in accounting.entries(lines, lambda *_: None)))

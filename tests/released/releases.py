"""The releases whose promises hold. Each has a folder, named for its commit."""

import functools
import re
import tarfile
from pathlib import Path
from typing import NamedTuple

from tests.support import FIXTURES

FOLDER = Path(__file__).parent


class Release(NamedTuple):
    name: str
    commands: tuple
    backends: tuple

    @property
    def folder(self):
        return FOLDER / self.name

    def unpack(self, folder):
        """Its source, as far as it is kept here."""
        for name, (data, mode) in _files(self.folder / "source.tar.gz").items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
            (folder / name).chmod(mode)
        return folder

    def backend_sources(self):
        """The text of each file of its backends, by its path from the package on."""
        return {
            path[1]: data.decode()
            for name, (data, _) in _files(self.folder / "source.tar.gz").items()
            if (path := re.fullmatch(r"(?:plugins/)?(jobmond_.*\.py)", name))
        }


@functools.cache
def _files(path):
    with tarfile.open(path) as archive:
        files = [member for member in archive if member.isfile()]
        return {file.name: (archive.extractfile(file).read(), file.mode) for file in files}


FIRST = Release(
    "6e2d35b",
    ("", "jobs", "check", "request", "topology", "scaling"),
    ("slurm", "torque", "workqueue", "node"),
)
SECOND = Release(
    "c4c95f2",
    (*FIRST.commands, "status", "nodes", "alerts", "report", "import", "notify", "web-query"),
    (*FIRST.backends, "sge", "lsf"),
)
THIRD = SECOND._replace(name="489d86f")
FOURTH = SECOND._replace(name="1aa38a5")
RELEASES = (FIRST, SECOND, THIRD, FOURTH)
WITH_HISTORY = RELEASES[1:]

SAVED = {
    "slurm": [FIXTURES / f"slurm/22.05/{name}-O-token.txt" for name in ("squeue", "sinfo-N")],
    "torque": [FIXTURES / f"torque/6.1.3/busy.{name}.xml" for name in ("qstat-x-t", "pbsnodes-x")],
    "pbspro": [FIXTURES / "pbspro/qstat-f.txt", FIXTURES / "pbspro/pbsnodes-a.txt"],
    "workqueue": [FIXTURES / "workqueue/ndcctools-7.16.4/catalog-query.json"],
    "node": [FIXTURES / "node-survey.json"],
    "sge": [FIXTURES / f"sge/8.1.9/busy.{name}.xml" for name in ("qstat", "qhost")],
    "lsf": [SECOND.folder / f"lsf-{name}.json" for name in ("bjobs", "bhosts", "lshosts")],
    "recording-1": [FIXTURES / "recording-1"],
    "recording-2": [FIXTURES / "recording-2"],
}


def inputs(case):
    return [word for path in SAVED[case] for word in ("--input", path)]


def each(cases_of):
    """For `parametrize("release, case", ...)`."""
    return [(release, case) for release in RELEASES for case in cases_of(release)]

import json

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.model import Snapshot
from jobmond.polling.poller import Reading
from tests.daemon.conftest import daemon, site  # noqa: F401
from tests.standins import backend
from tests.support import jobmond

NOW = 1_800_000_000


def as_json(*words, status=0, **options):
    done = jobmond(*words, "--format", "json", **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def by_name(rows, *keys):
    return {row["name"]: tuple(row[key] for key in keys) for row in rows}


@pytest.fixture
def analyse():
    """Gives the poll of these jobs and nodes. Calls with the same settings share their analyst."""
    analysts = {}

    def poll(jobs, nodes=None, now=NOW, figures=None, facts=(), **settings):
        analyst = analysts.setdefault(str(settings), Analyst(backend("slurm", **settings)))
        snapshot = Snapshot(jobs, nodes, figures or {}, facts=list(facts))
        return analyst.analyse(Reading(snapshot, now, now))

    return poll

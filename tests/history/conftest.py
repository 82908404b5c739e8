import json

import pytest

from tests.daemon.conftest import daemon, site  # noqa: F401
from tests.support import jobmond


class Past:
    """A history's file, and the commands that use it."""

    def __init__(self, path):
        self.path = path

    def run(self, *words, status=0, **options):
        done = jobmond(*words, "--history", self.path, **options)
        assert done.returncode == status, done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--format", "json", **options).stdout)

    def load(self, text, **options):
        return self.json("import", "-", stdin=text, **options)["files"][0]

    def runs(self):
        done = jobmond("jobs", "--since", "1980-01-01", "--format=json", "--history", self.path)
        return json.loads(done.stdout)["jobs"] if done.stdout else []


@pytest.fixture
def past(tmp_path):
    return Past(tmp_path / "history.sqlite")

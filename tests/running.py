"""The daemon in a process of its own, and the commands on one history."""

import json
import subprocess

from tests.support import JOBMOND, environment, eventually, jobmond


class Running:
    def __init__(self, arguments, log, env):
        self.log_path = log
        with open(log, "w") as stderr:
            command = [*JOBMOND, *map(str, arguments)]
            self.process = subprocess.Popen(command, stderr=stderr, env=environment(**env))

    @property
    def log(self):
        return self.log_path.read_text()

    def await_log(self, words, times=1):
        eventually(lambda: self.log.count(words) >= times, 60)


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
        return json.loads(done.stdout).get("jobs", [])

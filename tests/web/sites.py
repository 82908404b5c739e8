"""A real gmond, gmetad and frontend on loopback, and the ways to feed them."""

import contextlib
import json
import os
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from jobmond.demo import nodes as demo_nodes
from jobmond.demo import past
from jobmond.history import file
from jobmond.polling.sources.source import Demo
from jobmond_slurm.demo import listings
from tests import labs
from tests.standins import backend, pipeline
from tests.support import LAB, ROOT, environment, eventually, jobmond, need, unavailable
from tests.web.browser import direct, listens

PLUGIN = ROOT / "plugins" / "ganglia-web"
SCHEMA = json.loads((PLUGIN / "page" / "schema.json").read_text())
FRONTEND = Path("/usr/share/ganglia-webfrontend")
# However busy the machine, a poll neither expires nor loses packets.
PATIENT = {"BATCH_POLL_INTERVAL": 900, "SEND_RATE": 500}
STRICT = ["-d", "error_reporting=-1", "-d", "display_errors=0", "-d", "log_errors=1"]


def php74():
    """The frontend's own pages fail under PHP 8."""
    return os.environ.get("PHP74") or shutil.which("php7.4") or unavailable("PHP74 is not set")


def php8():
    need("php")
    return shutil.which("php")


def rates(backend):
    """Made up, since a single poll gives none."""
    each = {"submitted": 6.5, "started": 5.5, "completed": 4, "failed": 1.5}
    each |= {"timeout": 0.3, "out_of_memory": 0.1, "cancelled": 0.5, "node_failure": 0.1}
    each |= {"preempted": 0.2} if backend == "slurm" else {}
    return {f"jobmond_{backend}_jobs_{what}_per_minute": rate for what, rate in each.items()}


def need_frontend():
    if not FRONTEND.exists():
        unavailable("ganglia-webfrontend is not installed")


def jobmond_web(*arguments, php=None, plugin=PLUGIN):
    command = [php or php74(), *STRICT, plugin / "jobmond-web", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=90)


def history_setting(command, cluster="lab"):
    """The line for conf.php."""
    words = json.dumps(list(map(str, command)))
    return f"$conf['jobmond_history']['{cluster}'] = {words};\n"


def make_up_history(path):
    with file.writing(str(path)) as history:
        past.fill(history, pipeline(Demo(backend("slurm")), ask_nodes=demo_nodes.reports).poll())


def get(url, cookie=""):
    """The status and the body."""
    try:
        answer = direct.open(urllib.request.Request(url, headers={"Cookie": cookie}), timeout=90)
    except urllib.error.HTTPError as refusal:
        answer = refusal
    with answer:
        return answer.status, answer.read()


@contextlib.contextmanager
def web_server(php, folder, log):
    """Yields the frontend's URL."""
    port = labs.free_ports(1)
    # Otherwise a changed conf.php would count only after 2 s.
    options = [*STRICT, "-d", "memory_limit=128M", "-d", "opcache.revalidate_freq=0"]
    command = [php, *options, "-S", f"127.0.0.1:{port}", "-t", folder]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as server:
        try:
            eventually(lambda: listens(port))
            yield f"http://127.0.0.1:{port}/ganglia"
        finally:
            server.kill()


class Site:
    def __init__(self, folder, variables):
        self.folder = folder
        self.root = folder / "www" / "ganglia"
        self.plugin = PLUGIN
        self.gmond = variables["GMOND"]
        self.gmetad = variables["GMETAD"]
        self.url = variables["GANGLIA_WEB"]

    def send_once(self, *arguments, status=0, env=None, **settings):
        """One poll of the real jobmond."""
        conf = self.folder / "jobmond.conf"
        lines = {"GMOND_CONF": self.folder / "gmond.conf", **PATIENT, **settings}
        conf.write_text(
            "[DEFAULT]\n" + "".join(f"{key} : {value}\n" for key, value in lines.items())
        )
        done = jobmond("--once", "-c", conf, "--target", self.gmond, *arguments, **env or {})
        assert done.returncode == status, done.stderr

    def send_slurm(self, jobs, nodes, **settings):
        inputs = []
        for name, answer in zip(("squeue", "sinfo"), listings(jobs, nodes)):
            (self.folder / name).write_bytes(answer[1])
            inputs += ["--input", self.folder / name]
        self.send_once("--backend", "slurm", *inputs, **settings)

    def send(self, host, values, dmax=1800):
        labs.send_as(host, values, int(self.gmond.split(":")[1]), dmax)

    def use_history(self, command):
        with (self.folder / "etc" / "conf.php").open("a") as conf:
            conf.write(history_setting(command))

    def enable(self):
        """As soon as gmetad has something from jobmond."""
        words = ("enable", "--root", self.root)
        eventually(lambda: jobmond_web(*words, plugin=self.plugin).returncode == 0, 60)

    def page(self, **query):
        return f"{self.url}/jobmond/?" + urllib.parse.urlencode({"c": "lab", **query})

    def data(self):
        return json.loads(get(f"{self.url}/jobmond/data.php?c=lab")[1])

    def job_count(self):
        return len(self.data().get("jobs", ()))

    def our_warnings(self):
        """The frontend's own files have plenty."""
        lines = (self.folder / "web.log").read_text().splitlines()
        return [line for line in lines if str(self.plugin) in line or "etc/conf.php" in line]


@contextlib.contextmanager
def site(**settings):
    """`settings` are those of tests/labs/ganglia-lab."""
    need("gmond", "gmetad", "rrdtool")
    need_frontend()
    env = environment(PHP=php74(), **settings)
    with labs.scratch_folder() as folder:
        try:
            up = [LAB / "ganglia-lab", "up", folder, str(labs.free_ports(5))]
            started = subprocess.run(up, env=env, capture_output=True, text=True)
            assert started.returncode == 0, started.stderr
            yield Site(folder, labs.exports(started.stdout))
        finally:
            subprocess.run([LAB / "ganglia-lab", "down", folder], check=True)

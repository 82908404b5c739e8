"""Stand-ins for programs that cannot be installed, or must misbehave on cue."""

import contextlib
import json
import socket
import socketserver
import sys
import textwrap
import threading
from pathlib import Path

from jobmond.config.setting import Config, Entry
from jobmond.ganglia.cap import StringBudget
from jobmond.ganglia.encoder import Encoder
from jobmond.model import Job
from jobmond.pipeline import Pipeline
from jobmond.polling.bundled import BUNDLED
from jobmond.polling.poller import Poller
from jobmond.polling.registry import find
from jobmond.polling.sources.saved_output import recognise
from jobmond.state import StateFolder
from jobmond.toolkit.runner import Runner
from tests.support import FIXTURES

NOW = 1_800_000_000
TORQUE = FIXTURES / "torque" / "6.1.3"
_PROGRAM = """#!{python} -S
import json, os, sys, time
here = os.path.dirname(sys.argv[0])
command = " ".join([os.path.basename(sys.argv[0]), *sys.argv[1:]])
with open(here + "/calls", "a") as calls:
    print(json.dumps([os.getpid(), time.monotonic(), command]), file=calls)
command = command.partition(" -tm.gt.")[0]  # qselect's time
reply = json.load(open(here + "/replies")).get(command, {{"stderr": "no such call", "exit": 2}})
time.sleep(reply.get("sleep", 0))
sys.stdout.buffer.write(reply.get("stdout", "").encode("latin-1"))
sys.stderr.write(reply.get("stderr", ""))
sys.exit(reply.get("exit", 0))
"""


class FakeCommands:
    """Programs in a new folder, which give set replies to set arguments."""

    def __init__(self, folder, *names):
        self.folder = Path(folder)
        self.folder.mkdir()
        self.replies = {}
        for name in names:
            (self.folder / name).write_text(_PROGRAM.format(python=sys.executable))
            (self.folder / name).chmod(0o755)

    def reply(self, command, stdout="", **more):
        text = stdout.read_bytes().decode("latin-1") if isinstance(stdout, Path) else stdout
        self.replies[command] = {"stdout": text, **more}
        (self.folder / "new").write_text(json.dumps(self.replies))
        (self.folder / "new").replace(self.folder / "replies")

    def calls(self, command="qstat -x -t"):
        """The process id and time of each call."""
        log = self.folder / "calls"
        calls = map(json.loads, log.read_text().splitlines()) if log.exists() else ()
        return [(pid, time) for pid, time, called in calls if called == command]


class FakeTorque(FakeCommands):
    """`qstat` and `pbsnodes` that replay what a real Torque printed."""

    def __init__(self, folder):
        super().__init__(Path(folder) / "bin", "qstat", "pbsnodes", "qselect")
        self.reply("qstat --version", TORQUE / "version.txt")
        self.reply("qstat -B -f", TORQUE / "busy.qstat-B-f.txt")
        self.reply("pbsnodes -x", TORQUE / "busy.pbsnodes-x.xml")
        self.be_well()

    def be_well(self):
        self.reply("qstat -x -t", TORQUE / "busy.qstat-x-t.xml")


@contextlib.contextmanager
def server(answer, asks=True):
    """A TCP server on loopback. `answer(request)` gives the reply; None is silence.

    Unless the client `asks`, the server speaks first, as gmond does.
    """
    ending = threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            reply = answer(self.request.recv(4096) if asks else b"")
            if reply is None:
                ending.wait()
            with contextlib.suppress(OSError):
                for piece in [reply or b""] if not hasattr(reply, "__next__") else reply:
                    self.request.sendall(piece)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{running.server_address[1]}"
        finally:
            ending.set()
            running.shutdown()


class Listener:
    """Takes the place of gmond where a test needs the packets themselves."""

    def __init__(self, family=socket.AF_INET, host="127.0.0.1", port=0):
        self.socket = socket.socket(family, socket.SOCK_DGRAM)
        self.socket.bind((host, port))
        self.socket.setblocking(False)
        self.port = self.socket.getsockname()[1]
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def packets(self):
        found = []
        with contextlib.suppress(BlockingIOError):
            while True:
                found.append(self.socket.recv(65536))
        return found


def backend(name, **settings):
    config = Config({key: Entry(str(value), "test") for key, value in settings.items()})
    return find(name)(name, config, Runner([], 5, 1 << 28))


def plugin(folder, name, body):
    """Writes a site's own backend."""
    start = "from jobmond.backend import *\nfrom jobmond.model import *\nimport socket, time\n"
    (folder / f"jobmond_{name}.py").write_text(start + textwrap.dedent(body))


def pipeline(source, *outputs, ask_nodes=None):
    return Pipeline.of(Poller(source, ""), outputs, StateFolder(""), ask_nodes)


def encoder(of, cap=None, monarch=True, domain=""):
    return Encoder(of, monarch, domain, StringBudget(cap, [of.name]))


def read(saved):
    """The snapshot of saved output: text, bytes or a path."""
    data = saved.read_bytes() if isinstance(saved, Path) else saved
    data = data.encode() if isinstance(data, str) else data
    backends = [backend(name) for name in BUNDLED]
    reader, answers = recognise("input", data, backends)
    return reader.read(answers, None)


def jobs_in(saved):
    return {job.id: job for job in read(saved).jobs}


def a_job(number=1, state="running", **fields):
    usual = {"name": "job", "owner": "user1", "queue": "batch", "nodes": 1, "cores": 1, "gpus": 0}
    return Job(str(number), state, **{**usual, **fields})

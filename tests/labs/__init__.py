"""Real, private services on loopback, started by the scripts in tests/labs."""

import contextlib
import ipaddress
import os
import random
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import zlib
from pathlib import Path
from xml.etree import ElementTree

from jobmond.ganglia import wire
from jobmond.ganglia.gate import Label, Metric
from tests.support import LAB, environment, eventually, need, need_root, unavailable


def free_ports(count):
    """The first of some ports in a row, below those that the kernel hands out to clients."""
    while True:
        first = random.SystemRandom().randrange(10_000, 30_000)
        with contextlib.suppress(OSError), contextlib.ExitStack() as probes:
            for port in range(first, first + count):
                for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                    probes.enter_context(socket.socket(type=kind)).bind(("127.0.0.1", port))
            return first


def fetch(port, request=b""):
    """What a server on loopback writes, or None while it does not listen."""
    try:
        with socket.create_connection(("127.0.0.1", port), 60) as connection:
            connection.sendall(request)
            return b"".join(iter(lambda: connection.recv(1 << 20), b""))
    except ConnectionError:
        return None


def values_in(xml):
    """Each metric's value, by name. Ill-formed XML raises."""
    return {
        metric.get("NAME"): metric.get("VAL")
        for metric in ElementTree.fromstring(xml).iter("METRIC")
    }


def send_as(host, values, port, dmax=1800, pause=0.002):
    """Metrics of a made-up host, whose address is a loopback one that follows from its name."""
    spoof = f"{ipaddress.ip_address(0x7F000000 | zlib.crc32(host.encode()) >> 8)}:{host}"
    metrics = [
        Metric(name, value, Label("string" if isinstance(value, str) else "double"))
        for name, value in values.items()
    ]
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for packet in wire.packets(metrics, host, spoof, dmax):
            sender.sendto(packet, ("127.0.0.1", port))
            time.sleep(pause)  # however busy the machine, gmond keeps up with this


def exports(output):
    return dict(word.split("=", 1) for word in shlex.split(output) if "=" in word)


@contextlib.contextmanager
def scratch_folder():
    """With a short path, since it holds sockets, and open to the accounts that tests run as."""
    folder = Path(tempfile.mkdtemp(prefix="lab"))
    folder.chmod(0o755)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def namespace(setup):
    """A network namespace, set up by a shell script. Yields the command that runs another in it."""
    need("unshare", "nsenter", "ip")
    need_root()
    command = ["unshare", "--net", "sh", "-ec", f"PATH=$PATH:/usr/sbin; {setup}; echo up; exec cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"up\n"
        yield ["nsenter", "--net", "--target", str(holder.pid)]


class Gmond:
    """A bare gmond, which holds nothing but what is sent to it. `prefix` is as for `slurm`."""

    def __init__(self, folder, cluster="lab", receive="bind = 127.0.0.1", prefix=()):
        need("gmond")
        self.port = free_ports(1)
        self.address = f"127.0.0.1:{self.port}"
        self.prefix = list(prefix)
        self.conf = Path(folder) / f"gmond-{self.port}.conf"
        self.conf.write_text(
            f"""
            globals {{ daemonize = no  setuid = no  mute = yes  cleanup_threshold = 5 }}
            cluster {{ name = "{cluster}" }}
            udp_send_channel {{ host = 127.0.0.1  port = {self.port} }}
            udp_recv_channel {{ {receive}  port = {self.port} }}
            tcp_accept_channel {{ bind = 127.0.0.1  port = {self.port} }}
            """
        )

    def start(self):
        command = [*self.prefix, "/usr/sbin/gmond", "--foreground", "--conf", self.conf]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        eventually(self.xml)
        return self

    def stop(self, *_):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, stop

    def xml(self):
        if not self.prefix:
            return fetch(self.port)
        command = [*self.prefix, "bash", "-c", 'cat <"/dev/tcp/127.0.0.1/$0"', str(self.port)]
        return subprocess.run(command, capture_output=True).stdout

    def values(self):
        return values_in(self.xml())

    def send(self, host, values):
        send_as(host, values, self.port)

    def live_values(self):
        """Without those that have expired, which gmond deletes only now and then."""
        metrics = ElementTree.fromstring(self.xml()).iter("METRIC")
        live = [metric for metric in metrics if int(metric.get("TN")) <= int(metric.get("DMAX"))]
        return {metric.get("NAME"): metric.get("VAL") for metric in live}


@contextlib.contextmanager
def gmetad(folder, gmonds):
    """A gmetad that polls every 5 s. Yields its XML port."""
    need("gmetad")
    port = free_ports(2)
    rrds = Path(folder) / f"rrds-{port}"
    rrds.mkdir()
    conf = Path(folder) / f"gmetad-{port}.conf"
    conf.write_text(
        "".join(f'data_source "source{gmond.port}" 5 {gmond.address}\n' for gmond in gmonds)
        + f'xml_port {port}\ninteractive_port {port + 1}\nrrd_rootdir "{rrds}"\nsetuid off\n'
    )
    command = ["/usr/sbin/gmetad", "--debug", "1", "--conf", conf]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: fetch(port))
            yield port
        finally:
            process.kill()


class Slurm:
    def __init__(self, folder, env):
        self.folder = folder
        self.env = env

    def run(self, *argv, check=True):
        done = subprocess.run(list(map(str, argv)), env=self.env, capture_output=True, cwd="/tmp")
        assert not (check and done.returncode), done.stderr
        return done.stdout.decode(errors="replace").strip()

    def submit(self, *options, command="sleep 1500"):
        start = ("sbatch", "--parsable", "-o", "/dev/null", "--export=PATH")
        return self.run(*start, *options, "--wrap", command)

    def await_state(self, job, state, seconds=90):
        eventually(
            lambda: self.run("squeue", "-h", "-t", "all", "-j", job, "-o", "%T") == state, seconds
        )

    @contextlib.contextmanager
    def frozen(self):
        controller = int((self.folder / "slurmctld.rec").read_text().split()[0])
        os.kill(controller, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(controller, signal.SIGCONT)


@contextlib.contextmanager
def slurm(prefix=(), root=None, **settings):
    """`prefix` is a command to start it under; `settings` are those of tests/labs/slurm-lab.

    With `root`, a folder that tests/labs/slurm-root has made, it is the Slurm in there.
    """
    need("slurmctld", "slurmd", "squeue", "munged")
    with scratch_folder() as parent:
        folder = parent / "slurm"
        env = environment(SLURM_LAB_PORT=str(free_ports(8)), **settings)
        script, path = [*prefix, LAB / "slurm-lab"], os.environ["PATH"]
        if root:  # which sees our /tmp, but not this checkout
            script = [LAB / "slurm-root", "run", root, shutil.copy(LAB / "slurm-lab", parent)]
            path = f"{root}/host-bin:{path}"
        started = subprocess.run([*script, "up", folder], env=env, capture_output=True, text=True)
        assert started.returncode == 0, started.stderr[:2000]
        try:
            yield Slurm(folder, environment(PATH=path, **exports(started.stdout)))
        finally:
            subprocess.run([*script, "down", folder], env=env, capture_output=True)


def slurm_with_accounting(*more_settings):
    """The Slurm in SLURM_ROOT, with slurmdbd and with these lines in its slurm.conf."""
    need_root()
    root = os.environ.get("SLURM_ROOT") or unavailable("SLURM_ROOT is not set")
    return slurm(root=root, SLURM_LAB_DBD="1", SLURM_LAB_EXTRA="\n".join(more_settings))


class GridEngine:
    def __init__(self, folder, env):
        self.folder = folder
        self.env = env

    def run(self, *argv):
        done = subprocess.run(list(map(str, argv)), env=self.env, capture_output=True, cwd="/tmp")
        assert not done.returncode, done.stderr
        return done.stdout.decode(errors="replace").strip()

    def submit(self, *words):
        as_user = self.folder / "enter", "/usr/sbin/runuser", "-u", "alice", "--"
        flags = "-terse", "-b", "y", "-shell", "n", "-o", "/dev/null", "-j", "y"
        return self.run(*as_user, "/usr/lib/gridengine/qsub", *flags, *words)


@contextlib.contextmanager
def grid_engine(**settings):
    """`settings` are those of tests/labs/sge-lab."""
    need("unshare", "nsenter", "ip")
    need_root()
    if not Path(os.environ.get("SGE_LAB_ROOT", "/"), "usr/lib/gridengine/sge_qmaster").exists():
        unavailable("no Grid Engine; run tests/labs/sge-lab unpack FOLDER, and set SGE_LAB_ROOT")
    with scratch_folder() as parent:
        folder, env = parent / "sge", environment(**settings)
        script = LAB / "sge-lab"
        started = subprocess.run([script, "up", folder], env=env, capture_output=True, text=True)
        assert started.returncode == 0, started.stderr[:2000]
        path = f"{folder}/bin:{os.environ['PATH']}"
        try:
            yield GridEngine(folder, environment(**{**exports(started.stdout), "PATH": path}))
        finally:
            subprocess.run([script, "down", folder], env=env, check=True)


@contextlib.contextmanager
def work_queue():
    """Yields the lab's folder, and the command that runs another inside its network namespace."""
    need("catalog_server", "makeflow", "work_queue_worker", "ip", "unshare", "nsenter")
    need_root()
    with scratch_folder() as folder:
        started = subprocess.run([LAB / "wq-lab", "up", folder], capture_output=True, text=True)
        assert started.returncode == 0, started.stderr
        try:
            yield folder, [str(LAB / "wq-lab"), "run", str(folder)]
        finally:
            subprocess.run([LAB / "wq-lab", "down", folder], check=True)

"""A gmond as a real cluster's is: it holds 500 hosts, and somebody reads it every second.

Run as a program, this is that cluster and that reader, for the gmond at a port of loopback.
"""

import contextlib
import re
import subprocess
import sys
import time

from jobmond.ganglia.gate import Label, Metric
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.targets import Route, Target
from jobmond.toolkit.network import Address
from tests import labs
from tests.support import ROOT, environment

HOSTS, METRICS = 500, 40
VETH = """
    ip link add near type veth peer name far netns {pid}
    ip addr add 10.99.0.1/24 dev near; ip link set near up; ip link set lo up
    nsenter --net --target {pid} sh -ec 'ip addr add 10.99.0.2/24 dev far; ip link set far up'
"""


@contextlib.contextmanager
def loaded(gmond):
    command = [*gmond.prefix, sys.executable, "-m", "tests.labs.busy", str(gmond.port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT, env=environment()) as reader:
        try:
            assert int(reader.stdout.readline()) == HOSTS * METRICS
            yield gmond
        finally:
            reader.kill()


@contextlib.contextmanager
def remote_gmond(folder, readable=True):
    """A gmond at the far end of a veth pair. `near` is the command that runs another at our end."""
    with (
        labs.namespace("ip link set lo up") as far,
        labs.namespace(VETH.format(pid=far[-1]).strip()) as near,
    ):
        gmond = labs.Gmond(folder, receive="", prefix=far)
        gmond.near, gmond.address = near, f"10.99.0.2:{gmond.port}"
        with gmond.conf.open("a") as conf:
            conf.write(readable * f"tcp_accept_channel {{ bind = 10.99.0.2 port = {gmond.port} }}")
        with gmond:
            yield gmond


def settled_xml(gmond):
    """After gmond has had time to take what waits in its buffer."""
    time.sleep(0.2)
    gmond.xml()  # which comes only when any other reader is done
    time.sleep(0.2)
    return gmond.xml()


def records_of_the_last_poll(xml):
    """The ids of the job records that have the heartbeat's time."""
    beat = re.search(rb'NAME="zplugin_monarch_heartbeat" VAL="(\d+)"', xml)
    pattern = rb'_job_0_([^"]+)" VAL="status=. reported=%s ' % (beat[1] if beat else b"none")
    return set(re.findall(pattern, xml))


if __name__ == "__main__":
    port = int(sys.argv[1])
    label = Label("double", "units", "What gmond measures", "group")
    metrics = [Metric(f"metric_{number}", 1.5, label) for number in range(METRICS)]
    for host in range(HOSTS):
        spoof = f"127.1.{host // 250}.{host % 250 + 1}:host{host}"
        Sender(Route([Target(Address("127.0.0.1", port))], spoof=spoof), 0, 1e6).send(metrics)
    time.sleep(0.2)
    print(labs.fetch(port).count(b'<METRIC NAME="metric_'), flush=True)
    while True:
        began = time.monotonic()
        labs.fetch(port)
        time.sleep(max(began + 1 - time.monotonic(), 0.1))

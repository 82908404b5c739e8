import contextlib
import itertools
import math
import select
import socket
import threading
from xml.etree import ElementTree

import pytest

from jobmond.analysis.analyst import Analyst
from jobmond.errors import ReadError
from jobmond.ganglia.delivery import Delivery
from jobmond.ganglia.drafts import Drafts, finished
from jobmond.ganglia.gate import Label, Metric
from jobmond.ganglia.output import Ganglia
from jobmond.ganglia.readback import _parse_pieces, parse
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.targets import Route, Target
from jobmond.model import Snapshot
from jobmond.polling.poller import Reading
from jobmond.toolkit.network import Address, parse_address
from jobmond_slurm.demo import listings
from tests import labs
from tests.standins import Listener, a_job, backend, encoder, plugin
from tests.support import dry_run, eventually, free_port, jobmond

pytestmark = pytest.mark.slow

JOBS = listings([a_job(number, "queued") for number in range(1, 301)], [])[0].text()


@contextlib.contextmanager
def lossy_relay(gmond):
    """Passes packets on to gmond, but drops a run of them early on."""
    with Listener() as relay:
        relay.socket.setblocking(True)

        def forward():
            for number in itertools.count():
                if not (packet := relay.socket.recv(2000)):
                    return
                if not 150 <= number < 351:
                    relay.socket.sendto(packet, ("127.0.0.1", gmond.port))

        thread = threading.Thread(target=forward)
        thread.start()
        yield relay.address
        relay.socket.sendto(b"", relay.socket.getsockname())
        thread.join()


def records_in(values):
    return sum("monarch_job" in name for name in values)


def send(path, target, jobs=JOBS):
    return jobmond("--once", "-c", path, "--input", "-", "--target", target, stdin=jobs)


def test_what_was_lost_is_sent_again(gmond, conf):
    with lossy_relay(gmond) as relay:
        send(conf(SEND_RATE=2000), relay)
    assert 0 < records_in(gmond.values()) <= 200
    with labs.Gmond(gmond.conf.parent) as fresh, lossy_relay(fresh) as relay:
        done = send(conf(SEND_RATE=2000, VERIFY_DELIVERY=1, GMOND_XML=fresh.address), relay)
        assert (done.stderr, records_in(fresh.values())) == ("", 300)
        eventually(lambda: fresh.values().get("jobmond_slurm_delivered_percent") == "100.0")


class Recording:
    """Takes a sender's place, for a gmond on another host."""

    route = Route([Target(Address("192.0.2.1", 8649))])
    dmax = 60

    def __init__(self):
        self.sent = []

    def unwatched(self):
        return self.route.targets

    def send(self, metrics, *_):
        self.sent.append([metric.name for metric in metrics])
        return []


def test_unchecked_a_stall_meets_other_records_next_time_and_up_is_repeated():
    slurm, sender = backend("slurm", RESEND_LOST=0, BATCH_POLL_INTERVAL=1), Recording()
    output = Ganglia(encoder(slurm), sender)
    poll = Analyst(slurm).analyse(Reading(Snapshot([a_job(n) for n in range(1000)]), 1, 1))
    for each_poll in (poll, poll, poll.as_failed(ReadError("down"))):
        output.take(each_poll)
    first, repeated, _, second, *_ = sender.sent
    assert sorted(first) == sorted(second) and second[-1] == "zplugin_monarch_heartbeat"
    for start in range(len(first)):  # a stall for up to half of the time of sending
        twice = set(first[start : start + 500]) & set(second[start : start + 500])
        assert twice <= set(repeated)
    assert not any("_job_0_" in name for name in repeated)
    assert sum("jobmond_slurm_heartbeat" in names for names in sender.sent) == 6
    assert sender.sent[6:] == [["jobmond_slurm_up"]] * 3


def test_a_gmond_that_cannot_be_read_does_not_end_the_checks_of_another(gmond, monkeypatch):
    slurm = backend("slurm", BATCH_POLL_INTERVAL=1)
    poll = Analyst(slurm).analyse(Reading(Snapshot([a_job(n) for n in range(300)]), 1, 1))
    with lossy_relay(gmond) as relay, Listener() as closed:
        monkeypatch.setattr("jobmond.ganglia.sender.ReceiveQueue.behind", lambda *_: None)
        targets = [Target(parse_address(address, 0)) for address in (relay, closed.address)]
        sender = Sender(Route(targets, xml=parse_address(gmond.address, 0)), 60, 2000)
        output = Ganglia(encoder(slurm), sender)
        [fault] = output.take(poll)
        assert f"not checked: cannot reach {closed.address}" in fault.text
        assert records_in(gmond.values()) == 300
        sender.unwatched = list  # as when it is now a gmond on this host
        assert output.take(poll) == []


def test_a_failed_poll_sends_only_up_even_if_delivery_is_checked(gmond, conf, torque):
    torque.reply("qstat -x -t", exit=1)
    path = conf(BATCH_API="pbs", BATCH_PATH=torque.folder, VERIFY_DELIVERY=1)
    jobmond("--once", "-c", path, "--target", gmond.address)
    assert eventually(gmond.values) == {"jobmond_torque_up": "0"}


def test_all_backends_share_one_reading_of_gmond(gmond, conf, tmp_path):
    for name in ("one", "two", "three"):
        plugin(tmp_path, name, """
            class Mine(Backend):
                def fetch(self): return []
                def read(self, answers, now): return Snapshot([Job("1", "running", cores=1)])
        """)  # fmt: skip
    with socket.create_server(("127.0.0.1", 0)) as tcp:
        silent = f"127.0.0.1:{tcp.getsockname()[1]}"
        path = conf(
            BATCH_API="one, two, three",
            PLUGIN_PATH=tmp_path,
            VERDICTS=1,
            GMOND_XML=silent,
            BATCH_TIMEOUT=1,
        )
        done = jobmond("--once", "-c", path, "--target", gmond.address)
        assert done.stderr.count("the nodes' figures are left out") == 3
        tcp.accept()[0].close()
        assert not select.select([tcp], [], [], 0)[0]


def test_a_gmond_that_gets_nothing_is_reported(gmond, conf):
    with Listener() as elsewhere:
        path = conf(VERIFY_DELIVERY=1, GMOND_XML=gmond.address)
        done = send(path, elsewhere.address, JOBS.splitlines()[0])
    assert "only 0.0% of the metrics reached gmond" in done.stderr


def test_a_figure_that_cannot_be_sent_does_not_count_as_delivered(gmond):
    sender, config = Recording(), backend("slurm", VERIFY_DELIVERY=1, BATCH_POLL_INTERVAL=1).config
    sender.route = Route(sender.route.targets, xml=parse_address(gmond.address, 0))
    figures = [Metric(f"jobmond_{value}", value, Label("double")) for value in (1, 2, math.nan)]
    receipt = Delivery(sender, config).deliver(Drafts(finished(figures)), slice(0, 0))
    assert receipt.percent == 0 and "2 were lost; check the firewall" in receipt.faults[0].text
    assert sender.sent.count(["jobmond_1", "jobmond_2"]) == 1  # more would only be load


def test_no_gmond_is_a_warning(conf):
    done = send(conf(), f"127.0.0.1:{free_port()}")
    assert (done.returncode, "is gmond running?" in done.stderr) == (0, True)


def test_a_dry_run_opens_no_socket_to_ganglia(conf, torque):
    with Listener() as udp, socket.create_server(("127.0.0.1", 0)) as tcp:
        path = conf(
            BATCH_API="pbs",
            BATCH_PATH=torque.folder,
            GMETRIC_TARGET=udp.address,
            GMOND_XML=f"127.0.0.1:{tcp.getsockname()[1]}",
            VERDICTS=1,
            VERIFY_DELIVERY=1,
        )
        dry_run("-c", path)
        for made_up in (["--demo"], ["--input", "-"]):
            assert "this is a dry run" in jobmond("--once", "-c", path, *made_up, stdin=JOBS).stderr
        assert udp.packets() == [] and not select.select([tcp], [], [], 0)[0]


def test_an_expired_metric_is_not_read_back():
    metrics = "".join(f'<METRIC NAME="m{age}" VAL="1" TN="{age}" DMAX="60"/>' for age in (60, 61))
    assert list(parse(f'<HOST NAME="h">{metrics}</HOST>'.encode(), ("m",))["h"]) == ["m60"]


@pytest.mark.parametrize("size", [1, 7, 100, 5000])
def test_a_reading_is_the_same_wherever_its_pieces_end(size):
    tags = [f'<METRIC NAME="m{n}" VAL="{"x" * 90 * n}" TN="{n}" DMAX="600"/>' for n in range(10)]
    others = '<METRIC NAME="load" VAL="1" TN="1" DMAX="0"/>' * 100
    xml = "".join(f'<HOST NAME="{host}">{others}{"".join(tags)}</HOST>' for host in "ab").encode()
    hosts = _parse_pieces((xml[at : at + size] for at in range(0, len(xml), size)), ("m",))
    whole = {f"m{n}": ("x" * 90 * n, n) for n in range(10)}
    assert hosts == {"a": whole, "b": whole}


@pytest.mark.live
def test_two_clusters_under_one_gmetad(tmp_path, conf, torque):
    with labs.Gmond(tmp_path, "north") as north, labs.Gmond(tmp_path, "south") as south:
        send(conf(), north.address)
        jobmond(
            "--once",
            "-c",
            conf(BATCH_API="pbs", BATCH_PATH=torque.folder),
            "--target",
            south.address,
        )
        with labs.gmetad(tmp_path, [north, south]) as port:

            def queued():
                clusters = ElementTree.fromstring(labs.fetch(port)).iter("CLUSTER")
                found = {
                    cluster.get("NAME"): cluster.find(".//METRIC[@NAME='zplugin_monarch_qj']")
                    for cluster in clusters
                }
                return {
                    name: metric.get("VAL") for name, metric in found.items() if metric is not None
                }

            eventually(lambda: queued() == {"north": "300", "south": "12"})

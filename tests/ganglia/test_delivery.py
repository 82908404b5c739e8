import contextlib
import itertools
import select
import socket
import threading
from xml.etree import ElementTree

from jobmond.outputs.ganglia.readback import parse
from jobmond_slurm.demo import listings
from tests import labs
from tests.standins import Listener, a_job
from tests.support import dry_run, eventually, free_port, jobmond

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


def send(path, target):
    return jobmond("--once", "-c", path, "--input", "-", "--target", target, stdin=JOBS)


def test_what_was_lost_is_sent_again(gmond, conf):
    with lossy_relay(gmond) as relay:
        send(conf(SEND_RATE=2000), relay)
    assert 0 < records_in(gmond.values()) <= 200
    with labs.Gmond(gmond.conf.parent) as fresh, lossy_relay(fresh) as relay:
        done = send(conf(SEND_RATE=2000, VERIFY_DELIVERY=1, GMOND_XML=fresh.address), relay)
        assert (done.stderr, records_in(fresh.values())) == ("", 300)
        eventually(lambda: fresh.values().get("jobmond_slurm_delivered_percent") == "100.0")


def test_a_gmond_that_gets_nothing_is_reported(gmond, conf):
    with Listener() as elsewhere:
        done = send(conf(VERIFY_DELIVERY=1, GMOND_XML=gmond.address), elsewhere.address)
    assert "only 0.0% of the metrics reached gmond" in done.stderr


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
                    one.get("NAME"): one.find(".//METRIC[@NAME='zplugin_monarch_qj']")
                    for one in clusters
                }
                return {name: one.get("VAL") for name, one in found.items() if one is not None}

            eventually(lambda: queued() == {"north": "300", "south": "12"})

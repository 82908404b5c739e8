import re
import subprocess

import pytest

from jobmond.config.setting import Config, Entry
from jobmond.errors import UsageError
from jobmond.ganglia.targets import find_route, string_cap
from jobmond.toolkit.network import Address
from tests import labs
from tests.node.machine import Machine
from tests.support import JOBMOND, as_json, environment, eventually, jobmond, need, need_root

FILES = {
    "plain": "udp_send_channel {\n host = 127.0.0.1\n port = 8650\n}\n",
    "comments": """/* udp_send_channel { host = 127.0.0.9 port = 1 } */
        # udp_send_channel { host = 127.0.0.9 port = 2 }
        cluster { name = "a # b /* c" url = "http://example.org/}" }
        udp_send_channel { // host = 127.0.0.9
          host = "127.0.0.2" # the collector
          port = 8650 /* was 8649 */ }""",
    "several": """UDP_SEND_CHANNEL{HOST='127.0.0.1' Port=0x21ca}
        udp_send_channel { host = 127.0.0.2  port = 1  port = 8651 }
        udp_send_channel { host = 127.0.0.9  mcast_join = 239.2.11.71
          mcast_if = lo  ttl = 3  port = 8649 }""",
    "includes": """include ("DIR/conf.d/*.conf")
        include ('DIR/conf.d/*.none')
        collection_group { collect_every = 9 metric { name = "load_one" } }
        modules { module { name = "core_metrics" param Some { value = 1 } } }""",
    "environment": 'udp_send_channel { host = ${COLLECTOR}  port = "${NO_PORT:-8652}" }',
    "windows": "udp_send_channel {\r\n host = 127.0.0.1\r\n port = 8650\r\n}\r\n",
}


def route_of(path, *explicit, **settings):
    entries = {
        key: Entry(str(value), "test") for key, value in {"GMOND_CONF": path, **settings}.items()
    }
    return find_route(Config(entries), explicit)


def written(tmp_path, text):
    (tmp_path / "gmond.conf").write_bytes(text.replace("DIR", str(tmp_path)).encode())
    return tmp_path / "gmond.conf"


@pytest.mark.parametrize("name", FILES)
@pytest.mark.live
def test_we_read_what_gmond_reads(name, tmp_path, monkeypatch):
    need("gmond", "unshare", "ip")
    need_root()
    monkeypatch.setenv("COLLECTOR", "127.0.0.3")
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/a.conf").write_text(FILES["plain"])
    (tmp_path / "conf.d/a.conf.old").write_text(FILES["several"])
    path = written(tmp_path, FILES[name] + "\nglobals { setuid = no  deaf = yes }\n")
    script = (
        'ip link set lo up; ip route add 224.0.0.0/4 dev lo; timeout 1 /usr/sbin/gmond -d 2 -c "$0"'
    )
    said = subprocess.run(
        ["unshare", "--net", "sh", "-c", script, path],
        env=environment(PATH="/usr/sbin:/usr/bin:/sbin:/bin"),
        capture_output=True,
        text=True,
    )
    channels = re.findall(
        r"udp_send_channel mcast_join=(\S+) mcast_if=(\S+) host=(\S+) port=(\d+)", said.stderr
    )
    theirs = [
        (host if group == "NULL" else group, int(port), via) for group, via, host, port in channels
    ]
    assert theirs, said.stderr
    assert [
        (*target.address, target.interface or "NULL") for target in route_of(path).targets
    ] == theirs


@pytest.mark.live
def test_gmonds_own_default_file(tmp_path):
    need("gmond")
    route = route_of(
        written(tmp_path, subprocess.check_output(["/usr/sbin/gmond", "-t"], text=True))
    )
    assert [target[:3] for target in route.targets] == [(("239.2.11.71", 8649), True, 1)]
    assert (route.xml, string_cap(Config(), route)) == (("localhost", 8649), 2000)


def test_which_target_wins(tmp_path):
    def hosts(text, *explicit):
        route = route_of(written(tmp_path, text), *explicit, GMETRIC_TARGET="'127.0.0.5:1'")
        assert string_cap(Config(), route) == 12000
        return [target.address.host for target in route.targets]

    assert hosts(FILES["plain"], Address("127.0.0.7", 1)) == ["127.0.0.7"]
    assert hosts(FILES["plain"]) == ["127.0.0.1"]
    assert hosts("globals { mute = yes }") == ["127.0.0.5"]


def test_a_target_that_is_a_channel_has_its_options(tmp_path):
    text = """udp_send_channel { host = 127.0.0.1  port = 8650  bind = 127.0.0.4 }
        udp_send_channel { mcast_join = 239.2.11.71  mcast_if = lo  ttl = 3  port = 8649 }"""
    explicit = Address("239.2.11.71", 8649), Address("127.0.0.1", 8650), Address("127.0.0.1", 1)
    assert [target[1:] for target in route_of(written(tmp_path, text), *explicit).targets] == [
        (True, 3, "lo", None),
        (False, 1, None, "127.0.0.4"),
        (False, 1, None, None),
    ]


@pytest.mark.parametrize(
    ("more", "address"), [("", "node01"), ("override_ip = 127.0.0.8", "127.0.0.8")]
)
def test_a_target_is_sent_to_under_gmonds_name_for_the_host(tmp_path, conf, gmond, more, address):
    path = written(tmp_path, f'globals {{ override_hostname = "node01" {more} }}')
    jobmond("--once", "--demo", "--target", gmond.address, "-c", conf(GMOND_CONF=path))
    hosts = eventually(lambda: re.findall(rb'<HOST NAME="(.*?)" IP="(.*?)"', gmond.xml()))
    assert hosts == [(b"node01", address.encode())]


@pytest.mark.parametrize(("host", "is_measured"), [("node01", True), ("node02", False)])
def test_a_nodes_report_to_a_target_counts_only_for_that_node(
    tmp_path, conf, site, gmond, host, is_measured
):
    machine = Machine(tmp_path)
    machine.process(10, cgroup="3:cpuset:/torque/2.head", memory=7 << 30)
    path = written(tmp_path, f'globals {{ override_hostname = "{host}" }}')
    on_node = conf(GMOND_CONF=path, NODE_PROC_ROOT=machine.proc, HIDE_OWNERS=1)
    jobmond("--once", "--backend", "node", "--target", gmond.address, "-c", on_node)
    eventually(lambda: "jobmond_node_heartbeat" in gmond.values())
    [job] = as_json("jobs", "2", "-c", site())["jobs"]
    assert (job["hosts"], job["peak_memory_bytes"] == 7 << 30) == (["node01"], is_measured)


@pytest.mark.parametrize("text", ["}", "udp_send_channel { port = 1 }"])
def test_a_target_does_without_a_bad_file_and_check_names_it(tmp_path, site, gmond, text):
    path = written(tmp_path, text)
    said = jobmond("check", "--target", gmond.address, "-c", site(GMOND_CONF=path)).stdout
    said = " ".join(said.split())
    assert "a test metric reached" in said and "--target may send under another name" in said


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("udp_send_channel {\n host = \n}", r"gmond.conf:3: expected"),
        ("udp_send_channel { host = a }", "port is ''"),
        ("udp_send_channel { port = 1 }", "neither host nor"),
        ("}", "closes no block"),
        ("a {" * 5000, "nested more than 10"),
        ('include ("DIR/gmond.conf")', "over 10 deep"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        route_of(written(tmp_path, text))


@pytest.mark.live
def test_multicast_in_a_namespace_of_our_own(tmp_path, conf, torque):
    need("gmond", "unshare", "ip")
    need_root()
    # There is no route, so the packets arrive only if they take the interface that is named.
    script = "ip link set lo up multicast on; ip address add 192.0.2.1/24 dev lo"
    group = "mcast_join = 239.2.11.71  mcast_if = lo"
    with labs.namespace(script) as inside:
        gmond = labs.Gmond(tmp_path, receive=group, prefix=inside)
        ours = written(
            tmp_path,
            f"udp_send_channel {{ {group}  ttl = 0  port = {gmond.port} }}",
        )
        path = conf(GMOND_CONF=ours, BATCH_API="pbs", BATCH_PATH=torque.folder, VERIFY_DELIVERY=1)
        with gmond:
            subprocess.run([*inside, *JOBMOND, "--once", "-c", path], env=environment(), check=True)
            assert gmond.values()["zplugin_monarch_rj"] == "7"

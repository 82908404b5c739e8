"""jobmond-web on a web host that has the real frontend, and no jobmond."""

import json

import pytest

from tests.packaging.packages import output
from tests.packaging.sandbox import sandbox
from tests.support import eventually, need
from tests.web.sites import FRONTEND, PLUGIN, need_frontend

pytestmark = [pytest.mark.live, pytest.mark.slow]

GMOND_CONF = """
cluster { name = "hpc" }
udp_send_channel { host = 127.0.0.1  port = 8649 }
udp_recv_channel { bind = 127.0.0.1  port = 8649 }
tcp_accept_channel { bind = 127.0.0.1  port = 8649 }
"""
GMETAD_CONF = 'data_source "hpc" 2 127.0.0.1\nrrd_rootdir "/tmp"\nsetuid off\n'
SITE = (FRONTEND, "/etc/ganglia-webfrontend", "/var/lib/ganglia-web/conf")
AS_WEB_SERVER = ("runuser", "-u", "www-data", "--")


def test_it_holds_the_plugin_and_needs_only_php(built):
    listed = output("rpm", "-qlp", built.web).splitlines()
    ours = {f"/usr/share/jobmond-web/{path.relative_to(PLUGIN)}" for path in PLUGIN.glob("[ps]*/*")}
    assert len(ours) > 15 and ours <= set(listed)
    lines = output("rpm", "-qp", "--requires", built.web).splitlines()
    names = {line.split()[0] for line in lines if not line.startswith(("rpmlib(", "/"))}
    assert names == {"php-cli", "php-json"}
    assert "%" not in output("rpm", "-qp", "--scripts", built.web)


def test_it_is_enabled_survives_an_upgrade_and_leaves_nothing_behind(built):
    need("php", "gmond", "gmetad", "gmetric")
    need_frontend()
    with sandbox(systemd=False) as host:

        def files():
            return sorted(host.run("find", *SITE).splitlines())

        def backends():
            url = f"http://127.0.0.1:8080/{FRONTEND.name}/jobmond/data.php?c=hpc"
            answer = host.attempt("php", "-r", "readfile($argv[1]);", url).stdout
            return answer.startswith("{") and [
                backend["name"] for backend in json.loads(answer)["backends"]
            ]

        host.write("/tmp/gmond.conf", GMOND_CONF)
        host.write("/tmp/gmetad.conf", GMETAD_CONF)
        host.run("gmond", "--conf", "/tmp/gmond.conf")
        host.run("gmetad", "--conf", "/tmp/gmetad.conf")
        serve = ("php", "-S", "127.0.0.1:8080", "-t", FRONTEND.parent)
        host.run("sh", "-c", '"$@" >/dev/null 2>&1 &', "sh", *AS_WEB_SERVER, *serve)
        before = files()
        host.install(built.web)
        assert files() == before

        def enabled():
            host.run(
                "gmetric", "-c", "/tmp/gmond.conf", "-n", "jobmond_slurm_up", "-v1", "-tuint32"
            )
            return host.attempt("jobmond-web", "enable").stdout

        assert eventually(enabled).startswith("hpc: slurm: ")
        assert host.exists("/etc/ganglia-webfrontend/conf.php")
        refused = host.attempt(*AS_WEB_SERVER, "jobmond-web", "enable")
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert "run this as root" in refused.stderr
        host.rpm("--reinstall", "/tmp/package.rpm")
        assert eventually(backends) == ["slurm"]
        host.rpm("--erase", "jobmond-web")
        assert files() == before and not host.exists("/usr/share/jobmond-web")

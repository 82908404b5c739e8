"""Installing, upgrading and removing, in a throw-away root."""

import json

import pytest

from jobmond import __version__
from tests.packaging import packages
from tests.packaging.sandbox import sandbox
from tests.support import dry_run

pytestmark = [pytest.mark.live, pytest.mark.slow]

UNITS = ("jobmond.service", "jobmond-node.service")
AS_JOBMOND = ("runuser", "-u", "jobmond", "--")
SETTINGS = "[DEFAULT]\nDAEMONIZE\t: 1\nBATCH_API\t: pbs\nBATCH_POLL_INTERVAL\t: 17"
# Only root can write that pid file.
SYSCONFIG = 'OPTIONS="-p /var/run/jobmond.pid --target 127.0.0.1:8649"'


def configure(host):
    host.write("/etc/jobmond.conf", SETTINGS)
    host.write("/etc/sysconfig/jobmond", SYSCONFIG)


def assert_configured(host, ending=""):
    assert host.run("cat", f"/etc/jobmond.conf{ending}") == SETTINGS
    assert host.run("cat", f"/etc/sysconfig/jobmond{ending}") == SYSCONFIG


def assert_running(host):
    assert host.show("jobmond", "ActiveState") == "active"
    assert host.show("jobmond", "StatusText").startswith("polling torque every 17 s")
    assert host.run("stat", "-c", "%U", f"/proc/{host.show('jobmond', 'MainPID')}") == "jobmond"


@pytest.fixture(scope="module")
def image(built):
    with sandbox(systemd=False) as box:
        box.install(built.binary)
        yield box


def test_the_demo_runs_as_the_new_account(image):
    assert 0 < int(image.run("id", "-u", "jobmond")) < 1000
    demo = image.run(*AS_JOBMOND, "/usr/bin/jobmond", "--demo", "--dry-run", "--format", "json")
    assert len(json.loads(demo)["jobs"]) == len(dry_run("--demo")["jobs"]) > 0


def test_the_old_path_works(image):
    assert image.run("/usr/sbin/jobmond", "--version") == f"jobmond {__version__}"


def test_a_page_finds_its_style_sheet(image):
    page = image.run(*AS_JOBMOND, "jobmond", "topology", "--format", "html", "--", "sleep", "0.3")
    assert image.run("head", "-n", "1", "/usr/share/jobmond/jobmond/topology/page.css") in page


@pytest.mark.parametrize("unit", [*UNITS, "jobmond-history.socket"])
def test_the_unit_verifies_and_is_not_enabled_unasked(image, unit):
    done = image.attempt("systemd-analyze", "verify", "--recursive-errors=no", unit)
    assert (done.returncode, done.stderr) == (0, "")
    assert image.attempt("systemctl", "is-enabled", unit).stdout == "disabled\n"


def test_upgrade_and_removal(host, built, tmp_path):
    host.install(built.binary)
    configure(host)
    host.run("systemctl", "enable", "--now", "jobmond")
    before = host.show("jobmond", "MainPID")

    later = packages.build(tmp_path).binary  # of the same tree, with nothing changed
    host.install(later)
    assert host.run("rpm", "-q", "jobmond") == later.stem != built.binary.stem
    assert_configured(host)
    assert_running(host)
    assert host.show("jobmond", "MainPID") != before
    assert host.enabled("jobmond")
    assert host.show("jobmond-node", "ActiveState") == "inactive"
    assert host.exists("/usr/share/jobmond/jobmond/__pycache__")

    host.rpm("--erase", "jobmond")
    assert_configured(host, ".rpmsave")
    assert host.attempt("pgrep", "-u", "jobmond").returncode == 1
    assert not host.exists("/usr/share/jobmond")
    assert host.run("find", "/etc/systemd/system", "-name", "jobmond*") == ""


@pytest.mark.parametrize("in_use", [True, False])
def test_replacing_job_monarch_keeps_the_state_of_its_service(host, built, tmp_path, in_use):
    host.install(packages.old_package(tmp_path, "systemd"))
    configure(host)
    if in_use:
        host.run("systemctl", "enable", "--now", "jobmond")

    host.install(built.binary)
    assert host.attempt("rpm", "-q", "jobmonarch-jobmond").returncode == 1
    assert not host.exists("/usr/sbin/jobmond.py")
    assert_configured(host)
    assert host.enabled("jobmond") == in_use
    if not in_use:
        assert host.show("jobmond", "ActiveState") == "inactive"
        host.run("systemctl", "start", "jobmond")
    assert_running(host)


def test_replacing_an_enabled_init_script_and_unedited_settings(built, tmp_path):
    with sandbox(systemd=False) as image:
        image.install(packages.old_package(tmp_path, "sysv"))
        image.run("mkdir", "/etc/rc.d/rc3.d")
        image.run("ln", "-s", "../init.d/jobmond", "/etc/rc.d/rc3.d/S20jobmond")
        image.install(built.binary)
        assert image.enabled("jobmond")
        assert image.run("head", "-n", "1", "/etc/jobmond.conf").startswith("# The settings")

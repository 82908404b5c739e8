"""jobmond-history.socket under a real systemd, with two real accounts."""

import json
import time

import pytest

from tests.packaging.services import configure
from tests.support import need

pytestmark = [pytest.mark.live, pytest.mark.slow]

UNIT = "jobmond-history"
ASK_AS_THE_PAGE = """require '/usr/share/jobmond-web/src/load.php';
    $history = new Jobmond\\History(Jobmond\\Frontend::forCommand('/opt/web'), $argv[1]);
    echo json_encode($history->ask(['ask' => 'search']));"""


@pytest.fixture
def site(host, built):
    host.write("/etc/systemd/system-preset/00-el.preset", "enable jobmond-history*\ndisable *")
    host.install(built.binary)
    lines, end = ["JobID|User|JobName|State|Start|End|NCPUS|WorkDir"], int(time.time()) - 60
    for number, name in enumerate(("ann", "bob"), 1):
        host.run("useradd", "--no-create-home", name)
        lines.append(f"{number}|{name}|{name}s-work|COMPLETED|{end - 3600}|{end}|4|/home/{name}")
    host.run("jobmond", "import", "-", stdin="\n".join([*lines, ""]).encode())
    return host


def as_user(site, name, *words):
    return site.attempt("runuser", "-u", name, "--", "env", "SLURM_CONF=/dev/null", *words)


def test_two_users_ask_once_the_site_has_enabled_it(site):
    refused = as_user(site, "ann", "jobmond", "jobs", "--me", "--since", "1d")
    assert refused.returncode == 1 and f"enable {UNIT}.socket" in refused.stderr
    assert not site.enabled(f"{UNIT}.socket")
    site.run("systemctl", "enable", "--now", f"{UNIT}.socket")
    configure(site, HIDE_OWNERS=1, HIDE_JOB_NAMES=1)
    site.write("/tmp/hers.conf", "HIDE_OWNERS: 0\nHIDE_JOB_NAMES: 0")
    for name, other, own in (("ann", "bob", "1"), ("bob", "ann", "2")):
        for words in (["--me", "--since=1d"], ["--since=1d", "-c", "/tmp/hers.conf"], ["1", "2"]):
            done = as_user(
                site, name, "env", f"USER={other}", "jobmond", "jobs", *words, "--format=json"
            )
            folders = {job["id"]: job["work_dir"] for job in json.loads(done.stdout)["jobs"]}
            assert folders[own] == f"/home/{name}" and other not in done.stdout
        told = json.loads(as_user(site, name, "jobmond", "report", "--format=json").stdout)
        assert [(row["name"], row["core_hours"]) for row in told["rows"]] == [(name, 4)]

    pid = site.show(UNIT, "MainPID")
    account, niceness = site.run("ps", "-o", "user=,ni=", "-p", pid).split()
    assert account == "jobmond" and int(niceness) >= 10
    may_write = ("runuser", "-u", "jobmond", "--", "test", "-w", "/var/lib/jobmond/history.sqlite")
    assert site.attempt(*may_write).returncode == 0
    assert site.attempt("nsenter", "--mount", "--target", pid, *may_write).returncode == 1
    assert "Traceback" not in site.run("journalctl", "--unit", UNIT)
    site.rpm("--reinstall", "/tmp/package.rpm")
    assert "anns-work" in as_user(site, "ann", "jobmond", "jobs", "1").stdout
    assert site.show(UNIT, "MainPID") != pid
    site.rpm("--erase", "jobmond")
    assert not site.exists(f"/run/{UNIT}.socket") and site.show(UNIT, "MainPID") == "0"


def test_the_page_of_the_only_cluster_finds_it_and_needs_no_sudo(site, built):
    def as_page(cluster):
        done = as_user(site, "www-data", "php", "-r", ASK_AS_THE_PAGE, cluster)
        return done.stdout + done.stderr

    def add_view(cluster):
        view = json.dumps({"items": [{"cluster": cluster}]})
        site.write(f"/opt/web/view_jobmond-{cluster.replace(' ', '_')}.json", view)

    need("php")
    site.install(built.web)
    site.write("/opt/web/conf_default.php", "<?php $conf['views_dir'] = '/opt/web';")
    add_view("our lab")
    assert "has no history" in as_page("our lab")
    site.run("systemctl", "enable", "--now", f"{UNIT}.socket")
    assert "add www-data to HISTORY_WEB_USERS" in as_page("our lab")
    configure(site, HISTORY_WEB_USERS="www-data")
    assert "anns-work" in (page := as_page("our lab")) and "/home" not in page
    assert "has no history" in as_page("our_lab")
    add_view("other")
    assert "has no history" in as_page("our lab")

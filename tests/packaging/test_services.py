"""The installed units, started by a real systemd, with their hardening in force."""

import json
import time

import pytest

from jobmond.polling import registry
from tests.packaging.packages import PACKAGING
from tests.packaging.services import TARGET, configure, start_gmond, start_slurm
from tests.support import ROOT, eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

# Authenticates as Torque's, PBS's and LSF's clients do, then tries what it should not manage.
QSTAT = """#!/usr/bin/python3
import json, os, socket, subprocess
bind = "import socket; socket.socket().bind(('127.0.0.1', 1023))"
key = "open('/etc/lsf.sudoers')"
seen = {
    "eauth": subprocess.run(["/opt/pbs/pbs_iff", "-c", key]).returncode == 0,
    "key": os.access("/etc/lsf.sudoers", os.R_OK),
    "trqauthd": socket.socket(socket.AF_UNIX).connect_ex("/tmp/trqauthd-unix") == 0,
    "pbs_iff": subprocess.run(["/opt/pbs/pbs_iff", "-c", bind]).returncode == 0,
    "reserved port": subprocess.run(["/usr/bin/python3", "-c", bind]).returncode == 0,
    "write": os.access("/var/lib/open-to-all", os.W_OK),
}
with open(f"/tmp/{os.getpid()}", "w") as file:
    json.dump(seen, file)
os.rename(file.name, "/tmp/seen")
"""


@pytest.fixture
def site(host, built):
    host.install(built.binary)
    host.write("/etc/sysconfig/jobmond", f'OPTIONS="{TARGET}"\nJOBMOND_NODE_OPTIONS="{TARGET}"\n')
    return host


def test_slurm_reaches_gmond_through_munge(site):
    metrics = start_gmond(site)
    start_slurm(site)
    site.run("systemctl", "start", "jobmond")  # on the packaged jobmond.conf
    eventually(lambda: metrics().get("jobmond_slurm_jobs_held") == "1")


def test_clients_can_authenticate_and_cannot_write(site):
    site.write("/opt/pbs/qstat", QSTAT, mode="755")
    site.run("install", "-m", "4755", "/usr/bin/python3", "/opt/pbs/pbs_iff")
    site.write("/etc/lsf.sudoers", "LSF_EAUTH_KEY=secret", mode="600")
    site.run("ln", "-s", "qstat", "/opt/pbs/pbsnodes")
    site.run("install", "-d", "-m", "777", "/var/lib/open-to-all")
    site.run("systemd-run", "systemd-socket-activate", "-al", "/tmp/trqauthd-unix", "true")
    eventually(lambda: site.attempt("chmod", "777", "/tmp/trqauthd-unix").returncode == 0)
    configure(site, BATCH_API="pbs", BATCH_PATH="/opt/pbs")
    site.run("systemctl", "start", "jobmond")
    seen = json.loads(eventually(lambda: site.attempt("cat", "/tmp/seen").stdout))
    allowed, refused = ("trqauthd", "pbs_iff", "eauth"), ("reserved port", "key", "write")
    assert seen == dict.fromkeys(allowed, True) | dict.fromkeys(refused, False)


@pytest.mark.parametrize(("backend", "title"), [("sge", "Grid Engine"), ("lsf", "LSF")])
def test_the_examples_in_sysconfig_reach_the_schedulers_commands(site, backend, title):
    paragraphs = (PACKAGING / "jobmond.sysconfig").read_text().split("\n\n")
    (example,) = [paragraph for paragraph in paragraphs if paragraph.startswith(f"# {title}")]
    lines = [line.removeprefix("#") for line in example.splitlines()[1:]]
    folder = dict(line.split("=") for line in lines)["PATH"].split(":")[0]
    for command in registry.find(backend).commands:
        site.write(f"{folder}/{command}", "#!/bin/sh\nenv >>/tmp/seen\nexit 1", mode="755")
    site.write("/etc/sysconfig/jobmond", "\n".join([f'OPTIONS="{TARGET}"', *lines]))
    configure(site, BATCH_API=backend)
    site.run("systemctl", "start", "jobmond")
    eventually(lambda: set(lines) <= set(site.attempt("cat", "/tmp/seen").stdout.splitlines()))


def test_reload_and_stop(site):
    configure(site, BATCH_API="torque")
    site.run("systemctl", "start", "jobmond")
    pid = site.show("jobmond", "MainPID")
    configure(site, BATCH_API="torque", BATCH_POLL_INTERVAL=7)
    site.run("systemctl", "reload", "jobmond")
    eventually(lambda: "every 7 s" in site.show("jobmond", "StatusText"))
    assert site.show("jobmond", "MainPID") == pid
    site.run("systemctl", "stop", "jobmond")
    assert site.show("jobmond", "Result") == "success"


@pytest.mark.parametrize("unit", ["jobmond", "jobmond-node"])
def test_a_service_keeps_its_state_and_also_runs_where_it_cannot(site, unit):
    metrics = start_gmond(site)
    configure(site, BATCH_API="node", BATCH_POLL_INTERVAL=1)
    site.run("mount", "--bind", "-o", "ro", "/var/lib", "/var/lib")
    site.run("systemctl", "start", unit)
    beat = eventually(lambda: metrics().get("jobmond_node_heartbeat"))
    eventually(lambda: metrics()["jobmond_node_heartbeat"] != beat)
    assert not site.exists("/var/lib/jobmond/node.json")
    site.run("systemctl", "stop", unit)
    site.run("umount", "/var/lib")
    site.run("rmdir", "/var/lib/jobmond")
    site.run("systemctl", "start", unit)
    eventually(lambda: site.exists("/var/lib/jobmond/node.json"))


def test_with_the_manuals_steps_both_services_keep_one_file_for_prometheus(site):
    folder = "/var/lib/prometheus/node-exporter"
    steps = (ROOT / "docs/guide/page.md").read_text().split("```sh\n")[1].partition("```")[0]
    site.run("install", "-d", "-m", "755", folder)
    site.write("/etc/sysconfig/jobmond", "")
    configure(site, BATCH_API="torque", BATCH_POLL_INTERVAL=1, GANGLIA=0)
    site.run("sh", "-ec", steps)
    site.run("systemctl", "start", "jobmond-node")

    def seen(line):
        read = "runuser", "-u", "nobody", "--", "cat", f"{folder}/jobmond.prom"
        return line in site.attempt(*read).stdout.splitlines()

    eventually(lambda: seen('jobmond_up{backend="node"} 1'))
    eventually(lambda: seen('jobmond_up{backend="torque"} 0'))  # there is no qstat
    site.run("systemctl", "stop", "jobmond-node")
    assert seen('jobmond_up{backend="node"} 0')


def test_a_crash_is_restarted_and_bad_settings_are_not(site):
    configure(site, BATCH_API="nonesuch")
    assert site.attempt("systemctl", "start", "jobmond").returncode != 0
    assert site.show("jobmond", "SubState") == "failed"
    configure(site, BATCH_API="torque")
    site.run("systemctl", "start", "jobmond")
    site.run("kill", "-KILL", site.show("jobmond", "MainPID"))
    eventually(lambda: site.show("jobmond", "SubState") == "auto-restart")


def test_the_node_service_reads_another_accounts_job(site):
    metrics = start_gmond(site)
    site.run("useradd", "--uid", "54321", "--no-create-home", "job-owner")
    # Only its environment gives its cores, and reading that takes both capabilities.
    site.run("ln", "-s", "/bin/sh", "/usr/local/bin/slurmstepd")
    job = "SLURM_CPUS_ON_NODE=3 setpriv --reuid=job-owner sleep 600; :"
    site.write("/usr/local/bin/step", f"exec -a 'slurmstepd: [77.batch]' slurmstepd -c '{job}'")
    site.run("systemd-run", "--service-type=exec", "bash", "/usr/local/bin/step")
    configure(site, BATCH_API="slurm")
    site.run("systemctl", "start", "jobmond-node")
    eventually(lambda: "cores=3" in metrics().get("jobmond_node_job_0_77", "").split())
    status = site.run("cat", f"/proc/{site.show('jobmond-node', 'MainPID')}/status").splitlines()
    dac_read_search, sys_ptrace = 1 << 2, 1 << 19
    assert {f"CapBnd:\t{dac_read_search | sys_ptrace:016x}", "NoNewPrivs:\t1"} <= set(status)


def test_the_timer_is_off_and_its_service_reaches_sendmail(site):
    assert (
        site.attempt("systemctl", "is-enabled", "jobmond-notify.timer").stdout.strip() == "disabled"
    )
    site.write("/opt/sendmail", '#!/bin/sh\ncat >"/var/tmp/mail-$3"', mode="755")
    configure(site, NOTIFY_SENDMAIL="/opt/sendmail")
    end = int(time.time()) - 60
    site.write(
        "/tmp/sacct",
        "JobID|User|State|Start|End|NCPUS|TotalCPU\n"
        f"1|user1|COMPLETED|{end - 36000}|{end}|32|01:00\n",
    )
    site.run("jobmond", "import", "/tmp/sacct")
    site.run("systemctl", "start", "jobmond-notify.service")
    assert "Idle job" in site.run("cat", "/var/tmp/mail-user1")


# As Postfix's does, it lists the interfaces, and leaves the mail through a setgid helper.
SENDMAIL = """#!/usr/bin/python3
import os, socket
socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)
os.execv("/opt/postdrop", ["postdrop", "/var/spool/postfix/maildrop/mail"])
"""


def test_an_alert_leaves_through_a_setgid_spool_and_through_the_network(site):
    site.run("install", "-d", "-m", "1730", "-g", "mail", "/var/spool/postfix/maildrop")
    site.run("install", "-m", "2755", "-g", "mail", "/usr/bin/tee", "/opt/postdrop")
    site.write("/opt/sendmail", SENDMAIL, mode="755")
    site.write("/opt/chat", "#!/bin/bash\ncat >/dev/tcp/127.0.0.1/8065", mode="755")
    server = "systemd-socket-activate", "--inetd", "-al", "127.0.0.1:8065", "dd", "of=/tmp/chat"
    site.run("systemd-run", *server)
    channels = {
        "ALERT_MAIL": "root",
        "NOTIFY_SENDMAIL": "/opt/sendmail",
        "ALERT_COMMAND": "/opt/chat",
    }
    configure(site, BATCH_API="torque", BATCH_POLL_INTERVAL=1, **channels)
    site.run("systemctl", "start", "jobmond")
    for path in ("/var/spool/postfix/maildrop/mail", "/tmp/chat"):
        eventually(lambda path=path: "cannot be polled" in site.attempt("cat", path).stdout, 60)


def test_the_node_service_runs_nvidia_smi_and_may_open_only_gpus(site):
    metrics = start_gmond(site)
    card = "GPU-0, 00000000:01:00.0, 90, 500, 9000, 200"
    site.write(
        "/usr/local/bin/nvidia-smi",
        f"#!/bin/sh\ncase $1 in --query-gpu=*) echo {card};; esac",
        mode="755",
    )
    site.run("systemctl", "start", "jobmond-node")
    eventually(lambda: metrics().get("jobmond_node_gpus_busy") == "0.9")
    allowed = {line.split()[0] for line in site.show("jobmond-node", "DeviceAllow").splitlines()}
    assert {device for device in allowed if not device.startswith("char-nvidia")} <= {"char-rtc"}
    assert site.show("jobmond-node", "DevicePolicy") == "closed"

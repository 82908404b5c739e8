"""What runs beside jobmond in a throw-away root."""

from tests import labs
from tests.support import eventually, need

TARGET = "--target 127.0.0.1:8649"
FIND_SLURM = "SLURM_CONF=/opt/slurm/slurm.conf"
GMOND_CONF = """
globals { daemonize = no  setuid = no  mute = yes }
udp_recv_channel { bind = 127.0.0.1  port = 8649 }
tcp_accept_channel { bind = 127.0.0.1  port = 8649 }
"""
# A controller alone, since a held job needs no node.
SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost
AuthType=auth/munge
StateSaveLocation=/opt/slurm/state
MailProg=/bin/true
NodeName=n1 NodeAddr=127.0.0.1
PartitionName=batch Nodes=n1 Default=YES
"""


def configure(site, **settings):
    lines = "".join(f"{key} : {value}\n" for key, value in settings.items())
    site.write("/etc/jobmond.conf", f"[DEFAULT]\n{lines}")


def start_gmond(site):
    """Returns a function that reads its metrics."""
    need("gmond")
    site.write("/etc/test-gmond.conf", GMOND_CONF)
    site.run("systemd-run", "gmond", "--foreground", "--conf", "/etc/test-gmond.conf")
    read = ("bash", "-c", "cat </dev/tcp/127.0.0.1/8649")
    eventually(lambda: site.attempt(*read).returncode == 0)
    return lambda: labs.values_in(site.run(*read))


def start_slurm(site):
    """With one held job. jobmond's service is told where Slurm's settings are."""
    need("slurmctld", "squeue", "munged")
    site.run("runuser", "-u", "munge", "--", "mungekey", "--create", "--force")
    site.run("systemctl", "start", "munge")
    site.write("/opt/slurm/slurm.conf", SLURM_CONF)
    site.run("systemd-run", f"--setenv={FIND_SLURM}", "slurmctld", "-D")
    eventually(lambda: site.attempt("env", FIND_SLURM, "sinfo").returncode == 0)
    submit_held_job(site)
    site.write("/etc/sysconfig/jobmond", f'OPTIONS="{TARGET}"\n{FIND_SLURM}\n')


def submit_held_job(site):
    site.run("env", FIND_SLURM, "sbatch", "--hold", "--wrap", "true")

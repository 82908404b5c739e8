"""Real Slurm with slurmdbd, three users and two partitions that share nodes."""

import os
import re
import shutil
import time
from collections import Counter

import pytest

from tests import labs
from tests.support import as_json, by_name, eventually, jobmond, need_root, unavailable

pytestmark = [pytest.mark.live, pytest.mark.slow]

USERS = {"daemon": "physics", "bin": "physics", "games": "bio"}  # accounts that every Debian has


@pytest.fixture(scope="module")
def slurm():
    need_root()
    root = os.environ.get("SLURM_ROOT") or unavailable("SLURM_ROOT is not set")
    extra = "Licenses=matlab:2\nAccountingStorageEnforce=limits\nMinJobAge=3000"
    with labs.slurm(root=root, SLURM_LAB_DBD="1", SLURM_LAB_EXTRA=extra) as lab:
        for account, share in (("physics", 70), ("bio", 30)):
            lab.run("sacctmgr", "-i", "add", "account", account, f"fairshare={share}")
        for user, account in USERS.items():
            lab.run("sacctmgr", "-i", "add", "user", user, f"account={account}")
        eventually(lambda: "games" in lab.run("sshare", "-a"))

        def submit_as(user, *options, command="sleep 1500"):
            become = ("setpriv", f"--reuid={user}", "--regid=1", "--clear-groups")
            start = ("sbatch", "--parsable", "-o", "/dev/null", "--export=PATH")
            inside = (labs.LAB / "slurm-root", "run", root, *become)
            return lab.run(*inside, *start, *options, "--wrap", command)

        lab.submit_as = submit_as
        yield lab
        lab.run("scancel", "--partition=batch", "--state=PENDING")


def raised(slurm, path):
    done = jobmond("alerts", "-c", path, **slurm.env)
    return done.returncode, re.findall(r"(?m)^[A-Z]+ (\w+): (\S+)", done.stdout)


def test_a_black_hole_raises_its_alert_and_a_failing_array_does_not(slurm, conf, daemon, gmond):
    path = conf(BATCH_API="slurm", BATCH_POLL_INTERVAL=2, GMOND_CONF=gmond.conf)

    def run(*jobs):
        for user, node, tasks, command in jobs:
            slurm.submit_as(user, "-w", node, "-a", f"1-{tasks}", command=command)
        eventually(lambda: not slurm.run("squeue", "-h"), 120)

    daemon("-c", path, **slurm.env)
    run(("daemon", "n1", 12, "exit 1"), ("bin", "g1", 2, "true"), ("games", "g2", 2, "true"))
    eventually(lambda: raised(slurm, path) == (0, []))
    broken_on_n2 = '[ "$SLURMD_NODENAME" != n2 ]'
    run(*((user, node, 3, broken_on_n2) for node in ("g1", "n2") for user in ("bin", "games")))
    eventually(lambda: raised(slurm, path) == (2, [("black_hole", "n2")]))
    nodes = as_json("nodes", "n[1-2]", "-c", path, **slurm.env)["nodes"]
    assert by_name(nodes, "jobs_failed", "is_black_hole") == {"n1": (12, False), "n2": (6, True)}
    eventually(lambda: gmond.values()["jobmond_slurm_alerts_critical"] == "1")
    published = as_json("alerts", "--from-ganglia", "--target", gmond.address, status=2)
    assert [(alert["rule"], alert["subject"]) for alert in published["alerts"]] == [
        ("black_hole", "n2")
    ]
    slurm.run("scontrol", "update", "nodename=n2", "state=drain", "reason=black hole")
    eventually(lambda: raised(slurm, path) == (1, [("node_drained", "n2")]))
    slurm.run("scontrol", "update", "nodename=n2", "state=drain", "reason=known black hole")
    eventually(lambda: raised(slurm, path) == (0, []))
    [node] = as_json("nodes", "--state", "offline", "-c", path, **slurm.env)["nodes"]
    assert node["reason"] == "known black hole" and abs(node["since"] - time.time()) < 120
    slurm.run("scontrol", "update", "nodename=n2", "state=resume")


def test_every_figure_of_status_equals_slurms_own(slurm, conf):
    path = conf(BATCH_API="slurm")
    running = [
        slurm.submit_as("daemon", "-w", "n1", "-c", "14", "-t", "60"),
        slurm.submit_as("bin", "-p", "gpu", "-w", "g1", "-c", "3", "--gres=gpu:a100:3", "-t", "60"),
        slurm.submit_as(
            "games", "-w", "g2", "-c", "2", "--gres=gpu:v100:2", "-L", "matlab:2", "-t", "60"
        ),
    ]
    for job in running:
        slurm.await_state(job, "RUNNING")
    first = slurm.submit_as("games", "-p", "gpu", "--gres=gpu:v100:1", "-t", "5")
    slurm.submit_as("daemon", "-w", "n1", "-c", "4", "-a", "1-9", "-t", "5")
    slurm.submit_as("bin", "-p", "batch,gpu", "-L", "matlab", "-c", "2", "-t", "5")
    after = slurm.submit_as("bin", "-d", f"afterok:{first}")
    never = slurm.submit_as("bin", "-p", "gpu", "-t", "9-0")
    slurm.submit_as("games", "-H")
    when = ("starttime=now+5hours", "duration=60", "flags=ignore_jobs")
    slurm.run("scontrol", "create", "reservation=course", "user=root", "nodes=n[1-2]", *when)
    slurm.run("scontrol", "update", "nodename=ghost200", "state=down", "reason=dead")
    eventually(lambda: slurm.run("squeue", "-h", "-j", first, "-o", "%S") != "N/A", 90)
    eventually(lambda: "Limit" in slurm.run("squeue", "-h", "-j", never, "-o", "%r"), 90)

    def rows(*argv):
        return [
            [cell.strip() for cell in line.split("|")] for line in slurm.run(*argv).splitlines()
        ]

    def shares():
        return rows(
            "sshare", "-a", "-n", "-P", "-o", "Account,User,NormShares,EffectvUsage,FairShare"
        )

    def both():  # Slurm works its shares out anew every few minutes
        before, status = shares(), as_json("status", "-c", path, **slurm.env)
        return before == shares() and (before, status)

    their_shares, status = eventually(both)
    assert status["problems"] == []
    sums = Counter()
    fields = "State:|,Reason:|,Partition:|,UserName:|,Account:|,tres-alloc:"
    for state, reason, queues, user, account, tres in rows("squeue", "-h", "-r", "-O", fields):
        amounts = Counter({key: int(n) for key, n in re.findall(r"(cpu|gpu)=(\d+)", tres)})
        holders = [
            *(("queues", queue) for queue in queues.split(",")),
            ("users", user),
            ("accounts", account),
        ]
        for holder in holders if reason != "JobHeldUser" else ():
            use = "used" if state == "RUNNING" else "never" if "TimeLimit" in reason else "waiting"
            sums[(*holder, "jobs_running" if state == "RUNNING" else "jobs_queued")] += 1
            sums[(*holder, f"cores_{use}")] += amounts["cpu"]
            sums[(*holder, f"gpus_{use}")] += amounts["gpu"]
    keys = (
        "cores_used",
        "gpus_used",
        "cores_waiting",
        "gpus_waiting",
        "jobs_running",
        "jobs_queued",
    )
    for kind in ("queues", "users", "accounts"):
        names = {name for section, name, _ in sums if section == kind} | set(by_name(status[kind]))
        assert by_name(status[kind], *keys) == {
            name: tuple(sums[kind, name, key] for key in keys) for name in names
        }
    assert sums["users", "daemon", "cores_waiting"] == 36

    cores = {
        name: [int(n) for n in counts.split("/")]
        for name, counts in rows("sinfo", "-h", "-a", "-o", "%R|%C")
    }
    for queue in status["queues"]:
        allocated, idle, _, total = cores.pop(queue["name"])
        assert (queue["cores_total"], queue["cores_free"]) == (total, idle)
        assert queue["cores_used"] + queue["cores_used_by_others"] == allocated
    assert not cores
    assert by_name(status["gpus"], "total", "used", "waiting") == {
        "a100": (6, 3, 0),
        "v100": (2, 2, 1),
    }
    for account, user, share, usage, factor in their_shares:
        if user in USERS:
            assert by_name(status["users"], "fair_share")[user] == (float(factor),)
        elif account in USERS.values() and not user:
            ours = by_name(status["accounts"], "share_percent", "usage_percent")[account]
            assert ours == pytest.approx((100 * float(share), 100 * float(usage)))
    assert by_name(status["licences"], "total", "used") == {"matlab": (2, 2)}
    assert by_name(status["reservations"], "nodes", "cores") == {"course": (2, 32)}
    assert [
        (alert["rule"], alert["subject"])
        for alert in status["alerts"]
        if alert["rule"] != "black_hole"
    ] == [("nodes_down", "ghost200")]
    assert status["callers"][0]["name"] == "root" and status["clusters"][0]["cycle_seconds"] > 0

    jobs = {
        job["id"]: job
        for job in as_json("jobs", first, after, never, "-c", path, **slurm.env)["jobs"]
    }
    assert jobs[first]["estimated_start"] == pytest.approx(time.time() + 3600, abs=600)
    order = slurm.run("squeue", "-h", "-p", "gpu", "-t", "PD", "--sort=-p,i", "-o", "%i").split()
    order.remove(never)
    assert jobs[first]["outlook"]["places"] == [
        {"queue": "gpu", "place": 1 + order.index(first), "out_of": 2}
    ]
    assert (
        jobs[first]["eligible_time"] >= jobs[first]["submit_time"] and not jobs[first]["is_choosy"]
    )
    assert jobs[after]["outlook"]["dependencies"] == [{"id": first, "state": "queued"}]
    assert "never, as it stands" in jobmond("jobs", never, "-c", path, **slurm.env).stdout


def test_a_frozen_sshare_delays_no_poll_and_rates_do_not_spike(
    slurm, conf, daemon, gmond, tmp_path
):
    (tmp_path / "sshare").write_text(
        f"#!/bin/sh\necho $$ >>{tmp_path}/frozen\nexec {shutil.which('sleep')} 600\n"
    )
    (tmp_path / "sshare").chmod(0o755)
    slurm.submit("-H", "-a", "1-50")
    path = conf(
        BATCH_API="slurm",
        BATCH_PATH=tmp_path,
        BATCH_POLL_INTERVAL=2,
        BATCH_TIMEOUT=600,
        GMOND_CONF=gmond.conf,
    )
    daemon("-c", path, **slurm.env)
    submitted = {}  # by the heartbeat

    def has_polled(times):
        values = gmond.values()
        if "jobmond_slurm_jobs_submitted_per_minute" in values:
            submitted[values["jobmond_slurm_heartbeat"]] = float(
                values["jobmond_slurm_jobs_submitted_per_minute"]
            )
        return len(submitted) >= times

    eventually(lambda: has_polled(3), 60)
    assert set(submitted.values()) == {0}
    slurm.submit("-H", "-a", "1-20")
    eventually(lambda: has_polled(0) and any(submitted.values()))
    assert len((tmp_path / "frozen").read_text().split()) == 1
    assert gmond.values()["jobmond_slurm_up_sdiag"] == "1"
    done = jobmond("status", "-c", path, **slurm.env)
    assert "QUEUE" in done.stdout and "sshare: it did not answer in time" in done.stderr


def test_what_a_site_lacks_is_quietly_absent(conf):
    with labs.slurm() as plain:
        done = jobmond("-n", "-c", conf(BATCH_API="slurm"), **plain.env)
        assert done.stderr == ""
        assert re.findall(r"jobmond_slurm_up_(\w+)", done.stdout) == ["sdiag", "reservations"]
        assert raised(plain, conf(BATCH_API="slurm")) == (0, [])

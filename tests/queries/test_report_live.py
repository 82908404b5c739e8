"""A report of real Slurm, beside an independent sum of sacct."""

import re
from collections import Counter

import pytest

from tests import labs
from tests.support import eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]
WEIGHED = 'PartitionName=dear Nodes=n[1-2] TRESBillingWeights="CPU=3,Mem=0.5G"'


def test_account_by_user_and_billing_equal_sacct(daemon, conf, gmond, past):
    with labs.slurm_with_accounting(WEIGHED) as slurm:
        slurm.run("sacctmgr", "-i", "add", "account", "physics,bio")
        slurm.run("sacctmgr", "-i", "add", "user", "root,daemon", "account=physics,bio")
        path = conf(
            BATCH_API="slurm",
            BATCH_POLL_INTERVAL=1,
            SLURM_SACCT_INTERVAL=2,
            GMOND_CONF=gmond.conf,
            HISTORY_FILE=past.path,
        )
        daemon("-c", path, **slurm.env)
        first = slurm.submit("-Abio", "-pdear", "-c2", "--mem=8G", "-H", command="sleep 8")
        last = slurm.submit("-Aphysics", "-pdear", f"-dafterok:{first}", command="sleep 2")
        slurm.submit("-Abio", "--uid=daemon", "-c3", "-a1-3", command="sleep 2")
        in_either = slurm.submit("-Abio", "-pdear,batch", "-H", command="sleep 2")
        eventually(past.path.exists)
        slurm.run("scontrol", "release", f"{first},{in_either}")
        slurm.await_state(last, "COMPLETED")

        def sacct(columns):
            flags = "-a", "-X", "-n", "-P", "-S", "now-3600", "-o", f"State,{columns}"
            return [line.split("|") for line in slurm.run("sacct", *flags).splitlines()]

        eventually(lambda: [state for state, _ in sacct("JobID")] == ["COMPLETED"] * 6, 60)
        cores, billing, of_queues = Counter(), Counter(), Counter()
        columns = "Account,User,Partition,ElapsedRaw,AllocTRES"
        for _, account, user, queue, seconds, tres in sacct(columns):
            held = dict(re.findall(r"(\w+)=(\d+)", tres))
            cores[account, user] += int(seconds) * int(held["cpu"])
            billing[account, user] += int(seconds) * int(held["billing"])
            of_queues[(queue,)] += int(seconds) * int(held["cpu"])
        assert len(cores) == 3 and billing["bio", "root"] > 3 * cores["bio", "root"]
        assert set(of_queues) == {("dear",), ("batch",)}

        def rows(by="account,user"):
            found = past.json("report", "--by", by)["rows"]
            return {tuple(row["keys"].values()): row for row in found}

        def seconds(key, *by):
            return {keys: round(3600 * (row[key] or 0)) for keys, row in rows(*by).items()}

        eventually(lambda: (seconds("core_hours"), seconds("billing_hours")) == (cores, billing))
        assert seconds("core_hours", "queue") == of_queues
        [planned] = (text for _, job, text in sacct("JobID,Planned") if job == last)
        waited = rows()["physics", "root"]
        minutes, rest = map(int, planned.split(":")[-2:])
        assert waited["queue_wait_median_seconds"] == 60 * minutes + rest
        assert waited["wait_median_seconds"] >= waited["queue_wait_median_seconds"] + 5

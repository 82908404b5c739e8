"""The limit that a job waits at, from real output of the cases in limit_cases.py."""

import gzip

import pytest

from jobmond.config.setting import Config
from jobmond.errors import NotOffered, ReadError
from jobmond.toolkit.runner import Runner
from jobmond_slurm import Slurm, collectors, limits
from tests.slurm.limit_cases import CASES
from tests.standins import FakeCommands, a_job, backend, read
from tests.support import FIXTURES, dry_run

RELEASES = ("22.05", "24.11")
TRUE = {name: (case.name, case.value, case.used) for name, case in CASES.items()}
NOTHING = (None, None, None)
ALL = ("scontrol-o-assoc_mgr", "scontrol-o-partition", "sacctmgr-qos")
QOS = "sacctmgr -P show qos format=Name,Flags,LimitFactor"
WAITING = "squeue -h --local -a -t PD -O JobID:|,UserName:|,tres-alloc:|,Reason:|"
LIMITS = "scontrol --oneliner show assoc_mgr flags=assoc,qos"


def saved(name, release="24.11"):
    path = FIXTURES / f"slurm/{release}/limits/{name}.txt.gz"
    return gzip.decompress(path.read_bytes()).decode()


def waiting(release="24.11"):
    jobs = read(saved("scontrol-o-job", release)).jobs
    return {job.name: job for job in jobs if job.state == "queued"}


def named(jobs, facts):
    jobs = limits.with_limits(list(jobs), facts)
    return {job.name: (job.limit_name, job.limit_value, job.limit_used) for job in jobs}


def limit_of(case, edit=None, files=ALL, **changes):
    """`edit` is the start of a line of the output, a text in that line, and what replaces it."""
    lines = "".join(map(saved, files)).split("\n")
    if edit:
        start, old, new = edit
        [number] = [number for number, line in enumerate(lines) if line.startswith(start)]
        assert old in lines[number]
        lines[number] = lines[number].replace(old, new, 1)
    return named([waiting()[case]._replace(**changes)], read("\n".join(lines)).facts)[case]


def association(account, user=" "):
    return f"ClusterName=lab Account={account} UserName={user}"


class Site(FakeCommands):
    def __init__(self, folder, release="24.11"):
        super().__init__(folder / "bin", "sacctmgr", "squeue", "scontrol")
        self.reply(QOS, saved("sacctmgr-qos", release))
        self.reply(WAITING, saved("squeue-waiting", release))
        self.reply(f"{LIMITS} users=daemon", saved("scontrol-o-assoc_mgr", release))
        partitions = saved("scontrol-o-partition", release)
        self.reply("scontrol --oneliner --all show partitions", partitions)

    def collect(self):
        slurm = Slurm("slurm", Config({}), Runner([str(self.folder)], 60, 1 << 28))
        collector = collectors.Limits(slurm)
        return collector.read(collector.fetch(), 0)


@pytest.mark.parametrize("release", RELEASES)
def test_the_collector_gives_each_case_its_limit(release, tmp_path):
    snapshot = Site(tmp_path, release).collect()
    assert (named(waiting(release).values(), snapshot.facts), snapshot.problems) == (TRUE, [])


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("form", ["scontrol", "scontrol-o"])
def test_saved_output(release, form, tmp_path):
    flags = []
    for name in ("scontrol-o-job", f"{form}-assoc_mgr", f"{form}-partition", "sacctmgr-qos"):
        text = "\N{BYTE ORDER MARK}$ a prompt\n" + saved(name, release).replace("\n", "\r\n")
        (tmp_path / name).write_bytes(text.encode())
        flags += ["--input", tmp_path / name]
    result = dry_run(*flags)
    found = {
        job["name"]: (job["limit_name"], job["limit_value"], job["limit_used"])
        for job in result["jobs"]
    }
    # Only the collector learns what a job is billed, and which GRES other than GPUs it asks for.
    unnamed = dict.fromkeys(("billing", "shards", "running"), NOTHING)
    assert (found, result["problems"]) == ({**TRUE, **unnamed}, [])


def test_without_partitions_and_flags_no_qos_is_guessed():
    alone = ["scontrol-o-assoc_mgr"]
    for case in ("account", "parent", "peruser", "typed"):
        assert limit_of(case, files=alone) == TRUE[case]
    for case in ("partition", "override", "factor"):
        assert limit_of(case, files=alone) == NOTHING
    assert limit_of("partition", files=ALL[:2]) == TRUE["partition"]
    assert limit_of("override", files=ALL[:2]) == NOTHING  # both QOS are full


def test_figures_that_leave_room_name_nothing():
    assert limit_of("account", cores=1) == NOTHING
    assert limit_of("wall", time_limit_seconds=30 * 60) == NOTHING
    assert limit_of("pernode", nodes=4) == NOTHING
    assert limit_of("typed", gpu_type="v100") == NOTHING
    assert limit_of("peruser", ("QOS=peruser(", "MaxJobsPU=1(1)", "MaxJobsPU=1(0)")) == NOTHING


@pytest.mark.parametrize(
    "change",
    [
        {"owner": "new"},
        {"account": "new"},
        {"state": "held"},
        {"reason": "AssocGrpNodeLimit"},
        {"reason": "QOSGrpCpuLimit"},
        {"reason": "MaxMemPerLimit"},
    ],
)
def test_another_job_is_not_given_the_limit(change):
    assert limit_of("account", **change) == NOTHING


def test_the_nearest_of_two_full_associations_is_named():
    assert limit_of("account", cores=7) == ("cores of its owner in its account", 9, 3)
    # A node that the account uses already would not count, so either may be the one.
    full = association("nodes-parent"), "node=N(1)", "node=1(1)"
    assert limit_of("nodes", full) == NOTHING


def test_an_association_for_the_partition_comes_before_the_general_one():
    edit = association("owner", "daemon"), "Partition= ", "Partition=owner "
    name = "running jobs of its owner in its account and partition"
    assert limit_of("owner", edit) == (name, 1, 1)
    assert limit_of("owner", edit, queue="batch") == NOTHING


def test_a_limit_that_is_overridden_is_not_named():
    higher = "QOS=partition-partition(", "MaxTRESPU=cpu=2(1)", "MaxTRESPU=cpu=99(1)"
    assert limit_of("partition", higher, cores=20) == NOTHING  # though its own QOS allows 9
    assert limit_of("typed", ("QOS=typed(", "a100=N(1)", "a100=9(1)")) == NOTHING
    assert limit_of("override", ("override|", "OverPartQOS", "")) == (
        "cores of its partition's QOS", 1, 2,
    )  # fmt: skip


def test_several_partitions_have_to_agree():
    assert limit_of("account", queue="batch,account") == TRUE["account"]
    assert limit_of("partition", queue="batch,partition") == TRUE["partition"]
    assert limit_of("partition", queue="batch,partition", cores=20) == NOTHING


def test_a_grant_counts_what_running_jobs_may_spend_until_it_is_used_up():
    name = "core-minutes granted to {}".format
    booked = association("grant"), "GrpTRESRunMins=cpu=N(0)", "GrpTRESRunMins=cpu=N(25)"
    assert limit_of("grant", booked, cores=1) == (name("its account"), 30, 25)
    spent = association("grant-parent"), "GrpTRESMins=cpu=N(0)", "GrpTRESMins=cpu=500(502)"
    assert limit_of("grant", spent) == (name("an account above its own"), 500, 502)
    wall = association("grant"), "GrpWall=N(0.00)", "GrpWall=60(60.75)"
    found = limit_of("grant", wall, reason="AssocGrpWallLimit")
    assert found == ("minutes granted to its account", 60, 60)


def test_a_comment_sets_no_limit_and_a_bad_record_costs_only_itself():
    comment = association("account", "daemon"), "Comment=(null)", "Comment=GrpTRES=cpu=1(1)"
    assert limit_of("account", comment) == TRUE["account"]
    cut = association("parent-parent"), "MinPrioThresh=", ""
    assert (limit_of("parent", cut), limit_of("account", cut)) == (NOTHING, TRUE["account"])
    [problem] = read(saved("scontrol-o-assoc_mgr")[:2000]).problems
    assert problem.startswith("skipped the limits of")
    assert limit_of("factor", ("factor|", "|2.", "|2,")) == NOTHING
    assert len(read("Name|Flags|LimitFactor\nnormal||\nlong||NaN\n").problems) == 1


def test_a_job_that_passes_a_limit_alone_is_not_told_to_wait():
    job = a_job(1, "queued", reason="AssocGrpCpuLimit", can_never_start=True, limit_used=0)
    why, advice = backend("slurm").why_it_waits(job)
    assert "even with no other job" in why and "Wait" not in advice


def test_like_jobs_are_looked_up_once_and_others_are_left_alone(monkeypatch):
    waits, look_up = [], limits._look_up
    monkeypatch.setattr(limits, "_look_up", lambda *both: waits.append(both) or look_up(*both))
    job = waiting()["account"]
    other = job._replace(reason_class="priority")
    like = [job._replace(id=str(number)) for number in range(1000, 1100)]
    first, *rest = limits.with_limits([other, *like], read("".join(map(saved, ALL))).facts)
    assert first is other and {job.limit_value for job in rest} == {4} and len(waits) == 1


def test_the_limits_are_asked_for_only_while_a_job_waits_at_one(tmp_path):
    site = Site(tmp_path)
    site.reply(WAITING, "7|daemon|cpu=1|Priority|\n8|daemon|cpu=1|JobArrayTaskLimit|\n")
    site.collect()
    assert len(site.calls(WAITING)) == 1 and not site.calls(f"{LIMITS} users=daemon")
    owners = range(collectors.MOST_OWNERS + 1)
    site.reply(WAITING, "".join(f"{n}|user{n}|cpu=1|AssocGrpCpuLimit|\n" for n in owners))
    site.reply(LIMITS, saved("scontrol-o-assoc_mgr"))
    assert named([waiting()["owner"]], site.collect().facts) == {"owner": TRUE["owner"]}


def test_a_site_without_slurmdbd_or_with_private_data(tmp_path):
    site = Site(tmp_path)
    refusal = "slurm_load_assoc_mgr_info error: Invalid user id"
    site.reply(f"{LIMITS} users=daemon", stderr=refusal, exit=1)
    with pytest.raises(NotOffered, match="PrivateData"):
        site.collect()
    site.reply(f"{LIMITS} users=daemon", "Segmentation fault")
    with pytest.raises(ReadError, match="not in the expected form"):
        site.collect()
    refusal = (
        "You are not running a supported accounting_storage plugin\n"
        "Only 'accounting_storage/slurmdbd' is supported.\n"
    )
    site.reply(QOS, stderr=refusal, exit=1)
    with pytest.raises(NotOffered, match="slurmdbd"):
        site.collect()
    assert len(site.calls(WAITING)) == 2


def test_the_demo_has_a_job_at_a_limit():
    jobs = [job for job in dry_run("--demo")["jobs"] if job["backend"] == "slurm"]
    [array] = [job for job in jobs if "[" in job["id"]]
    running = [job for job in jobs if (job["owner"], job["state"]) == (array["owner"], "running")]
    assert array["limit_name"] == "cores of its owner in its QOS"
    assert array["limit_used"] == array["limit_value"] == sum(job["cores"] for job in running)

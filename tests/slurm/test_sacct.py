"""What sacct is asked, and its output as people save it."""

from jobmond.config.setting import Config
from jobmond.toolkit.runner import Runner
from jobmond_slurm import Slurm, client
from jobmond_slurm.sacct_collector import Sacct


def test_a_member_of_a_federation_asks_only_for_its_own_jobs(monkeypatch):
    calls = []

    def ask(runner, *argv):
        calls.append(argv)
        return b"7|1700000000" if "--allocations" in argv else b"JobID|Start|End|NCPUS"

    monkeypatch.setattr(client, "ask_if_offered", ask)
    monkeypatch.setattr(Sacct, "is_hidden", lambda _: False)
    collector = Sacct(Slurm("slurm", Config(), Runner([], 5, 1 << 20)))
    collector.fetch()
    collector.runs_of("8")
    assert {"--allocations", "--jobs=7", "--jobs=8"} <= {flag for argv in calls for flag in argv}
    assert all("--local" in argv for argv in calls)

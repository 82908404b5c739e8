import pytest

from jobmond_slurm.paths import error_file
from tests.support import FIXTURES, dry_run


@pytest.mark.parametrize(
    "stderr, stdout, ids, expected",
    [
        ("/w/e-%x-%5j.err", "/dev/null", ("3", "3"), "/w/e-fit-00003.err"),
        ("(null)", "/w/slurm-%A_%a.out", ("4_1", "5"), "/w/slurm-4_1.out"),
        ("/w/slurm-5.out", "/w/slurm-5.out", ("4_1", "5"), "/w/slurm-4_1.out"),
        ("/w/%u-%N-100%%", "", ("3", "3"), "/w/user1-%N-100%"),
        ("/w/job.%J.%2b.err", "", ("4_17", "5"), "/w/job.5.07.err"),
        ("/w/\\%j", "", ("3", "3"), "/w/%j"),
        ("", "N/A", ("3", "3"), None),
    ],
)
def test_the_error_file(stderr, stdout, ids, expected):
    assert error_file(stderr, stdout, ids, "user1", "fit") == expected


@pytest.mark.parametrize("hide", ["HIDE_OWNERS", "HIDE_JOB_NAMES", None])
def test_paths_stay_out_of_ganglia_and_follow_the_privacy_settings(conf, hide):
    settings = conf(**{hide: 1} if hide else {})
    result = dry_run("-c", settings, "--input", FIXTURES / "torque/6.1.3/busy.qstat-x-t.xml")
    paths = {job[key] for job in result["jobs"] for key in ("work_dir", "error_file")} - {None}
    assert bool(paths) == (not hide)
    assert not any(path in str(result["metrics"]) for path in paths if len(path) > 1)

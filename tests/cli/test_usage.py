import subprocess

import pytest

from jobmond import __version__
from tests.support import JOBMOND, environment, jobmond


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--nope", "unrecognized arguments"),
        ("chek", "did you mean check?"),
        ("--dryrun", "did you mean --dry-run?"),
        ("-n -c /no/such/file", "cannot read /no/such/file"),
        ("-n --target host:port", "is not HOST:PORT"),
        ("-n --backend condor", "choose from slurm, torque, sge, lsf"),
        ("-n --backend ../x", "no backend"),
        ("--once --format json", "add --dry-run"),
        ("--demo --input x", "not allowed with"),
        ("-n -c /dev/null", "no scheduler's commands are on the PATH"),
    ],
)
def test_bad_usage_is_one_line(arguments, cause):
    done = jobmond(*arguments.split(), PATH="")
    [said] = done.stderr.splitlines()
    assert (done.returncode, cause in said) == (2, True), said


def test_the_version():
    assert jobmond("-v").stdout == f"jobmond {__version__}\n"


def test_a_closed_pipe_is_no_error():
    command = [*JOBMOND, "-n", "--demo"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment()
    ) as child:
        child.stdout.close()
        assert child.stderr.read() == b""


@pytest.mark.parametrize("words", ["-n --demo", "jobs --demo", "request 2", "--help"])
def test_a_full_disk_is_one_line(words):
    with open("/dev/full", "w") as full:
        command = [*JOBMOND, *words.split()]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, env=environment())
    assert done.stderr == b"jobmond: cannot write the output: No space left on device\n"
    assert done.returncode == 1

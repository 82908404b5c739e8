import subprocess

import pytest

from jobmond import __version__
from tests.support import JOBMOND, as_process, environment, jobmond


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


@pytest.mark.parametrize(
    "words, first_word",
    [
        ("--host nodes jobs --demo", "None"),
        ("--ho nodes jobs --demo", "None"),
        ("-ru nodes jobs --demo", "None"),
        ("--queue jobs nodes --demo", "None"),
        ("-uuser01 jobs --demo", "BACKEND"),
        ("--strays nodes --demo", "NODE"),
        ("--demo --since 1d jobs status", "None"),
    ],
)
def test_a_commands_name_that_is_an_options_value_is_no_command(words, first_word):
    assert jobmond(*words.split()).stdout.split()[0] == first_word


@pytest.mark.parametrize(
    "words, unwanted",
    [
        ("--version", "jobmond.model jobmond.config.settings pyparsing subprocess"),
        ("request 2", "jobmond.site sqlite3"),
        ("--backend node -c /dev/null --dry-run", "sqlite3 email"),
        ("jobs --demo --backend slurm", "jobmond.daemon jobmond.topology email"),
    ],
)
def test_a_command_imports_only_what_it_needs(words, unwanted):
    done = as_process(*words.split(), PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "argparse" in imported
    assert imported.isdisjoint(unwanted.split())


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

"""jobmond(8) and the completion, held against the real parsers."""

import re
import subprocess

import pytest

from jobmond.analysis.verdicts import KINDS
from jobmond.cli import COMMANDS, parser_of
from jobmond.polling import bundled
from tests.packaging.packages import PACKAGING, output
from tests.support import need

every_command = pytest.mark.parametrize("command", ["", *COMMANDS])


def options(command):
    parser = parser_of(command)
    return {flag: action for action in parser._actions for flag in action.option_strings}


def completions(*words):
    """What is offered for the last word."""
    need("bash")
    script = """
        source "$0"; COMP_WORDS=(jobmond "$@"); COMP_CWORD=$#
        _jobmond; echo "${COMPREPLY[*]}"
    """
    words = [*filter(None, words[:-1]), words[-1]]
    return set(output("bash", "-c", script, PACKAGING / "jobmond.bash", *words).split())


def manual_section(title):
    page = re.sub(r"\\f[BIR]", "", (PACKAGING / "jobmond.8").read_text()).replace("\\-", "-")
    sections = dict(part.partition("\n")[::2] for part in re.split(r"\n\.S[HS] ", page)[1:])
    return sections[title]


def flags_listed(section):
    return set(re.findall(r"(?<!\w)--?\w[\w-]*", " ".join(re.findall(r"\.TP\n(.*)", section))))


@every_command
def test_the_manual_has_each_flag_and_choice(command):
    real = options(command)
    section = manual_section(f"jobmond {command}".strip())
    shared = flags_listed(manual_section("SHARED OPTIONS")) & set(real)
    assert flags_listed(section) | shared == set(real) - {"-h", "--help"}
    choices = {choice for action in real.values() for choice in action.choices or ()}
    assert choices <= set(re.findall(r"\w+", section))


@pytest.mark.parametrize("page", ["jobmond.8", "jobmond-web.8", "jobmond.conf.5"])
def test_the_manual_formats_without_warnings(page):
    need("man")
    command = ["man", "--warnings", "--local-file", PACKAGING / page]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "SEE ALSO" in done.stdout


@every_command
def test_completion_offers_each_flag_and_choice(command):
    real = options(command)
    assert completions(command, "-") == set(real)
    for flag, action in real.items():
        if action.choices:
            assert completions(command, flag, "") == set(action.choices)


def test_completion_and_the_manual_have_each_verdict():
    assert completions("jobs", "--verdict", "") == set(KINDS)
    assert set(KINDS) <= set(re.findall(r"\w+", manual_section("jobmond jobs")))


def test_completion_offers_the_commands_and_backends():
    assert completions("") == set(COMMANDS)
    assert completions("--backend", "") == {*bundled.BUNDLED, *bundled.ALIASES}


@pytest.mark.parametrize(
    "words, offered",
    [
        (["-c", "site.conf", "ch"], {"check"}),
        (["-c", "site.conf", "jobs", "--was"], {"--wasteful"}),
        (["jobs", "--format", "=", "c"], {"csv"}),
        (["request", "--format", "="], {"table", "json"}),
        (["-c", "ch"], set()),
        (["topology", "--", "mpirun", "--"], set()),
    ],
)
def test_completion_follows_the_line(words, offered):
    assert completions(*words) == offered

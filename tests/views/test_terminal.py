"""Tables on a real terminal, and in a pipe; and the options of `jobs`."""

import contextlib
import fcntl
import os
import pty
import pwd
import random
import struct
import subprocess
import termios

import pytest

from jobmond.toolkit.screen import Screen
from jobmond.toolkit.terminal import BLOCK_ROWS, width_of
from jobmond_slurm.demo import listings
from tests.standins import a_job
from tests.support import FIXTURES, JOBMOND, as_json, environment, jobmond

RECORDING = ("--input", FIXTURES / "slurm/24.11/recording")


def on_a_terminal(columns, *words):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    env = {key: value for key, value in environment().items() if key != "COLUMNS"}
    with subprocess.Popen([*JOBMOND, *words], stdout=theirs, stderr=subprocess.DEVNULL, env=env):
        os.close(theirs)
        output = b""
        with open(ours, "rb", 0) as terminal, contextlib.suppress(OSError):  # EIO is its end
            while piece := terminal.read(65536):
                output += piece
    return output.decode().splitlines()


@pytest.mark.parametrize(
    "words",
    [
        ("--demo", "--dry-run"),
        ("status", "--demo"),
        ("nodes", "--demo"),
        ("jobs", "--demo"),
        ("jobs", "--demo", "--wasteful"),
        ("jobs", "--demo", "--since", "1d"),
        ("jobs", "--demo", "48257"),
        ("jobs", *RECORDING),
        ("jobs", "38", *RECORDING),
        ("report", "--demo"),
        ("topology", FIXTURES.parent / "released/6e2d35b/topology-1.json"),
    ],
    ids=lambda words: " ".join(word for word in words if isinstance(word, str)),
)
@pytest.mark.slow
def test_it_fits_80_columns(words):
    lines = on_a_terminal(80, *words)
    assert len(lines) > 4 and max(map(width_of, lines)) <= 80


def test_the_dry_run_leads_with_the_cluster_and_is_short():
    lines = on_a_terminal(80, "--demo", "--dry-run", "--format", "table")
    assert lines[0].startswith("slurm: 52 jobs run on 1,908 of 2,048 cores") and len(lines) < 50
    assert jobmond("--demo", "--dry-run", "--format", "table").stdout.count("_job_0_") == 3
    assert jobmond("--demo", "--dry-run", "--all").stdout.count("_job_0_") > 150


def test_the_demos_dry_run_is_one_screen_also_in_a_pipe():
    piped = jobmond("--demo", "--dry-run").stdout.splitlines()
    for lines in (on_a_terminal(80, "--demo", "--dry-run"), piped):
        assert len(lines) < 24 and lines[0].startswith("slurm: 52 jobs run")
        assert {"CRITICAL", "WASTEFUL", "Dry"} <= {line.partition(" ")[0] for line in lines}
    worst = as_json("jobs", "--demo", "--backend", "slurm", "--wasteful")["jobs"][0]
    assert any(line.startswith(worst["id"]) for line in piped)


def test_a_real_dry_run_lists_every_graph_in_a_pipe():
    metrics = as_json("--dry-run", *RECORDING)["metrics"]
    graphs = {metric["name"] for metric in metrics if metric["type"] != "string"}
    assert len(graphs) > 50 and graphs <= set(jobmond("--dry-run", *RECORDING).stdout.split())


def test_a_job_keeps_its_hosts_and_its_whole_verdict():
    verdict = "unused node: 2 of 3 nodes idle"
    assert f"  cn[11-13]; {verdict}\n" in jobmond("jobs", "--demo").stdout
    assert f"  cn[11-13]; {verdict}\n" in "\n".join(on_a_terminal(200, "jobs", "--demo"))
    narrow = on_a_terminal(80, "jobs", "--demo")
    [place] = [place for place, line in enumerate(narrow) if line.startswith("48220 ")]
    assert narrow[place].split()[-2:] == ["12:00:13", "cn[11-13]"] and "LEFT" in narrow[0]
    assert narrow[place + 1] == f"    {verdict}"
    worst = on_a_terminal(80, "jobs", "--demo", "--wasteful")
    assert any(line.startswith("48220 ") and "cn[11-13]  unused node" in line for line in worst)


def test_a_pipe_gets_everything():
    [job] = as_json("jobs", "38", *RECORDING)["jobs"]
    text = jobmond("jobs", *RECORDING, COLUMNS="40").stdout
    assert len(job["name"]) > 200 and job["name"] in text and "..." not in text


def test_any_table_fits_and_keeps_its_numbers():
    chance = random.Random(3)
    for _ in range(300):
        texts = ["".join(chance.choices("ab ,漢\n", k=chance.choice((0, 3, 90)))) for _ in range(6)]
        rows = [(texts[0], 1234567, *texts[1:3]), (texts[3], None, *texts[4:])]
        width = chance.randrange(40, 120)
        text = Screen(width).table(
            rows, right=[1], spare=[2], wraps=chance.choice(([], [3], [0, 3]))
        )
        assert "1234567" in text and max(map(width_of, text.splitlines())) <= width


@pytest.mark.parametrize("width", [None, 40])
def test_a_long_table_is_aligned_throughout(width):
    rows = [(f"n{number}", number, "", "ok") for number in range(2 * BLOCK_ROWS)]
    rows.append(("漢\t字\n", None, "", "a\udc80"))
    *lines, last = Screen(width).table(iter(rows), right=[1]).split("\n")
    assert lines == [f"{name:8}  {number:3}    ok" for name, number, *_ in rows[:-1]]
    assert last == r"漢\t字\n    -    a\udc80"


@pytest.fixture
def jobs():
    me = pwd.getpwuid(os.getuid()).pw_name
    at_work = {"start_time": 1000, "memory_bytes": 1 << 30, "time_limit_seconds": 60}
    listed = [
        a_job(f"7_{n}", node_side_id=f"7{n}", hosts=(f"n{n % 2}",), cores=2, **at_work)
        for n in (1, 2, 3, 10)
    ]
    listed += [
        a_job(8, owner=me, account="bio", cores=16, **at_work),
        a_job(9, "queued", owner="zed", cores=4),
    ]
    saved = listings(listed, [])[0].text()

    def lines(*words):
        done = jobmond("jobs", "--input", "-", *words, stdin=saved)
        return [" ".join(line.split()) for line in done.stdout.splitlines()[1:]] or done.stderr

    return lines


def test_an_arrays_running_tasks_are_one_line(jobs):
    columns = ("--columns", "id,cores,note")
    assert jobs(*columns) == [
        "7_[1-3,10] 8 4 tasks on n[0-1]",
        "8 16",
        "9 4",
        "",
        "5 running, 1 queued",
    ]
    assert (
        jobs(*columns, "--all")[:4]
        == jobs(*columns, "7")[:4]
        == ["7_1 2 n1", "7_2 2 n0", "7_3 2 n1", "7_10 2 n0"]
    )


@pytest.mark.parametrize(
    ("words", "ids"),
    [
        ("--me", "8"),
        ("-u zed --me", "8 9"),
        ("--account bio", "8"),
        ("9 7_2,8 404", "7_2 8 9"),
        ("--sort cores", "8 7_[1-3,10] 9"),
        ("--sort CORES -r", "9 7_[1-3,10] 8"),
        ("--sort started,cores", "8 7_[1-3,10] 9"),
    ],
)
def test_choosing_and_sorting(jobs, words, ids):
    assert jobs("--columns", "id", *words.split())[:-2] == ids.split()


def test_columns_do_not_change_the_files(jobs):
    assert "--columns is for the table" in jobs("--columns", "id", "--format", "csv")
    assert "choose from backend, id" in jobs("--columns", "colour")

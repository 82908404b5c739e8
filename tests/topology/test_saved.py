"""Reading, merging and showing saved reports."""

import json
import re
from html.parser import HTMLParser

import pytest

from jobmond.errors import ReadError
from jobmond.topology import maqao, page, saved, scaling
from jobmond.topology.report import Thread, merge
from tests.support import jobmond, public_sample
from tests.topology.reports import MAQAO, as_json, process, report, save


@pytest.fixture
def load(tmp_path):
    def read(*texts):
        return saved.load(map(str, save(tmp_path, *texts)), read.problems.append)

    read.problems = []
    return read


def test_every_column_of_maqao_is_read(load):
    small, large = load(MAQAO)
    assert small.processes[0].threads[1] == Thread(101, None, 20, 40, 50, 1.25, 39.75, 9)
    assert (small.nodes[0].observed_processes, small.nodes[0].observed_threads) == (1, 2)
    assert [(node.name, node.time_seconds) for node in large.nodes] == [("a1", 30), ("a2", 50)]
    assert load.problems == []


def test_the_public_report_survives_being_saved_as_json(load):
    runs = load(public_sample("topology/maqao-scalability.txt").read_text("utf-8"))
    assert [len(run.processes) for run in runs] == [1, 2, 4, 8, 16, 32, 64]
    assert load(saved.to_json(runs)) == runs
    assert load.problems == []


AS_SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "prompt": lambda text: f"$ cat report\nNode results\n\n{text}\n$ ",
    "blank lines": lambda text: text.replace("\n", " \n\n"),
    "spaces": lambda text: text.expandtabs(),
}


@pytest.mark.parametrize("text", [MAQAO, report(10, 2)], ids=["maqao", "json"])
@pytest.mark.parametrize("change", AS_SAVED)
def test_files_as_people_save_them(load, text, change):
    assert load(AS_SAVED[change](text)) == load(text)
    assert load.problems == []


@pytest.mark.parametrize(
    "text",
    [
        MAQAO.upper(),
        MAQAO.replace(".", ","),
        re.sub("[▼▶►○+]", "", MAQAO),
        re.sub(".*(Scalability|Number).*", "", MAQAO),
    ],
    ids=["capitals", "decimal commas", "no marks", "tables alone"],
)
def test_other_spellings_of_maqao(load, text):
    points = scaling.study(load(text), pytest.fail).points
    assert [point[:2] for point in points] == [(1, 80), (2, 50)]


def test_whole_numbers_written_with_a_point(load):
    assert load(re.sub(r"(: [0-9]+)", r"\1.0", report(10, 2))) == load(report(10, 2))


def test_a_bad_row_costs_that_row_and_its_threads_go_to_no_other(load):
    text = MAQAO.replace("►Node a2+\t1\t1\t50.00\n", "").replace("300+\t\t1\t50", "300+\t\t1\tx")
    large = load(text)[1]
    assert [[thread.tid for thread in p.threads] for p in large.processes] == [[200]]
    assert "line 15: 'x.00'" in load.problems[0]
    assert "lists only 1" in load.problems[1]


@pytest.mark.parametrize(
    "bad", [7, {}, {"pid": "7"}, {"pid": 7, "cpu_seconds": float("nan")}, {"pid": 7, "threads": 1}]
)
def test_a_bad_json_record_costs_that_record(load, bad):
    (run,) = load(report(10, [bad, process(8, 1)]))
    assert [p.pid for p in run.processes] == [8]
    assert "skipped process record 1" in load.problems[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no topology report"),
        ('{"jobs": []}', "holds no topology report"),
        (report(1, 1)[:200], "cut short"),
        (report(1, 1, version=2), "format version '2'"),
        ('{"a":' + "[" * 200_000, "nested too deeply"),
        (MAQAO.replace("\tTime(s)", "\tColour"), "other columns"),
    ],
    ids=["empty", "other json", "cut", "newer", "deep", "columns"],
)
def test_refusals_name_the_cause(load, text, cause):
    with pytest.raises(ReadError, match=cause):
        load(text)


def test_an_endless_file_is_refused():
    done = jobmond("scaling", "/dev/zero")
    assert (done.returncode, "larger than 64 MiB" in done.stderr) == (1, True)


def test_a_jobs_nodes_merge_into_one_tree(tmp_path):
    parts = report(9, [process(5, 1)], "a2", job="7"), report(10, [process(5, 2)], "a1", job="7")
    for merged in (
        as_json("topology", *save(tmp_path, *parts)),
        as_json("topology", "-", stdin="\n".join(parts)),
    ):
        assert [node["name"] for node in merged["nodes"]] == ["a1", "a2"]
        assert (merged["version"], merged["job"], merged["wall_seconds"]) == (1, "7", 10)


def test_what_merges_and_what_does_not(load):
    def count(*texts, by_default=True):
        return len(merge(load(*texts), by_default=by_default))

    plain, first, second = [process(5, 1)], [process(5, 1, rank=0)], [process(6, 1, rank=1)]
    assert count(report(9, plain, "a1", job="7"), report(9, plain, "a2", job="8")) == 2
    assert count(report(9, plain, job="7"), report(9, plain, job="7")) == 2
    assert count(report(9, plain, "a1"), report(9, plain, "a2")) == 1
    assert count(report(9, plain, "a1"), report(9, plain, "a2"), by_default=False) == 2
    assert count(report(9, 1, "a1"), report(5, 2, "a2")) == 2
    assert count(report(9, first), report(9, second), by_default=False) == 1
    assert count(report(9, first), report(9, second, start_time=2000)) == 2


HOSTILE = '<img src=x>"\x1b[2J\n\ud800é'


def test_names_stay_text_in_the_terminal(tmp_path):
    files = save(tmp_path, report(9, [process(5, 1, HOSTILE)], HOSTILE, title=HOSTILE))
    for command in "topology", "scaling":
        shown = jobmond(command, *files).stdout
        assert '<img src=x>"\\x1b[2J\\n\\ud800' in shown
        assert "\x1b" not in shown


def test_the_page_is_self_contained_and_names_stay_text(load):
    runs = load(report(9, [process(5, 1, HOSTILE)], HOSTILE, title=HOSTILE), report(5, 2))
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(page.page(runs, scaling.study(runs, pytest.fail)))
    names = [tag for tag, _ in tags]
    assert (names.count("details"), names.count("circle")) == (2 + 2 + 3, 2)
    assert not {"img", "script", "link"} & set(names)
    assert not any({"src", "href"} & set(attributes) for _, attributes in tags)
    assert 'Node <img src=x>"\\x1b[2J\\n\\ud800é' in texts


def test_the_text_tree(tmp_path):
    lines = jobmond("topology", *save(tmp_path, MAQAO)).stdout.splitlines()
    assert lines[1:6] == [
        "ID                PROCS  THREADS   TIME  ELAPSED  ACTIVE%  START    END  SAME-CPU",
        "Node a1               1        2  80.00",
        "`- Process 100                 2  80.00",
        "   |- Thread 100                  80.00    81.00    98.77   0.00   0.00     60.50",
        "   `- Thread 101                  20.00    40.00    50.00   1.25  39.75      9.00",
    ]


def test_the_output_files_ending_picks_the_format(tmp_path):
    files = save(tmp_path, report(9, 1))
    for name in "out.html", "out.JSON":
        assert jobmond("topology", *files, "-o", tmp_path / name).stdout == ""
    assert (tmp_path / "out.html").read_text().startswith("<!DOCTYPE html>")
    assert json.loads((tmp_path / "out.JSON").read_text())["wall_seconds"] == 9


def test_our_own_text_is_not_taken_for_maqaos(tmp_path):
    jobmond("topology", "-o", tmp_path / "report.txt", "--", "true")
    assert "-o FILE.json" in jobmond("topology", tmp_path / "report.txt").stderr


def test_a_letter_that_only_folds_to_ascii_makes_no_row():
    text = "Node n1\nProcess 7 1 1 1\nproce\N{LATIN SMALL LETTER LONG S}s 8 1 1 1\n"
    [run] = maqao.parse(text, lambda _: None)
    assert [len(node.processes) for node in run.nodes] == [1]

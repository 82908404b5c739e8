"""The HTML page of both commands, and the file that it is written to."""

import re
import subprocess

import pytest

from tests.support import jobmond, need
from tests.topology.reports import MAQAO, process, report, save
from tests.web.browser import chromium


def page(command, folder, *texts):
    return jobmond(command, "--format", "html", *save(folder, *texts)).stdout


@pytest.mark.parametrize("command", ["scaling", "topology"])
def test_an_input_is_never_overwritten(tmp_path, command):
    (path,) = save(tmp_path, MAQAO)
    (tmp_path / "link").symlink_to(path)
    for output in (path, tmp_path / "link"):
        done = jobmond(command, path, "-o", output)
        assert done.returncode == 2 and "give -o another file" in done.stderr
    assert path.read_text() == MAQAO


@pytest.mark.parametrize("command", ["scaling", "topology"])
def test_a_run_that_was_cut_off_is_warned_of(tmp_path, command):
    text = page(command, tmp_path, report(9, 1, title="<cut>", is_whole=False), report(5, 2))
    assert "&lt;cut&gt;&#x27; was not watched from start to end" in text


@pytest.mark.parametrize(("sizes", "title"), [((1, 1), "Topology"), ((1, 2), "Scaling")])
def test_only_runs_of_different_sizes_are_titled_scaling(tmp_path, sizes, title):
    text = page("topology", tmp_path, *(report(9, size) for size in sizes))
    assert re.findall("<h1>(.*?)<", text) == [title]


def test_the_main_thread_is_first_and_the_headings_stay_in_sight(tmp_path):
    threads = [{"tid": tid, "start_after_seconds": 0} for tid in range(163, 99, -1)]
    path = tmp_path / "page.html"
    path.write_text(page("topology", tmp_path, report(9, [process(130, 1, threads=threads)])))
    with chromium() as browser:
        browser.open(path.as_uri())
        shown = [int(text.split()[1]) for text in browser.texts(".level2 > :first-child")]
        assert shown == [130, *range(100, 130), *range(131, 164)]
        browser.each("details", "e.open = true")
        for width in (1280, 700):
            browser.resize(width, 600)
            browser.run("scrollTo(0, 1000)")
            assert browser.run("return scrollY") == 1000
            assert browser.each(".head", "Math.round(e.getBoundingClientRect().top)") == [0]


def test_on_paper_it_has_its_bars_and_its_last_column(tmp_path):
    need("pdftotext", "pdftoppm")
    path, pdf = tmp_path / "page.html", tmp_path / "page.pdf"
    path.write_text(page("topology", tmp_path, report(9, [process(7, 9, affinity="64-75")])))
    with chromium() as browser:
        browser.open(path.as_uri())
        pdf.write_bytes(browser.printed(21, 29.7))
    assert "64-75" in subprocess.check_output(["pdftotext", pdf, "-"], text=True)
    assert bytes.fromhex("c4def6") * 20 in subprocess.check_output(["pdftoppm", pdf])

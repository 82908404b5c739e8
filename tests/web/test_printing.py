"""The reports on paper, as Chromium prints them. The figures and names are as long as any."""

import re
import subprocess

import pytest

from tests.support import need
from tests.views import years
from tests.web.browser import chromium

pytestmark = [pytest.mark.slow, pytest.mark.live]
PAPERS = {"A4": (21, 29.7), "Letter": (21.59, 27.94)}
ACCOUNTS = [f"institute_for_WWWMMM_and_further_work_{number:02}" for number in range(22)]


@pytest.fixture(scope="module")
def browser():
    need("pdftotext")
    with chromium() as started:
        yield started


@pytest.fixture
def printed(browser, past, tmp_path):
    """Gives each kind of paper's sheets, as text."""

    def on_each_paper(*flags):
        past.run("report", *flags, "-o", tmp_path / "report.html")
        browser.open((tmp_path / "report.html").as_uri())
        for name, size in PAPERS.items():
            (pdf := tmp_path / f"{name}.pdf").write_bytes(browser.printed(*size))
            text = subprocess.check_output(["pdftotext", "-layout", pdf, "-"], text=True)
            yield re.sub("[ \xa0]+", " ", text).split("\f")[:-1]

    return on_each_paper


def fill(past, first):
    gpus = {"gpus": 999, "gpu_seconds": 1e6, "gpu_measured_seconds": 3e7}
    memory = {"memory_bytes": 1 << 48, "peak_memory_bytes": 1 << 47, "billing": 9999}
    sizes = 1, 2, 5, 17, 65, 257, 90_000, None
    years.fill(past.path, first, "2026-01", ACCOUNTS, sizes, **gpus, **memory)


@pytest.mark.parametrize("first", ["2023-11", "2025-04"])
def test_the_year_fills_one_sheet(printed, past, first):
    fill(past, first)
    for [sheet] in printed("--one-page", "--since=2024-12-10", "--until=2025-12-20"):
        assert re.search(r"Out of service( \S+){13} *\n", sheet) and "15 others" in sheet
        assert "Made by jobmond" in sheet and ("Change" in sheet) == (first < "2024")


def test_the_whole_report_has_every_row_and_column(printed, past):
    fill(past, "2025-01")
    for sheets in printed("--year=2025", "--by=account,user"):
        text = "".join(sheets)
        # The last columns of the two tables by account and user, by user, and by account.
        assert len(re.findall(r" 14,398,560 *\n", text)) == 3 * len(ACCOUNTS)
        assert len(re.findall(r" 377,487,360 50% *\n", text)) == 3 * len(ACCOUNTS)

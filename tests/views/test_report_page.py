"""The whole report as a page, and the words that it shares with the terminal."""

import re

from tests.support import as_json, jobmond
from tests.views import years
from tests.views.test_year_page import words


def test_the_page_has_the_terminals_figures():
    flags = "report", "--demo", "--by=account,size", "--queue=batch"
    report, text = as_json(*flags), words(jobmond(*flags, "--format=html").stdout)
    total = report["total"]
    assert "Only jobs in the queue batch." in text and "By account and size in cores" in text
    assert len(report["rows"]) > 5
    for row in report["rows"]:
        assert f" {' '.join(row['keys'].values())} {row['jobs']:,} {row['failed_runs']:,} " in text
    assert total["failed_runs"] > total["outcomes"]["failed"]
    assert re.findall(r"Failed ([\d,]+) ", text) == [f"{total['failed_runs']:,}"]
    assert f" {total['memory_gib_hours']:,.0f} " in text and "All cores" not in text


def test_months_without_records_say_so(past):
    years.fill(past.path, "2025-10")
    page = past.run("report", "--year=2025", "--format=html").stdout
    assert page.count(">no records</text>") == 1 and "at least" not in page


def test_a_month_to_come_has_its_name(past):
    years.fill(past.path, "2025-12")
    text = past.run("report", "--month=2130-01").stdout
    assert text.startswith("January 2130\n") and "has not begun" in text
    assert "Unknown time" not in text


def test_the_energy_is_said_to_be_the_gpus():
    assert re.search(r"GPUs alone took about [\d,]+ kWh", jobmond("report", "--demo").stdout)

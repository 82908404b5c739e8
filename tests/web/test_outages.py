"""A node's outages on the page, held against `jobmond nodes --since`."""

import json

import pytest

from jobmond.history import file, outages
from tests.support import jobmond
from tests.web.browser import ESCAPE
from tests.web.reading import MARKUP, query

pytestmark = [pytest.mark.live, pytest.mark.slow]

ENTRIES = ".outages li"
MARKS = ".outages div.time-line > :not(.gap)"
PLACE = """(e.getBoundingClientRect().left - e.parentNode.getBoundingClientRect().left)
    / e.parentNode.clientWidth"""


@pytest.mark.parametrize("width", [390, 1280])
def test_a_time_line_leads_to_the_jobs_that_were_killed(site, page, width):
    words = "--history", site.folder / "history.sqlite", "--since=365d", "--format=json"
    told = json.loads(jobmond("nodes", "cn05", *words).stdout)
    rows = told["outages"][::-1]
    killed = [job for row in rows for job in row["jobs_killed"]]
    page.resize(width, 1000)
    try:
        page.open(site.page(node="cn05"), ".outages .time-line")
        page.click(".outages a[href*='365d']")
        page.wait(".outages:not([aria-busy]) a.on[href*='365d']")
        page.click(".outages a.more")
        assert page.texts(f"{ENTRIES} bdi") == [row["reason"] for row in rows] and len(rows) > 5
        assert page.texts(f"{ENTRIES} a") == killed != []
        length = told["until"] - told["since"]
        places = [(row["since"] - told["since"]) / length for row in rows]
        assert page.each(MARKS, PLACE) == pytest.approx(places, abs=0.02)
        assert page.each(".outages div.time-line > .gap", PLACE)[0] == 0
        assert page.each(".outages", "e.scrollWidth <= e.clientWidth") == [True]
        page.click(f"{ENTRIES} a")
        assert page.wait(".detail h2 span")[0] == f"Job {killed[0]}"
        assert page.wait(".post-mortem") and "node failure" in page.texts(".detail h2")[0]
        page.press(ESCAPE)
        assert query(page)["node"] == "cn05" and len(page.wait(ENTRIES)) == len(rows)
    finally:
        page.resize(1600, 1000)


def test_unknown_ends_are_said_and_a_reason_stays_text(site, page):
    with file.writing(str(site.folder / "history.sqlite")) as history, file.transaction(history):
        since = outages.last_poll(history, "slurm") - 7200
        outage = outages.Outage("slurm", "gone", "down", MARKUP, since, since, False)
        outages.add(history, [outage._replace(until=since + 600, jobs="77")], None)
    page.open(site.page(node="gone"), ENTRIES)
    [text] = page.texts(ENTRIES)
    assert "from before" in text and "to after" in text and "(at least 10m)" in text
    assert MARKUP in text and text.endswith("not reported killed: 77")
    assert not page.texts(".outages img")

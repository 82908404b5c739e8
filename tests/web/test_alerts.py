"""The tab of past alerts, in a browser."""

import time

import pytest

from jobmond.analysis.alert_events import Event
from jobmond.history import alerts, file
from tests.support import as_json, eventually

pytestmark = [pytest.mark.live, pytest.mark.slow]

ROWS = ".past-alerts tbody tr"


def test_it_lists_what_the_command_does_and_text_stays_text(site, page):
    history, now, text = site.folder / "history.sqlite", int(time.time()), "<img src=x> drained"
    with file.writing(str(history)) as connection:
        event = Event(now, "slurm", "closed", "nodes_down", "warning", "n1", text, (), 1, now - 999)
        alerts.add(connection, [event])

    def told(since):
        kept = as_json("alerts", "--since", since, "--history", history)["alerts"]
        return [alert["text"] for alert in reversed(kept)]

    page.open(site.page(), "[data-view=alerts]")
    page.click("[data-view=alerts]")
    page.wait(ROWS)
    assert len(page.texts(".alerts .alert")) > 2 and not page.texts(".alerts .more")
    assert page.texts(f"{ROWS} bdi") == told("7d") and text in told("7d")
    assert "at some time since" in page.texts(ROWS)[0] and not page.texts(f"{ROWS} img")
    page.click(".past-alerts .button:nth-child(3)")
    month = told("30d")
    eventually(lambda: page.texts(f"{ROWS} bdi") == month)
    assert len(month) > len(told("7d"))
    page.open(
        site.page(view="alerts", since="2001-01-01", until="2001-01-02"), ".past-alerts p.note"
    )
    assert "no alert that opened or closed" in page.texts(".past-alerts .empty")[0]

"""History and Reports in Chromium, while the history grows, is slow or fails, or gmetad is down."""

import pytest

from jobmond.history import file, store
from tests.queries.test_web_query import ended
from tests.support import JOBMOND, eventually
from tests.web import sites
from tests.web.browser import ENTER
from tests.web.reading import ROWS, ids, query

pytestmark = [pytest.mark.live, pytest.mark.slow]
# The command fails while there is a file `broken`, and waits while there is one named `slow`.
HINDERED = 'cd "$0"; [ -e broken ] && exit 1; while [ -e slow ]; do sleep 0.1; done; exec "$@"'


def store_runs(folder, *runs):
    with file.writing(str(folder / "history")) as history, file.transaction(history):
        store.add_runs(history, "slurm", runs)


@pytest.fixture
def url(frontend, tmp_path):
    store_runs(tmp_path, *(ended(str(number), number) for number in range(1, 131)))
    command = ["sh", "-c", HINDERED, tmp_path, *JOBMOND, "web-query", "--history", "history"]
    with (frontend / "conf.php").open("a") as conf:
        conf.write(sites.history_setting(command))
    (frontend / "jobmond").symlink_to(sites.PLUGIN / "page")
    with sites.web_server(sites.php8(), tmp_path, tmp_path / "php.log") as root:
        yield f"{root}/jobmond/?c=lab&refresh=1"


def shown(page, selector):
    return page.texts(f"{selector}:not([hidden])")


def test_an_open_history_gets_over_an_error_follows_and_has_a_total(page, url, tmp_path):
    (tmp_path / "broken").touch()
    page.open(f"{url}&view=history", ".empty")
    eventually(lambda: "gave no answer" in page.texts(".empty")[0])
    (tmp_path / "broken").unlink()
    page.wait(ROWS)
    assert (ids(page)[0], page.texts(".count")) == ("130", ["130 runs"])
    store_runs(tmp_path, ended("131", 131))
    eventually(lambda: (ids(page)[0], page.texts(".count")) == ("131", ["131 runs"]), 60)


def test_history_and_reports_need_no_gmetad(page, url, gmetad):
    gmetad.server_close()
    page.open(url, "[data-view=history]")
    assert "does not answer" in shown(page, ".notice")[0] and not page.texts("main")
    page.click("[data-view=history]")
    page.wait(ROWS)
    page.click("a.job")
    assert page.wait(".post-mortem b") == ["It completed normally."] and not page.texts(".stale")
    assert "Read from gmetad" not in page.texts("header")[0]
    page.open(f"{url}&view=reports&month=2026-01", "iframe")
    with page.in_frame():
        assert page.wait(".tiles b")[0] == "130"


def test_a_slow_report_says_that_it_is_being_made(page, url, tmp_path):
    page.open(f"{url}&view=reports&month=2026-01", "iframe")
    eventually(lambda: not shown(page, ".empty"))
    (tmp_path / "slow").touch()
    page.run("document.querySelector('a[href*=one_page]').click()")  # the driver's click would wait
    assert shown(page, ".empty") == ["Making the report…"]
    (tmp_path / "slow").unlink()
    eventually(lambda: not shown(page, ".empty"))


@pytest.mark.parametrize("preset", ["", "&since=30d"])
def test_an_earlier_end_keeps_the_30_days_and_is_one_step_back(page, url, preset):
    page.open(f"{url}&view=reports{preset}", "iframe")
    before = query(page)
    page.run("document.querySelector('[name=until]').focus()")
    page.press(f"01012026{ENTER}")
    assert page.each("[type=date]", "e.value") == ["2025-12-02", "2026-01-01"]
    page.run("document.activeElement.blur(); document.querySelector('[name=until]').focus()")
    page.press("12122026")  # each of the first four keys makes another date
    page.click("input[name=user]")
    assert query(page)["until"] == "2026-12-12"
    with page.in_frame():
        assert page.wait(".tiles b")[0] == "130"
    page.run("history.go(-2)")
    eventually(lambda: query(page) == before)

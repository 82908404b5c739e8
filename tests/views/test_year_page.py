"""`report --one-page`: what it says, and what it leaves unsaid."""

import html
import re

import pytest

from jobmond.history import file, retention
from jobmond.queries import year
from tests.support import jobmond
from tests.views import years
from tests.views.years import DAY, start_of


def words(page):
    """Its text, with a line for each row or paragraph."""
    body = re.sub(r"</(tr|p|h\d)>", " \n", page.partition("<body")[2])
    return re.sub("[ \xa0]+", " ", html.unescape(re.sub("<[^>]*>", " ", body)))


def one_page(past, *flags):
    return words(past.run("report", "--one-page", *flags).stdout)


def test_a_year_beside_the_one_before(past):
    years.fill(past.path)
    text = one_page(past, "--year", "2025")
    for said in (
        "Cluster use, 2025 \n",
        "24 jobs held 1,440 core-hours. On average 80% of the cores were in use, and 5.0% were out",
        "25% were idle. The comparison is with 2024.",
        "1,440 core-hours +50% was 960 ",
        "24 jobs 0% was 24 ",
        f"Jobs{' 2' * 12} \n",
        f"Out of service{' 5.0%' * 12} \n",
        "2-4 100% 100% 1 h 1 h \n",
        "bio 720 50% +50% \n",
    ):
        assert said in text
    assert "records" not in text


def test_a_shorter_period_before_is_said_to_be_shorter(past):
    years.fill(past.path, "2025-02", "2025-04")
    assert "February 2025, which was 3 days shorter." in one_page(past, "--month=2025-03")


def test_unknown_months_are_unknown_and_nothing_is_compared(past):
    years.fill(past.path, "2025-10")
    text = one_page(past, "--year", "2025")
    assert "At least 6 jobs held 360 core-hours. Of the" in text
    assert f"{' no records' * 9} 120 120 120 \n" in text and f"Jobs{' -' * 9} 2 2 2 \n" in text
    assert "no records for 75% of this period" in text and "unknown in use" in text
    assert "Nothing is compared with 2024" in text and not re.search("was \\d|Change", text)


def test_a_period_before_that_lacks_a_month_is_not_compared(past):
    years.fill(past.path, "2024-02")
    text = one_page(past, "--year", "2025")
    assert "too little of that time is known" in text and "% was" not in text.partition("idle.")[2]


def test_waits_that_count_from_different_moments_are_not_compared(past):
    years.fill(past.path)
    assert "1 h typical wait was 1 h" in one_page(past, "--year=2025")
    with file.writing(str(past.path)) as history, file.transaction(history):
        update = "UPDATE runs SET eligible_time = start_time - 60 WHERE start_time > ?"
        history.execute(update, [start_of("2025-01")])
    assert "60 s typical wait 80%" in one_page(past, "--year=2025")


def remove_runs(past, before):
    with file.writing(str(past.path)) as history:
        assert retention._remove_oldest(history, 1000, start_of(before))


def test_it_is_the_same_from_totals_but_for_the_sizes(past):
    years.fill(past.path)
    heading = "Job sizes"
    from_runs = one_page(past, "--year=2025").partition(heading)[0]
    for before, sizes in (("2025-07", "2-4 100% 100%"), ("2026-01", "Unknown: only monthly")):
        remove_runs(past, before)
        above, _, below = one_page(past, "--year=2025").partition(heading)
        assert above == from_runs and sizes in below and "bio 720 50% +50%" in below
        assert ("Only for 2025-06-03 to 2025-12-31" in below) == (before == "2025-07")


def test_months_that_the_totals_cannot_answer_for_are_unknown(past):
    years.fill(past.path)
    remove_runs(past, "2025-07")
    text = one_page(past, "--year=2025", "--state=completed")
    assert f"Jobs{' -' * 6}{' 2' * 6} \n" in text and "leave out 42% of this period" in text
    assert "At least 12 jobs" in text and "Nothing is compared" in text


def test_filters_leave_the_clusters_figures_out_and_names_stay_text(past):
    years.fill(past.path, accounts=["<b>", "bio"])
    page = past.run("report", "--one-page", "--year=2025", "--account=<b>", "--by=user").stdout
    assert "Only jobs of the account <b>. 12 jobs held 720" in words(page)
    assert "of-<b> 720 100% +50%" in words(page) and "in use" not in words(page).lower()


def test_hidden_accounts_have_numbers_and_no_change(past, conf):
    years.fill(past.path)
    text = one_page(past, "--year=2025", "-c", conf(HIDE_OWNERS=1))
    assert "account 1 720 50% \n" in text and "bio" not in text


def test_without_accounts_it_has_queues(past):
    years.fill(past.path, account=None)
    assert "The largest queues" in one_page(past, "--year=2025")


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ((None, None), ("2025-06", "2026-06", "2024-06", "2025-06")),
        (("2026-01", "2027-01"), ("2026-01", "2026-06", "2025-01", "2025-06")),
        (("2026-01", None), ("2026-01", "2026-06", "2025-08", "2026-01")),
        (("2025-03", "2025-04"), ("2025-03", "2025-04", "2025-02", "2025-03")),
        ((None, "2025-10"), ("2024-10", "2025-10", "2023-10", "2024-10")),
    ],
)
def test_the_periods_in_the_middle_of_june(asked, expected):
    since, until = (month and start_of(month) for month in asked)
    period, before = year.periods(since, until, start_of("2026-06") + 15 * DAY)
    assert (*period, *before) == tuple(map(start_of, expected))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--year=2190", "has not begun"),
        ("--since=2020-01-01", "at most 13 months"),
        ("--by=day", "by one of user, account, queue"),
        ("--format=csv", "makes only html"),
        ("--year=2025 --month=2025-01", "not both"),
        ("--year=25", "is not like 2026"),
    ],
)
def test_what_it_refuses(past, flags, cause):
    years.fill(past.path, "2025-12")
    assert cause in past.run("report", "--one-page", *flags.split(), status=2).stderr


def test_the_demo_has_one():
    text = words(jobmond("report", "--demo", "--one-page").stdout)
    assert f"{' no records' * 9} " in text and "The largest accounts" in text

"""The accounting collector goes on from where the history ends."""

import time

import pytest

from jobmond.backend import Accounting
from jobmond.errors import ReadError
from jobmond.model import Snapshot
from jobmond.polling.collectors import AccountingCollection
from jobmond.polling.sources.source import Live
from tests.standins import backend

HOUR = 3600


class Books(Accounting):
    name = "books"
    most_seconds = 10**9

    def fetch(self):
        self.asked.append((self.since, self.until))
        if self.until - self.since > self.most_seconds:
            raise ReadError("too much")
        return []

    def read(self, answers, now):
        return Snapshot()


@pytest.fixture
def books():
    collector = Books(backend("torque"))
    collector.asked, collector.known = [], int(time.time()) - 14 * HOUR
    collection = AccountingCollection(Live(collector.backend, collector), lambda: collector.known)

    def poll(is_stored=True, interval_has_passed=False):
        collection._started -= 300 * interval_has_passed
        collection.start_if_due()
        collection.wait(30)
        for stretch in collection.latest().accounted:
            collector.known = (
                stretch.until if stretch.is_complete and is_stored else collector.known
            )

    collector.poll = poll
    return collector


def test_it_catches_up_a_window_a_poll_and_then_rests(books):
    for _ in range(6):
        books.poll()
    assert [round((until - since - 300) / HOUR) for since, until in books.asked] == [6, 6, 2]
    assert books.known >= time.time() - 30


def test_it_does_not_press_on_while_nothing_is_stored(books):
    for _ in range(6):
        books.poll(is_stored=False)
    assert len(books.asked) == 2


def test_a_window_that_is_too_much_is_halved_and_asked_again_after_a_failure(books):
    books.most_seconds, first = 2 * HOUR, books.known
    for _ in range(3):
        books.poll(interval_has_passed=True)
    assert [(until - first) / HOUR for _, until in books.asked] == [6, 3, 1.5]
    assert books.known == first
    for _ in range(40):
        books.poll(interval_has_passed=True)
    assert books.known >= time.time() - 30

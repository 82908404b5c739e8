"""A collector that explains jobs costs the scheduler nothing while no such job waits."""

from jobmond.backend import Backend, Collector
from jobmond.model import Licence, Snapshot
from jobmond.polling.poller import Poller
from jobmond.polling.sources.source import Live
from tests.standins import a_job, backend


class Limits(Collector):
    name = "limits"
    questions = 0

    def explains(self, job):
        return job.reason_class == "limit"

    def fetch(self):
        self.questions += 1
        return []

    def read(self, answers, now):
        return Snapshot(facts=[Licence("seen", 1, 1, 0)])


class Listed(Backend):
    def fetch(self):
        return []

    def read(self, answers, now):
        return Snapshot(self.jobs)


def test_it_is_asked_only_while_it_is_needed():
    usual = backend("slurm")
    scheduler = Listed("slurm", usual.config, usual.runner)
    collector, source = Limits(scheduler), Live(scheduler)
    source.of_collectors = [Live(scheduler, collector)]
    poller = Poller(source, "", "wait")

    def poll(reason_class):
        scheduler.jobs = [a_job(1, "queued", reason_class=reason_class)]
        [collected] = poller.read().collected
        return collector.questions, collected.is_up, len(collected.facts), collected.problems

    assert poll("priority") == (0, None, 0, [])
    assert poll("limit") == poll("limit") == (1, True, 1, [])
    assert poll("priority") == (1, None, 0, [])

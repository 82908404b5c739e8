"""Real polls with metrics taken out, as gmetad would show them. Both readers are held to these."""

import random
from typing import NamedTuple

from jobmond.analysis.analyst import Analyst
from jobmond.ganglia.gate import sanitize
from jobmond.model import Measure, Node, Snapshot
from jobmond.polling.poller import Reading
from jobmond.polling.registry import find
from tests.standins import NOW, a_job, backend, encoder

STATES = ("running", "running", "queued", "held", "completed")
BACKENDS = ("slurm", "slurm_gpu")  # the second's names all begin as the first's do


class Case(NamedTuple):
    metrics: list  # of the one host
    counted: list  # in gmetad's summary
    parts: set  # the backends that have lost something


def sent(name="slurm", numbers=range(12), now=NOW, cap=None, figures=(), down=True, monarch=False):
    """One poll's metrics. Some jobs are arrays, and some need several chunks."""
    slurm = backend("slurm")
    slurm = find("slurm")(name, slurm.config, slurm.runner)
    wide = tuple(f"node{number:03}" for number in range(200))
    jobs = [
        a_job(
            number,
            STATES[number % 5],
            count=3 if number % 10 == 2 else 1,
            hosts=wide if number % 10 == 1 else (),
            start_time=NOW - 900 if number % 5 < 2 else None,
        )
        for number in numbers
    ]
    nodes = [Node(host, "down" if down and host == "node007" else "idle", 4, 0) for host in wide]
    own = {Measure(figure, "", figure): 1 for figure in figures}
    poll = Analyst(slurm).analyse(Reading(Snapshot(jobs, nodes, own), now, now))
    return sanitize(encoder(slurm, cap, monarch or name == "slurm").encode(poll))


def over(*polls):
    """What gmond holds after those polls."""
    return list({metric.name: metric for poll in polls for metric in poll}.values())


def cases():
    chance = random.Random(180)
    for cap, down in (None, True), (None, False), (14, True):
        # The poll before has jobs that have gone since, and a list of nodes that are down.
        before = over(*(sent(name, range(90, 99), NOW - 30) for name in BACKENDS))
        polls = {name: sent(name, cap=cap, down=down) for name in BACKENDS}
        held, every = over(before, *polls.values()), over(*polls.values())
        jobs = [metric for metric in every if "_job_0_" in metric.name]
        removals = [[], *([metric] for metric in every if down and not cap)]
        removals += [chance.sample(every, chance.randrange(1, len(every))) for _ in range(25)]
        removals += [chance.sample(every, chance.randint(1, 3)) for _ in range(25)]
        for removed in removals:
            parts = {name for name, poll in polls.items() if {*poll} & {*removed}}
            yield Case([metric for metric in held if metric not in removed], held, parts)
        yield Case([], held, set(BACKENDS))
        yield Case([], [], set())  # the daemon is dead
        for _ in range(10):  # nothing is left but a few jobs, not even in the summary
            left = chance.sample(jobs, 3)
            yield Case(left, [], {name for name, poll in polls.items() if {*poll} & {*left}})

    # Two daemons on one host, both of which send Job Monarch's names.
    for numbers in range(12), ():
        other = sent("other", [50], NOW - 1, monarch=True)
        yield Case(over(sent(numbers=numbers), other), [], set())

    # Figures that are no longer sent make up the number.
    held = over(sent(now=NOW - 30, figures="abc"), sent())
    for metric in held:
        if "_job_" in metric.name and "status=C" not in metric.value:
            yield Case([other for other in held if other != metric], held, {"slurm"})

    # gmetad may read gmond among the records of the next poll, in which jobs end and begin.
    last, following = sent(), sent(numbers=range(12, 24), now=NOW + 30)
    first_record = next(at for at, metric in enumerate(following) if "_nodes_0" in metric.name)
    for arrived in range(first_record + 1, len(following) + 1):
        yield Case(over(last, following[:arrived]), last, set())


def as_xml(metrics, is_summary=False, read_at=NOW, name="lab"):
    """Of one cluster."""
    lines = [f'<CLUSTER NAME="{name}" LOCALTIME="{read_at}">']
    lines += [] if is_summary else ['<HOST NAME="head">']
    tag = "METRICS" if is_summary else "METRIC"
    for metric, value, label in metrics:
        if is_summary and label.type == "string":
            continue
        held = f'VAL="{value}" TYPE="{label.type}" UNITS="" TN="7" TMAX="60" DMAX="60"'
        lines += [
            f'<{tag} NAME="{metric}" ' + (f'SUM="{value}" NUM="1">' if is_summary else f"{held}>"),
            "<EXTRA_DATA>",
            f'<EXTRA_ELEMENT NAME="GROUP" VAL="{label.group}"/>',
            *([f'<EXTRA_ELEMENT NAME="TITLE" VAL="{label.title}"/>'] if label.title else []),
            *([f'<EXTRA_ELEMENT NAME="DESC" VAL="{label.desc}"/>'] if label.desc else []),
            f"</EXTRA_DATA>\n</{tag}>",
        ]
    return "\n".join([*lines, *([] if is_summary else ["</HOST>"]), "</CLUSTER>\n"])


def document(cluster):
    grid = f'<GRID NAME="grid" LOCALTIME="{NOW}">\n{cluster}</GRID>\n'
    return f"<GANGLIA_XML>\n{grid}</GANGLIA_XML>\n".encode()


class Gmetad:
    """Answers for `standins.server`. With every second summary, it has read gmond again, and has
    the next of `readings`. The last one stays; unless it `reads_on`, no reading follows that."""

    def __init__(self, *readings, counted=None, reads_on=True):
        self.readings, self.reads_on = readings, reads_on
        self.counted = readings[-1] if counted is None else counted
        self.summaries = self.whole_answers = 0

    def __call__(self, request):
        is_summary = b"filter=summary" in request
        self.summaries += is_summary
        self.whole_answers += not is_summary
        number = max(self.summaries - 1, 0) // 2
        place = min(number, len(self.readings) - 1)
        metrics = self.counted if is_summary else self.readings[place]
        return document(as_xml(metrics, is_summary, NOW + (number if self.reads_on else place)))


def without(metrics, *words):
    return [metric for metric in metrics if not any(word in metric.name for word in words)]

"""With both privacy settings on, no answer depends on what is hidden from whoever asks.

Two histories have the same runs of hers, and the same public facts of all others. Whose those
are, and their accounts, names and paths, are dealt anew. So any difference is a leak.
The questions come from the declarations, so that a later filter or grouping is tried too.
"""

import itertools
import json
import random
from typing import get_args

import pytest

from jobmond.analysis.verdicts import KINDS
from jobmond.cli import parser_of
from jobmond.cli.report import FORMATS
from jobmond.history.period import GROUPINGS
from jobmond.model import Outcome, Run
from jobmond.queries import asker, user_questions
from jobmond.views import job_table
from tests import serving
from tests.serving import ANN, BOB

pytestmark = pytest.mark.slow

DAY = 1_767_225_600  # 2026-01-01
OWNERS = (ANN, BOB, "carol")
ACCOUNTS, NAMES = ("stars", "cells"), ("orbit", "fold")  # which she shares with the others
SECRETS = (ANN, BOB, ACCOUNTS[0], NAMES[0])
WORDS = ("batch", "n1", "slurm", "high", "7", "40", "failed", "idle")
HIDDEN = {"HIDE_OWNERS": 1, "HIDE_JOB_NAMES": 1}


def dealt(run, owner, chance):
    """Text that is not known to be public is marked as its owner's."""
    marked = dict.fromkeys(["reason", *asker._ONLY_ITS_OWNERS], f"/of-{owner}")
    said = f"CANCELLED by of-{owner}" if run.state == "failed" else None
    chosen = {"account": chance.choice(ACCOUNTS), "name": chance.choice(NAMES)}
    return run._replace(owner=owner, scheduler_state=said, **chosen, **marked)


def made_up(chance):
    for job_id in [*map(str, range(1, 40)), *(f"40_{task}" for task in range(6))]:
        end, outcome = DAY + chance.randrange(4 * 86400), chance.choice(get_args(Outcome))
        outcome, seconds = chance.choice([outcome, "completed"]), chance.randrange(900, 9000)
        run = Run(job_id, "completed" if outcome == "completed" else "failed", outcome)._replace(
            submit_time=end - seconds - chance.randrange(999),
            start_time=end - seconds,
            end_time=end,
            queue=chance.choice(["batch", "long"]),
            qos=chance.choice(["high", None]),
            hosts=chance.choice(["n1", "n2"]),
            cores=4,
            time_limit_seconds=86400,
            cpu_seconds=chance.choice([1, 3.9 * seconds]),
            measured_seconds=seconds,
        )
        yield dealt(run, chance.choice(OWNERS), chance)


@pytest.fixture(scope="module")
def site():
    with serving.served() as site:
        runs = list(made_up(chance := random.Random(7)))
        site.store(runs)
        for her in (ANN, BOB):
            others = [*(owner for owner in OWNERS if owner != her), "dave", "erin"]
            anew = [
                run if run.owner == her else dealt(run, chance.choice(others), chance)
                for run in runs
            ]
            site.store(anew, site.folder / her)
        yield site
        assert not site.log.read_text()


def in_both(site, her, ask, questions, settings=HIDDEN):
    answers = []
    for history in (site.history, site.folder / her):
        site.configure(HISTORY_FILE=history, **settings)
        answers.append([ask(question) for question in questions])
    return zip(questions, *answers)


def assert_nothing_leaks(her, answers):
    for question, first, second in answers:
        assert serving.timeless(first) == serving.timeless(second), question
        for other in {*OWNERS} - {her}:
            assert f"of-{other}" not in first, question


def declared_questions(chance):
    """Each part with each secret that it takes; then some together, also with public values."""
    secrets = [*SECRETS, *([word] for word in SECRETS)]
    values = [
        *secrets,
        *WORDS,
        *GROUPINGS,
        *FORMATS,
        *([word] for word in WORDS),
        True,
        4,
        86400,
        DAY + 2 * 86400,
    ]
    like = {"backend": "slurm", "queue": "batch", "cores": 4, "time_limit_seconds": 86400}
    for ask, parts in user_questions.ASKS.items():
        usual = {"protocol": 1, "ask": ask, **({"since": DAY} if "since" in parts else {})}
        usual |= {**like, "owner": "carol", "end_time": DAY} if ask == "like_runs" else {}
        usual |= {"by": "queue", "format": "json"} if ask == "report" else {}  # of everyone
        pairs = [(name, value) for name in parts for value in values if parts[name].takes(value)]
        secret = [(name, value) for name, value in pairs if value in secrets]
        assert {name for name, _ in pairs} == set(parts)  # or else, add a value that it takes
        yield usual
        yield from ({**usual, "id": str(number)} for number in range(1, 12) if ask == "runs")
        yield from ({**usual, name: value} for name, value in secret)
        for _ in range(2 * len(parts)):
            yield {**usual, **dict(chance.sample(pairs, 2) + chance.sample(secret, 1))}


def command_lines(chance):
    """Each flag of the commands, with each of its choices, or else with words of the history."""
    not_sent = {"-h", "-c", "--history", "--input", "--demo", "--target", "--from-ganglia", "-o"}
    lists = {"--sort": job_table.COLUMNS, "--columns": job_table.COLUMNS, "--verdict": KINDS}
    for command in (["jobs"], ["report", "--by=queue"]):
        actions = [action for action in parser_of(command[0])._actions if action.option_strings]
        formats = next(action.choices for action in actions if action.dest == "format")
        for action in actions:
            flag = action.option_strings[0]
            values = lists.get(flag) or action.choices or SECRETS
            for words in [[flag]] if action.nargs == 0 else ([flag, value] for value in values):
                if flag not in not_sent:
                    form = "table" if flag == "--columns" else chance.choice(formats)
                    yield [*command, "--month=2026-01", "--format", form, *words]
    for both in itertools.combinations(GROUPINGS, 2):
        yield ["report", "--by", ",".join(both), "--format", chance.choice(FORMATS)]
    yield from (["report", "--by", by, "--format", form] for by in GROUPINGS for form in FORMATS)
    yield from (["report", "--year=2026", "--one-page", "--by", by] for by in GROUPINGS)
    yield from (["jobs", str(number)] for number in (*range(1, 12), 40))


@pytest.mark.parametrize("her", [ANN, BOB])
def test_no_declared_question_tells_what_is_hidden(site, her):
    def ask(question):
        return serving.spelt_out(site.ask(her, question))

    answers = list(in_both(site, her, ask, list(declared_questions(random.Random(7)))))
    assert_nothing_leaks(her, answers)
    assert sum("error" in json.loads(first) for _, first, _ in answers) < len(answers) / 3
    assert any(f"/of-{her}" in first for _, first, _ in answers)


@pytest.mark.parametrize("her", [ANN, BOB])
def test_no_command_tells_what_is_hidden(site, her):
    def run(words):
        done = site.run(her, *words)
        return done.stdout + done.stderr

    assert_nothing_leaks(her, in_both(site, her, run, list(command_lines(random.Random(7)))))


@pytest.mark.parametrize("only", HIDDEN)
def test_the_two_histories_do_differ(site, only):
    question = {"protocol": 1, "ask": "jobs", "since": DAY}
    [(_, first, second)] = in_both(site, ANN, lambda one: site.ask(ANN, one), [question], {only: 1})
    assert first != second

"""With both privacy settings on, no answer depends on what is hidden from whoever asks.

Two histories have the same runs of hers, and the same public facts of all others. Whose those
are, and their accounts, names and paths, are dealt anew. So any difference is a leak.
The questions come from the declarations, so that a later filter or grouping is tried too.
"""

import itertools
import json
import pwd
import random
from typing import get_args

import pytest

from jobmond.analysis.alert_events import CANNOT_POLL, Event
from jobmond.analysis.privacy import Privacy
from jobmond.analysis.verdicts import KINDS
from jobmond.cli import parser_of, user_answers
from jobmond.cli.report import FORMATS
from jobmond.history import alerts, file, outages, retention, summed
from jobmond.history.period import GROUPINGS
from jobmond.model import Outcome, Run
from jobmond.queries import asker, user_questions
from jobmond.queries.asker import Asker
from jobmond.views import job_table
from tests import serving
from tests.serving import ANN, BOB

pytestmark = pytest.mark.slow

DECEMBER, JANUARY = 1_764_547_200, 1_767_225_600  # of December 2025, only the totals are left
END = JANUARY + 8 * 86400
OWNERS = (ANN, BOB, "carol")
ACCOUNTS, NAMES = ("stars", "cells"), ("orbit", "fold")  # which she shares with the others
SECRETS = (ANN, BOB, ACCOUNTS[0], NAMES[0])
WORDS = ("batch", "n1", "slurm", "7", "40", "failed", "down", "idle", "scheduler", "Asia/Tokyo")
HIDDEN = {"HIDE_OWNERS": 1, "HIDE_JOB_NAMES": 1}
IDS = [*map(str, range(1, 40)), *(f"40_{task}" for task in range(6))]


def dealt(runs, chance, owners, but=None):
    """A job's runs go together. Text that is not known to be public is marked as its owner's."""
    secrets = {run.id: list(map(chance.choice, (owners, ACCOUNTS, NAMES))) for run in runs}
    for run in runs:
        owner, account, name = secrets[run.id]
        paths = dict.fromkeys(["work_dir", "error_file", *asker._ONLY_ITS_OWNERS], f"/of-{owner}")
        said = f"CANCELLED by of-{owner}" if run.state == "failed" else None
        hidden = {"owner": owner, "account": account, "name": name, "reason": f"of-{owner}"}
        is_kept = but and run.owner == but
        yield run if is_kept else run._replace(scheduler_state=said, **hidden, **paths)


def made_up(job_id, end, chance):
    outcome = chance.choice([chance.choice(get_args(Outcome)), "completed"])
    seconds, wait = chance.randrange(900, 9000), chance.randrange(999)
    return Run(job_id, "completed" if outcome == "completed" else "failed", outcome)._replace(
        submit_time=end - seconds - wait,
        eligible_time=end - seconds - wait // 2,
        start_time=end - seconds,
        end_time=end,
        queue=chance.choice(["batch", "long"]),
        qos=chance.choice(["high", None]),
        hosts=chance.choice(["n1", "n2"]),
        cores=4,
        billing=chance.choice([4, None]),
        time_limit_seconds=86400,
        cpu_seconds=chance.choice([1, 3 * seconds]),
        measured_seconds=seconds,
        peak_memory_bytes=chance.randrange(1 << 30),
    )


def all_runs(chance):
    def in_month(first):
        return first + chance.randrange(86400, 7 * 86400)

    runs = [made_up(job_id, in_month(JANUARY), chance) for job_id in IDS]
    runs += [made_up(str(number), in_month(DECEMBER), chance) for number in range(100, 130)]
    runs[0] = runs[0]._replace(state="running", outcome=None, is_watched=True)
    runs[1:5] = [run._replace(state="failed", outcome="node_failure") for run in runs[1:5]]
    again = {"start_time": END - 3000, "end_time": END - 1000, "restarts": 1}
    return runs + [
        run._replace(state="completed", outcome="completed", **again) for run in runs[1:3]
    ]


def keep(site, name, runs, told):
    """With an outage for each victim. Those in `told` got digests, and alerts quote the last."""
    path = site.folder / name / "history"
    site.store(runs, path)
    with file.writing(str(path)) as history:
        retention._remove_oldest(history, len(runs), JANUARY)
        summed.sum_missing(history, JANUARY + 4 * 86400)
        lost = [run for run in runs if run.outcome == "node_failure" and run.end_time > JANUARY]
        for run in lost:
            since, until = run.end_time, run.end_time + 600
            out = outages.Outage("slurm", run.hosts, "down", "ECC", since, since, until=until)
            outages.add(history, [out._replace(is_until_known=True, jobs="1")], None)
        opened, words = Event(END - 9, "slurm", "opened", "", "warning", "", ""), f"/of-{told[-1]}"
        poll = opened._replace(rule="scheduler", text=f"slurm {CANNOT_POLL}: {words}")
        part = opened._replace(rule="collector", text=f"it keeps failing ({words}); mend it")
        alerts.add(history, [poll, part])
    log = {"format": 1, "told": dict.fromkeys(told, JANUARY + 3 * 86400)}
    path.with_name("notified.json").write_text(json.dumps(log))


@pytest.fixture(scope="module")
def site():
    with serving.served() as site:
        chance = random.Random(7)
        runs = list(dealt(all_runs(chance), chance, OWNERS))
        keep(site, "first", runs, OWNERS)
        for her in (ANN, BOB):
            others = [*(owner for owner in OWNERS if owner != her), "dave", "erin"]
            keep(site, her, list(dealt(runs, chance, others, but=her)), [her, "erin"])
        yield site
        assert not site.log.read_text()


def in_both(site, her, ask, questions):
    """Each question with its two answers."""
    for question in questions:
        answers = []
        for name in ("first", her):
            site.configure(HISTORY_FILE=site.folder / name / "history", **HIDDEN)
            answers.append(ask(question))
        yield question, *answers


def leaks(her, answers):
    """The questions whose answers do."""
    for question, first, second in answers:
        is_marked = any(f"of-{other}" in first for other in {*OWNERS} - {her})
        if is_marked or serving.timeless(first) != serving.timeless(second):
            yield question


def declared_questions():
    """Each part with each secret that it takes, or else another value; then some together."""
    chance = random.Random(7)
    secrets = [*SECRETS, *([word] for word in SECRETS)]
    public = [*WORDS, *([word] for word in WORDS), True, 4, 86400, JANUARY, JANUARY + 3 * 86400]
    each_of = {"by": GROUPINGS, "format": FORMATS, "id": IDS[::4], "zone": ["Asia/Tokyo"]}
    like = {"backend": "slurm", "queue": "batch", "cores": 4, "time_limit_seconds": 86400}
    for ask, parts in user_questions.ASKS.items():
        usual = {"protocol": 1, "ask": ask}
        usual |= {"since": DECEMBER, "until": END} if "since" in parts else {}
        usual |= {**like, "owner": "carol", "end_time": END} if ask == "like_runs" else {}
        usual |= {"by": "queue", "format": "json"} if ask == "report" else {}  # of everyone
        pairs = []
        for name, kind in parts.items():
            values = [value for value in each_of.get(name, secrets) if kind.takes(value)]
            others = [] if name in each_of else list(filter(kind.takes, public))
            assert values or others, f"add a value that {name} takes"
            yield from ({**usual, name: value} for value in values or others[-1:])
            pairs += [(name, value) for value in (*values, *others)]
        yield usual
        for _ in range(2 * len(parts)):
            yield {**usual, **dict(chance.sample(pairs, 2))}


def command_lines():
    """Each flag of the commands, with each of its choices, or else with words of the history."""
    chance, period = random.Random(7), ["--since=2025-12-01", "--until=2026-01-09"]
    not_sent = {"-h", "-c", "-o", "--history", "--input", "--demo", "--target", "--from-ganglia"}
    of_the_present = {"jobs --running-at", "nodes --queue", "nodes --strays"}
    periods = {"--since": "2026-01-03", "--until": "2026-01-03", "--month": "2025-12"}
    periods["--year"] = "2025"
    lists = {"--sort": job_table.COLUMNS, "--verdict": KINDS, "--backend": ["slurm"]}
    lists |= {"--columns": [",".join(job_table.COLUMNS)], "--state": ["failed", "down"]}
    lists |= {"--queue": ["batch"], "--host": ["n1"], **{k: [v] for k, v in periods.items()}}
    lists |= {"--rule": ["scheduler"], "--skip": ["scheduler"]}
    for command, *usual in (["jobs"], ["report", "--by=queue"], ["nodes"], ["alerts"]):
        actions = [action for action in parser_of(command)._actions if action.option_strings]
        formats = next(action.choices for action in actions if action.dest == "format")
        for action in actions:
            flag = action.option_strings[0]
            if flag in not_sent or f"{command} {flag}" in of_the_present:
                continue
            values = lists.get(flag) or action.choices or SECRETS
            form = {"--columns": "table", "--one-page": "html"}.get(flag)
            for words in [[flag]] if action.nargs == 0 else ([flag, value] for value in values):
                when = [] if flag in periods else period
                line = [command, *usual, *when, "--format", form or chance.choice(formats), *words]
                yield f"{command} {flag}", line
    for both in itertools.combinations(GROUPINGS, 2):
        yield "two", ["report", "--by", ",".join(both), "--format", chance.choice(FORMATS[:3])]
    for by in ("user", "account", "queue"):
        yield "the year", ["report", *period, "--one-page", "--by", by]
        yield from (("by", ["report", "--by", by, "--format", form]) for form in FORMATS)
    yield from (("by id", ["jobs", job_id]) for job_id in (*IDS[:10], "40", "40_1"))


def test_no_declared_question_tells_what_is_hidden(site):
    def ask(question):
        return serving.spelt_out(site.ask(ANN, question))

    answers = list(in_both(site, ANN, ask, declared_questions()))
    assert list(leaks(ANN, answers)) == []
    answered = {
        (question["ask"], name)
        for question, first, _ in answers
        for name in question
        if "error" not in json.loads(first)
    }
    assert answered >= {(ask, name) for ask, parts in user_questions.ASKS.items() for name in parts}
    assert any(f"/of-{ANN}" in first for _, first, _ in answers)


def test_no_command_tells_what_is_hidden(site):
    def run(line):
        done = site.run(BOB, *line[1])
        return f"{done.returncode} {done.stdout}{done.stderr}"

    answers = list(in_both(site, BOB, run, command_lines()))
    assert list(leaks(BOB, answers)) == []
    answered = {line[0] for line, first, _ in answers if first.startswith("0 ")}
    assert answered == {line[0] for line, _, _ in answers}
    said = "".join(first for _, first, _ in answers)
    for words in (
        "runs like this",
        "That killed",
        "through their totals",
        CANNOT_POLL,
        f"/of-{BOB}",
    ):
        assert words in said


def ask_here(site, question):
    uid, text = pwd.getpwnam(ANN).pw_uid, json.dumps(question).encode()
    return serving.spelt_out(serving.answer_here(site.conf, uid, text))


def test_paths_are_only_her_own_where_nothing_is_hidden(site):
    site.configure(HISTORY_FILE=site.folder / "first" / "history")
    said = "".join(ask_here(site, question) for question in declared_questions())
    assert [owner for owner in OWNERS if f"/of-{owner}" in said] == [ANN]
    assert "of-carol" in said


@pytest.mark.parametrize(
    ("ask", "place", "guard", "in_its_place"),
    [
        ("jobs", Asker, "job", lambda self, job: job),
        ("jobs", Asker, "owners_for", lambda self, users, goes_by_owner: users),
        ("runs", Privacy, "public_job", lambda self, job: job),
        ("like_runs", Asker, "may_see_like_runs_of", lambda self, owner: True),
        ("report", Asker, "owners_for", lambda self, users, goes_by_owner: users),
        ("report", user_answers, "PUBLIC_GROUPINGS", frozenset(GROUPINGS) - {"user"}),
        ("alerts", Event, "without_cause", lambda self: self),
    ],
)
def test_the_questions_do_find_a_guard_that_is_gone(
    site, monkeypatch, ask, place, guard, in_its_place
):
    monkeypatch.setattr(place, guard, in_its_place)
    questions = (question for question in declared_questions() if question["ask"] == ask)
    assert any(leaks(ANN, in_both(site, ANN, lambda question: ask_here(site, question), questions)))

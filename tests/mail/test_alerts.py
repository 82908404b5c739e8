"""An alert's message, its settings and its test, and the outbox in which it waits."""

import email
import email.policy
import json

import pytest

from jobmond.analysis.alert_events import Event
from jobmond.analysis.alert_tracker import Open
from jobmond.daemon.outbox import MOST_WAITING, Outbox
from jobmond.mail.alert_message import Message
from tests.standins import NOW
from tests.support import eventually, is_gone, jobmond
from tests.told import Receiver

DOWN = Event(NOW, "slurm", "opened", "nodes_down", "warning", "n2", "n2 is down", ("n2",), NOW)


@pytest.fixture
def check(conf, torque):
    def lines(*flags, **settings):
        path = conf(BATCH_API="torque", BATCH_PATH=torque.folder, GANGLIA=0, **settings)
        done = jobmond("check", "-c", path, "--target", "127.0.0.1:9", *flags)
        words = [line.split(None, 2) for line in done.stdout.splitlines()[1:]]
        return [f"{level} {text}" for level, what, text in words if what in ("alerts", "settings")]

    return lines


def test_a_message_begins_with_the_worst_and_ends_with_what_is_open():
    back = DOWN._replace(time=NOW + 5400, event="closed", text="n1: back in service", nodes=("n1",))
    hole = Event(NOW, "slurm", "opened", "black_hole", "critical", "n3", "n3 fails", ("n3",), NOW)
    message = Message("alpha", [back, DOWN, hole], [Open("slurm", "nodes_down", "warning", "n2")])
    assert message.subject == "[alpha] CRITICAL: n3 fails (+2 more)"
    assert message.text.split("\n\n") == [
        "CRITICAL: n3 fails\nslurm black_hole, opened 2027-01-15 08:00 UTC",
        "WARNING: n2 is down\nslurm nodes_down, opened 2027-01-15 08:00 UTC",
        "Cleared: n1: back in service\nslurm nodes_down, closed 2027-01-15 09:30 UTC, after 1.5 h",
        "Open now:\n- slurm nodes_down: n2",
        "More: jobmond alerts --since 2027-01-15T08:00",
    ]
    only_back = message._replace(events=[back])
    assert only_back.subject == "[alpha] Cleared: n1: back in service (1 still open)"


def test_text_in_a_subject_adds_no_header():
    event = DOWN._replace(text="=?utf-8?q?x=0ABcc:_y@example.org?= \xe9")
    data = Message("a\nBcc: z@example.org", [event]).as_mail(["root"], "")
    mail = email.message_from_bytes(data, policy=email.policy.default)
    assert "Bcc" not in mail and "\n" not in mail["Subject"]
    assert event.text in mail.get_content()


def test_check_sends_a_test_only_when_asked(check, tmp_path):
    sendmail, chat = Receiver(tmp_path / "sendmail"), Receiver(tmp_path / "chat")
    (tmp_path / "gmond.conf").write_text('cluster { name = "alpha" }')
    settings = {
        "ALERT_MAIL": "root, hpc+night@example.org",
        "ALERT_COMMAND": f"{chat.path} --to '#night shift' $(id) *",
        "NOTIFY_SENDMAIL": sendmail.path,
        "GMOND_CONF": tmp_path / "gmond.conf",
    }
    assert [line[:2] for line in check(**settings)] == ["OK", "OK"]
    assert sendmail.tries() == chat.tries() == []
    assert all("has taken a test" in line for line in check("--send-test", **settings))
    assert sendmail.subjects() == ["[alpha] Test: alerts reach you"]
    assert sendmail.taken()[0][0] == ["-i", "--", "root", "hpc+night@example.org"]
    assert chat.taken()[0][0] == ["--to", "#night shift", "$(id)", "*"]
    assert chat.documents()[0]["is_test"] is True

    sendmail.be("fails")
    chat.be("hangs")
    failed, hung = check("--send-test", **settings, BATCH_TIMEOUT=2)
    assert failed.startswith("CRITICAL ALERT_MAIL") and failed.endswith("(exit 1): no relay")
    assert hung.startswith("CRITICAL ALERT_COMMAND") and hung.endswith("hung for 2 s")
    eventually(lambda: is_gone(chat.tries()[-1]))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "nowhere to send a test"),
        ({"ALERT_MAIL": "-oQ/tmp"}, "of mail addresses"),
        ({"ALERT_MAIL": "a@example..org"}, "of mail addresses"),
        ({"ALERT_MAIL": "root", "NOTIFY_SENDMAIL": "/nowhere"}, "install a mail server"),
        ({"ALERT_COMMAND": "cat >/dev/null"}, "without a shell's"),
        ({"ALERT_COMMAND": "jq . | true"}, "without a shell's"),
        ({"ALERT_COMMAND": "true 'half"}, "a program and its arguments"),
        ({"ALERT_COMMAND": "/nowhere --flag"}, "there is no program /nowhere"),
    ],
)
def test_check_names_a_bad_setting(check, settings, words):
    [line] = check("--send-test", **settings)
    assert line.startswith("CRITICAL") and words in line


def test_a_child_that_goes_on_delivering_is_neither_awaited_nor_ended(check, tmp_path):
    go, done = tmp_path / "go", tmp_path / "done"
    script = f"(until [ -e {go} ]; do sleep 0.1; done; touch {done}) &"
    (tmp_path / "sendmail").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "sendmail").chmod(0o755)
    [line] = check("--send-test", ALERT_MAIL="root", NOTIFY_SENDMAIL=tmp_path / "sendmail")
    go.touch()
    assert "has taken a test" in line
    eventually(done.exists)


def test_a_burst_that_never_ends_is_sent_all_the_same():
    outbox, sent = Outbox(True, 3), []
    for time in range(30):
        outbox.add([DOWN._replace(time=time)], time)
        if events := outbox.due(time, 1):
            outbox.succeed(events, time)
            sent.append((time, len(events)))
    assert sent == [(12, 13), (25, 13)]


def test_tries_grow_rarer_and_end_and_so_does_the_queue():
    outbox, tries = Outbox(True, 8), []
    outbox.add([DOWN], 0)
    for time in range(1000):
        if events := outbox.due(time, 1):
            outbox.fail(events, time)
            tries.append(time)
    assert (tries, outbox.given_up) == ([5, 6, 8, 12, 20, 36, 66, 96], 1)
    outbox.add([DOWN._replace(time=time) for time in range(MOST_WAITING + 5)], 1000)
    assert (len(outbox.due(2000, 1)), outbox.given_up) == (MOST_WAITING, 6)
    assert "6 earlier changes could not be sent" in Message("a", [DOWN], (), 6).text


@pytest.mark.parametrize(
    "words", [["-c", "/nowhere"], ["--rule", "none"], ["--demo", "--since", "never"]]
)
def test_an_error_is_json_too(words):
    done = jobmond("alerts", *words, "--format", "json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["level"], len(answer["problems"])) == (3, "unknown", 1)
    assert jobmond("alerts", *words).stdout.startswith("jobmond UNKNOWN: ")

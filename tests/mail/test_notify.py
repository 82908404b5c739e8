"""The digest of waste, and its way to a stand-in for sendmail."""

import email
import email.policy
import json
import time

import pytest

from jobmond.history import file, store
from jobmond.model import Run
from tests.support import jobmond

HOUR = 3600


@pytest.fixture
def site(past, conf, tmp_path):
    """Has a history, and runs `notify` on it."""
    sendmail = tmp_path / "sendmail"
    sendmail.write_text(
        f"#!/bin/sh\ncd '{tmp_path}'\n"
        '[ ! -e "refuse-$3" ] || exit 75\necho "$@" >>told; cat >"mail-$3"'
    )
    sendmail.chmod(0o755)

    def a_run(number, owner, busy, days_ago=1, **more):
        end = int(time.time()) - days_ago * 24 * HOUR
        times = {"start_time": end - 10 * HOUR, "end_time": end, "time_limit_seconds": 20 * HOUR}
        use = {"cpu_seconds": busy * 10 * HOUR, "measured_seconds": 10 * HOUR}
        run = Run(
            str(number), "completed", "completed", owner=owner, cores=16, nodes=1, **times, **use
        )
        return run._replace(**more)

    runs = [
        a_run(1, "user1", 1, name="é\nBcc: x@example.org\n.\n$user \x1b[2J"),
        a_run(2, "user1", 16),
        a_run(3, "user2", 0, outcome="timeout", state="failed"),
        a_run(4, "user3", 1, cores=4),  # under the threshold
        a_run(5, "user4", 0, days_ago=9),
        a_run(6, "-oQ/tmp x", 0),
    ]
    with file.writing(str(past.path)) as history, file.transaction(history):
        store.add_runs(history, "slurm", runs)

    def notify(*words, status=0, **settings):
        return past.run(
            "notify", "-c", conf(NOTIFY_SENDMAIL=sendmail, **settings), *words, status=status
        )

    notify.told = lambda: (
        (tmp_path / "told").read_text().splitlines() if (tmp_path / "told").exists() else []
    )
    return notify


def test_it_prints_unless_told_to_send(site):
    digests = json.loads(site("--format", "json").stdout)["digests"]
    assert [(digest["user"], digest["worst"], digest["idle_core_hours"]) for digest in digests] == [
        ("user2", ["3"], 160),
        ("user1", ["1"], 150),
    ]
    assert "Flags" not in digests[1]["body"]  # two runs are too little evidence
    assert "Flags: --time=" in digests[0]["body"]  # it was cut short
    text = site().stdout
    assert "To: user1" in text and text.replace("\n", "").isprintable() and site.told() == []


def test_it_sends_once_a_week_and_text_stays_text(site, tmp_path):
    settings = {"NOTIFY_DOMAIN": "example.org", "NOTIFY_FROM": "HPC <hpc@example.org>"}
    assert "makes no mail address" in site("--send", **settings).stderr
    assert site.told() == ["-i -- user2@example.org", "-i -- user1@example.org"]
    raw = (tmp_path / "mail-user1@example.org").read_bytes()
    mail = email.message_from_bytes(raw, policy=email.policy.default)
    assert (mail["Bcc"], mail["From"]) == (None, "HPC <hpc@example.org>")
    assert r"(é\nBcc: x@example.org\n.\n$user" in mail.get_content()
    assert "Nothing was sent" in site("--send").stdout and len(site.told()) == 2
    noted = json.loads((tmp_path / "notified.json").read_text())
    noted["told"]["user1"] -= 7 * 24 * HOUR - 60
    (tmp_path / "notified.json").write_text(json.dumps(noted))
    site("--send")
    assert site.told()[2:] == ["-i -- user1"]


def test_a_mail_that_is_refused_costs_that_user_and_is_tried_again(site, tmp_path):
    (tmp_path / "refuse-user2").touch()
    assert "did not take the mail for user2" in site("--send", status=1).stderr
    (tmp_path / "refuse-user2").unlink()
    site("--send")
    assert site.told() == ["-i -- user1", "-i -- user2"]


def test_a_sendmail_that_hangs_is_not_given_the_mail_again(site, tmp_path):
    with (tmp_path / "sendmail").open("a") as script:
        script.write("\nexec sleep 30")
    assert "hung" in site("--send", "-u", "user1", status=1, BATCH_TIMEOUT=2).stderr
    site("--send", "-u", "user1")
    assert site.told() == ["-i -- user1"]


def test_nothing_is_sent_that_could_not_be_noted(site, tmp_path):
    (tmp_path / "notified.json").mkdir()
    assert "cannot write" in site("--send", status=1).stderr and site.told() == []


@pytest.mark.parametrize(
    ("template", "status", "words"),
    [
        (
            "\ufeff\r\nSUBJECT: Hei $user\r\n\r\n$core_hours h, $$5\r\n$jobs",
            0,
            "Hei user1\n\n150 h, $5\nJob 1",
        ),
        ("$jobs", 0, "than they used\n\nJob 1"),
        ("$jobs $nobody", 2, "has $nobody; choose from"),
        ("$jobs cost $5", 2, "write $$"),
        ("Subject: no jobs", 2, "it has no $jobs"),
    ],
)
def test_a_sites_own_wording(site, tmp_path, template, status, words):
    (tmp_path / "wording").write_bytes(template.encode())
    done = site("-u", "user1", status=status, NOTIFY_TEMPLATE=tmp_path / "wording")
    assert words in done.stdout + done.stderr


def test_the_demo_has_digests_and_mails_nobody():
    assert "core-hours stood idle" in jobmond("notify", "--demo").stdout
    assert jobmond("notify", "--demo", "--send").returncode == 2


@pytest.mark.parametrize(
    ("owner", "domain"), [("u@x..y", ""), ("u@.", ""), ("u@x.", "x.org"), ("u", ".x.org")]
)
def test_an_address_that_is_none_gets_no_mail(site, past, owner, domain):
    with file.writing(str(past.path)) as history, file.transaction(history):
        history.execute("UPDATE runs SET owner = ? WHERE owner = 'user1'", [owner])
    done = site("--send", "-u", owner, NOTIFY_DOMAIN=domain)
    assert "makes no mail address" in done.stderr and site.told() == []


def test_the_log_keeps_earlier_digests_for_as_long_as_their_runs(site, tmp_path):
    log, now = tmp_path / "notified.json", int(time.time())
    told = {"user1": now - 8 * 24 * HOUR, "user2": now - 9 * 24 * HOUR}
    earlier = {"user1": [now - 500 * 24 * HOUR, now - 30 * 24 * HOUR]}
    log.write_text(json.dumps({"format": 1, "told": told, "earlier": earlier}))
    (tmp_path / "refuse-user2").touch()
    site("--send", status=1)
    noted = json.loads(log.read_text())
    assert noted["earlier"] == {"user1": [earlier["user1"][1], told["user1"]]}
    assert noted["told"]["user1"] >= now and noted["told"]["user2"] == told["user2"]

"""The limits of the history's service, against clients that behave badly."""

import contextlib
import json
import os
import socket
import subprocess
import sys

import pytest

from jobmond.queries import remote
from tests import serving
from tests.serving import ANN, BOB
from tests.support import JOBMOND, as_process, environment, eventually

pytestmark = pytest.mark.slow

# A question here is what to do.
SERVER = """
import json, os, sqlite3, sys, time
from jobmond.daemon import answering

def answer(uid, text):
    ask = json.loads(text)
    if ask == "endless":
        endless = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
        sqlite3.connect(":memory:").execute(endless)
    if ask == "stuck":
        print("stuck", file=sys.stderr, flush=True)
        time.sleep(60)
    made = {"greedy": 1 << 30, "long": 3 << 20, "large": 1 << 20, "short": 0}[ask] * "x"
    return {"uid": uid, "made": made}

limits = answering.Limits(**json.loads(sys.argv[1]))
answering.Server(answering.passed_socket(), answer, limits).run()
"""


def served(**limits):
    return serving.served([sys.executable, "-c", SERVER, json.dumps(limits)])


def sent(site, account, ask):
    connection = site.connect(account)
    with contextlib.suppress(ConnectionError):
        connection.sendall(json.dumps(ask).encode())
        connection.shutdown(socket.SHUT_WR)
    return connection


def test_a_question_past_a_limit_costs_only_itself():
    with served(seconds=2, answer_bytes=2 << 20) as site:
        assert "took over 2 s; shorten" in site.ask(ANN, "endless")["error"]
        assert "over 512 MiB of memory" in site.ask(ANN, "greedy")["error"]
        assert "the answer is over 2 MiB" in site.ask(ANN, "long")["error"]
        assert "journalctl -u jobmond-history" in site.ask(ANN, "a fault of ours")["error"]
        assert "KeyError" in site.log.read_text()
        assert site.ask(54321, "short")["uid"] == 54321


def stuck(site, *accounts):
    """Connections whose questions are being worked on."""
    connections = []
    for account in accounts:
        before = site.log.read_text().count("stuck")
        connections.append(sent(site, account, "stuck"))
        eventually(lambda before=before: site.log.read_text().count("stuck") > before)
    return connections


def reply_to(connection):
    with connection:
        return remote.read_all(connection, 2 << 20, 30)


def test_one_account_cannot_take_all_turns_and_one_that_goes_gives_its_own_back():
    with served(at_once=3, each=2, wait_seconds=0.3, seconds=60) as site:
        held = stuck(site, ANN, ANN)
        assert site.ask(ANN, "short")["is_busy"]
        assert "uid" in site.ask(BOB, "short")
        held += stuck(site, BOB)
        assert site.ask("root", "short")["error"] == "the history is busy; try again in a moment"
        for connection in held:
            connection.close()
        eventually(lambda: "uid" in site.ask(ANN, "short"))


def test_a_free_turn_goes_to_the_account_that_has_the_fewest():
    with served(at_once=2, wait_seconds=60, seconds=60, waiting_each=1) as site:
        first, second = stuck(site, ANN, ANN)
        with second, sent(site, ANN, "stuck"):
            newcomer = sent(site, BOB, "short")
            for _ in range(3):  # each takes a round of the loop, so both are waiting after them
                assert site.ask(BOB, "short")["is_busy"]
            first.close()
            assert b"uid" in reply_to(newcomer)


def test_silent_clients_of_many_accounts_starve_nobody():
    limits = {"at_once": 1, "waiting": 20, "transfer_seconds": 60}
    with served(**limits) as site, contextlib.ExitStack() as stack:
        silent = [stack.enter_context(site.connect(5000 + number // 15)) for number in range(90)]
        assert "uid" in site.ask(BOB, "short")
        assert b"busy" in reply_to(silent[0])


def test_clients_of_many_accounts_that_never_read_starve_nobody():
    limits = {"at_once": 1, "sending": 2, "transfer_seconds": 60, "wait_seconds": 20}
    with served(**limits) as site, contextlib.ExitStack() as stack:
        deaf = []
        for uid in range(5000, 5004):
            deaf.append(stack.enter_context(sent(site, uid, "large")))
            assert deaf[-1].recv(1) == b"{"
        assert "uid" in site.ask(BOB, "short")
        assert len(reply_to(deaf[0])) < 1 << 20 < len(reply_to(deaf[-1]))


def test_a_client_has_only_so_long_to_ask_and_to_read():
    with served(each=1, transfer_seconds=2, wait_seconds=30) as site:
        silent, deaf = site.connect(ANN), sent(site, ANN, "large")
        assert "uid" in site.ask(ANN, "short")
        assert b"did not end within 2 s" in reply_to(silent)
        assert 0 < len(reply_to(deaf)) < 1 << 20
        assert not site.log.read_text()


def test_it_ends_when_idle():
    with served(idle_seconds=0.5) as site:
        assert "uid" in site.ask(ANN, "short")
        eventually(lambda: site.process.poll() == 0)


def test_it_serves_only_a_unix_socket_from_systemd():
    assert "systemctl enable --now" in as_process("web-query", "--serve").stderr
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [*serving.AS_SYSTEMD_DOES, *JOBMOND, "web-query", "--serve", "-c", os.devnull]
        done = subprocess.run(
            command, stdin=listener, capture_output=True, env=environment(), timeout=60
        )
    assert done.returncode == 2 and b"only a unix socket tells who asks" in done.stderr

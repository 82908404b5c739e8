"""The limits of the history's service, against clients that behave badly."""

import contextlib
import json
import os
import socket
import subprocess
import sys

import psutil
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


def test_one_account_cannot_take_all_turns():
    with served(at_once=3, each=2, wait_seconds=0.3) as site, contextlib.ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(site.connect(ANN))  # and sends nothing
        assert site.ask(ANN, "short")["is_busy"]
        assert "uid" in site.ask(BOB, "short")
        eventually(lambda: "uid" in site.ask("root", "short"))
        stack.enter_context(site.connect(BOB))
        assert site.ask("root", "short")["error"] == "the history is busy; try again in a moment"
        stack.close()
        eventually(lambda: "uid" in site.ask(ANN, "short"))


def test_a_client_that_never_asks_or_never_reads_loses_its_turn():
    with served(each=1, transfer_seconds=0.5, wait_seconds=30) as site:
        with site.connect(ANN) as silent, sent(site, ANN, "large") as deaf:
            assert "uid" in site.ask(ANN, "short")
            assert remote.read_all(silent, 100, 5) == b""
            assert 0 < len(remote.read_all(deaf, 2 << 20, 5)) < 1 << 20
        assert not site.log.read_text()


def test_it_ends_when_idle():
    with served(idle_seconds=0.5) as site:
        [server] = [
            child for child in psutil.Process().children() if str(site.conf) in child.cmdline()
        ]
        assert "uid" in site.ask(ANN, "short")
        eventually(lambda: server.status() == psutil.STATUS_ZOMBIE)


def test_it_serves_only_a_unix_socket_from_systemd():
    assert "systemctl enable --now" in as_process("web-query", "--serve").stderr
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [*serving.AS_SYSTEMD_DOES, *JOBMOND, "web-query", "--serve", "-c", os.devnull]
        done = subprocess.run(
            command, stdin=listener, capture_output=True, env=environment(), timeout=60
        )
    assert done.returncode == 2 and b"only a unix socket tells who asks" in done.stderr

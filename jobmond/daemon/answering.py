"""The loop behind jobmond-history.socket: a process for each question, within limits.

This process only takes turns. It reads no question, no settings and no history, so nothing that
a client sends or leaves undone can hold it up.
"""

from __future__ import annotations

import contextlib
import gc
import json
import os
import resource
import select
import signal
import socket
import struct
import time
import traceback
from typing import Any, Callable, NamedTuple

from jobmond.errors import JobmondError, ReadError, UsageError
from jobmond.queries import remote, slots

FIRST_PASSED = 3  # the descriptor of the socket that systemd passes on
_CREDENTIALS = struct.Struct("iII")  # the kernel's struct ucred: pid, uid and gid
_SHORTEN = "shorten the period, or add a filter"

Answerer = Callable[[int, bytes], dict[str, Any]]  # takes the asker's uid, and the question


class Limits(NamedTuple):
    at_once: int = 8
    each: int = slots.SLOTS  # of one account
    waiting: int = 200
    waiting_each: int = 10
    wait_seconds: float = slots.WAIT_SECONDS
    seconds: float = remote.MOST_SECONDS
    transfer_seconds: float = 10  # to send the question, and again to take the answer
    memory_bytes: int = 512 << 20
    file_bytes: int = 1 << 30  # of each temporary file
    answer_bytes: int = remote.MOST_ANSWER_BYTES
    idle_seconds: float = 60  # then it ends, and systemd starts it for the next question


class _Client(NamedTuple):
    connection: socket.socket
    uid: int
    came: float


def passed_socket() -> socket.socket:
    if (os.environ.get("LISTEN_PID"), os.environ.get("LISTEN_FDS")) != (str(os.getpid()), "1"):
        raise UsageError(f"--serve is for systemd; run: systemctl enable --now {remote.UNIT}")
    listener = socket.socket(fileno=FIRST_PASSED)
    if listener.family != socket.AF_UNIX:
        listener.close()
        raise UsageError("only a unix socket tells who asks; give ListenStream a path")
    return listener


class Server:
    def __init__(self, listener: socket.socket, answer: Answerer, limits: Limits) -> None:
        self._listener, self._answer, self._limits = listener, answer, limits
        self._waiting: list[_Client] = []  # the first to come first
        self._running: dict[int, _Client] = {}  # by pid

    def run(self) -> None:
        """Returns once it has been idle for a while."""
        gc.freeze()  # so that the children go on sharing this process's memory
        self._listener.setblocking(False)
        while True:
            is_idle = not (self._running or self._waiting)
            seconds = self._limits.idle_seconds if is_idle else 0.05
            if select.select([self._listener], [], [], seconds)[0]:
                self._accept()
            elif is_idle:
                return
            self._collect()
            self._take_turns()

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        told = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        client = _Client(connection, _CREDENTIALS.unpack(told)[1], time.monotonic())
        own = sum(other.uid == client.uid for other in self._waiting)
        if own < self._limits.waiting_each and len(self._waiting) < self._limits.waiting:
            self._waiting.append(client)
        else:
            _turn_away(client, slots.Busy())

    def _collect(self) -> None:
        while self._running and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            client, status = self._running.pop(ended[0]), os.waitstatus_to_exitcode(ended[1])
            if status == -signal.SIGALRM:
                cause = f"the history took over {self._limits.seconds:g} s"
                _turn_away(client, ReadError(f"{cause}; {_SHORTEN}"))
            elif status:
                _turn_away(client, ReadError(f"the history's service failed; {remote.SEE_THE_LOG}"))
            else:
                client.connection.close()

    def _take_turns(self) -> None:
        for client in self._waiting[:]:
            own = sum(other.uid == client.uid for other in self._running.values())
            if own < self._limits.each and len(self._running) < self._limits.at_once:
                self._waiting.remove(client)
                self._start(client)
            elif time.monotonic() - client.came > self._limits.wait_seconds:
                self._waiting.remove(client)
                _turn_away(client, slots.Busy())

    def _start(self, client: _Client) -> None:
        try:
            pid = os.fork()
        except OSError:
            _turn_away(client, slots.Busy())
            return
        if pid:
            self._running[pid] = client
            return
        try:
            self._listener.close()
            for other in (*self._waiting, *self._running.values()):
                other.connection.close()
            self._serve(client)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _serve(self, client: _Client) -> None:
        """The history is open only while no client is waited for: it pins the daemon's log."""
        limits = self._limits
        _lower(resource.RLIMIT_DATA, limits.memory_bytes)
        _lower(resource.RLIMIT_FSIZE, limits.file_bytes)
        with contextlib.suppress(ConnectionError, socket.timeout):
            question = remote.read_all(
                client.connection, remote.MOST_QUESTION_BYTES, limits.transfer_seconds
            )
            signal.setitimer(signal.ITIMER_REAL, limits.seconds)  # which ends it, even in SQLite
            reply = self._reply(client.uid, question)
            signal.setitimer(signal.ITIMER_REAL, 0)
            client.connection.settimeout(limits.transfer_seconds)
            client.connection.sendall(reply)
            client.connection.shutdown(socket.SHUT_WR)

    def _reply(self, uid: int, question: bytes) -> bytes:
        try:
            reply = json.dumps(self._answer(uid, question), separators=(",", ":")).encode()
            if len(reply) <= self._limits.answer_bytes:
                return reply
            cause = f"the answer is over {self._limits.answer_bytes >> 20} MiB"
        except JobmondError as error:
            return remote.refusal(error)
        except MemoryError:
            cause = f"the question needs over {self._limits.memory_bytes >> 20} MiB of memory"
        return remote.refusal(UsageError(f"{cause}; {_SHORTEN}"))


def _lower(kind: int, most: int) -> None:
    hard = resource.getrlimit(kind)[1]
    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(kind, (most, most))


def _turn_away(client: _Client, error: JobmondError) -> None:
    with client.connection, contextlib.suppress(OSError):
        client.connection.send(remote.refusal(error), socket.MSG_DONTWAIT)

"""The loop behind jobmond-history.socket: a process for each question, within limits.

A client asks, waits for a turn, is worked for, and takes its answer. Only the work takes up a turn,
so a client that is slow to ask or to listen costs nobody else one. This process never waits for a
client, and looks at no question, no settings and no history.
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
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Callable, NamedTuple, NoReturn

from jobmond.errors import JobmondError, ReadError, UsageError
from jobmond.queries import remote, slots

FIRST_PASSED = 3  # the descriptor of the socket that systemd passes on
TICK_SECONDS = 0.05
_CREDENTIALS = struct.Struct("iII")  # the kernel's struct ucred: pid, uid and gid
_SHORTEN = "shorten the period, or add a filter"

Answerer = Callable[[int, bytes], dict[str, Any]]  # takes the asker's uid, and the question


class Limits(NamedTuple):
    at_once: int = 8
    each: int = slots.SLOTS  # of one account, with the answers that it has yet to take
    sending: int = 16  # past this, the slowest client loses its answer
    waiting: int = 200  # with those that are still asking; past this, the slowest of them goes
    waiting_each: int = 10
    wait_seconds: float = slots.WAIT_SECONDS
    seconds: float = remote.MOST_SECONDS
    transfer_seconds: float = 10  # to send the question, and again to take the answer
    memory_bytes: int = 512 << 20
    file_bytes: int = 1 << 30  # of each temporary file
    answer_bytes: int = remote.MOST_ANSWER_BYTES
    idle_seconds: float = 60  # then it ends, and systemd starts it for the next question


@dataclass(eq=False)
class _Client:
    connection: socket.socket
    uid: int
    deadline: float  # to end its question, and then to get a turn
    question: bytearray = field(default_factory=bytearray)
    pid: int = 0  # of the process that answers it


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
        # In each of these, the one that has been there longest comes first.
        self._asking: list[_Client] = []
        self._waiting: list[_Client] = []
        self._working: dict[int, _Client] = {}  # by a pipe that its process closes when it is done
        self._sending: list[_Client] = []

    def run(self) -> None:
        """Returns once it has been idle for a while."""
        gc.freeze()  # so that the children go on sharing this process's memory
        self._listener.setblocking(False)
        while True:
            is_idle = not self._clients()
            ready = self._ready(self._limits.idle_seconds if is_idle else TICK_SECONDS)
            if is_idle and not ready:
                return
            self._hear_questions(ready)
            self._follow_work(ready)
            self._collect()
            self._give_turns()
            if self._listener.fileno() in ready:
                self._accept()

    def _clients(self) -> list[_Client]:
        return [*self._asking, *self._waiting, *self._working.values(), *self._sending]

    def _ready(self, seconds: float) -> set[int]:
        """The descriptors on which something has happened."""
        watch = select.poll()
        for source in (self._listener, *(client.connection for client in self._asking)):
            watch.register(source, select.POLLIN)
        for pipe, client in self._working.items():
            watch.register(pipe, select.POLLHUP)
            watch.register(client.connection, select.POLLHUP)
        return {descriptor for descriptor, _ in watch.poll(1000 * seconds)}

    def _accept(self) -> None:
        try:
            connection, _ = self._listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        connection.setblocking(False)
        told = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        limits, uid = self._limits, _CREDENTIALS.unpack(told)[1]
        client = _Client(connection, uid, time.monotonic() + limits.transfer_seconds)
        queued = [*self._asking, *self._waiting]
        if sum(other.uid == uid for other in queued) >= limits.waiting_each:
            _turn_away(client, slots.Busy())
            return
        self._asking.append(client)
        if len(queued) >= limits.waiting:
            _turn_away(self._asking.pop(0), slots.Busy())

    def _hear_questions(self, ready: set[int]) -> None:
        for client in self._asking[:]:
            if client.connection.fileno() in ready and _has_asked(client):
                self._asking.remove(client)
                client.deadline = time.monotonic() + self._limits.wait_seconds
                self._waiting.append(client)
            elif time.monotonic() > client.deadline:
                self._asking.remove(client)
                seconds = self._limits.transfer_seconds
                _turn_away(client, ReadError(f"the question did not end within {seconds:g} s"))

    def _follow_work(self, ready: set[int]) -> None:
        for pipe, client in list(self._working.items()):
            if pipe in ready:
                os.close(pipe)
                self._sending.append(self._working.pop(pipe))
            elif client.connection.fileno() in ready:  # it has gone, as after Ctrl-C
                os.kill(client.pid, signal.SIGKILL)
        for client in self._sending[: -self._limits.sending]:
            os.kill(client.pid, signal.SIGKILL)

    def _collect(self) -> None:
        for client in self._sending[:]:
            has_ended, status = os.waitpid(client.pid, os.WNOHANG)
            if not has_ended:
                continue
            self._sending.remove(client)
            if os.waitstatus_to_exitcode(status) == -signal.SIGALRM:
                cause = f"the history took over {self._limits.seconds:g} s"
                _turn_away(client, ReadError(f"{cause}; {_SHORTEN}"))
            elif status:
                _turn_away(client, ReadError(f"the history's service failed; {remote.SEE_THE_LOG}"))
            else:
                client.connection.close()

    def _give_turns(self) -> None:
        """The account that has the fewest comes first."""
        turns = Counter(client.uid for client in (*self._working.values(), *self._sending))
        while self._waiting and len(self._working) < self._limits.at_once:
            client = min(self._waiting, key=lambda client: turns[client.uid])
            if turns[client.uid] >= self._limits.each:
                break
            turns[client.uid] += 1
            self._waiting.remove(client)
            self._start(client)
        while self._waiting and time.monotonic() > self._waiting[0].deadline:
            _turn_away(self._waiting.pop(0), slots.Busy())

    def _start(self, client: _Client) -> None:
        pipe, at_work = os.pipe()
        try:
            client.pid = os.fork()
        except OSError:
            os.close(pipe)
            _turn_away(client, slots.Busy())
        else:
            if not client.pid:
                self._as_a_child(client, at_work)
            self._working[pipe] = client
        os.close(at_work)

    def _as_a_child(self, client: _Client, at_work: int) -> NoReturn:
        try:
            self._listener.close()
            for other in self._clients():
                other.connection.close()
            self._serve(client, at_work)
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _serve(self, client: _Client, at_work: int) -> None:
        """The history is closed before the client is waited for: a reader pins the daemon's log."""
        limits = self._limits
        _lower(resource.RLIMIT_DATA, limits.memory_bytes)
        _lower(resource.RLIMIT_FSIZE, limits.file_bytes)
        signal.setitimer(signal.ITIMER_REAL, limits.seconds)  # which ends it, even in SQLite
        reply = self._reply(client.uid, bytes(client.question))
        signal.setitimer(signal.ITIMER_REAL, 0)
        os.close(at_work)
        with contextlib.suppress(OSError):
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


def _has_asked(client: _Client) -> bool:
    """Takes what it has sent. A question that is too long ends early, to be refused."""
    try:
        piece = client.connection.recv(1 << 16)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    client.question += piece
    return not piece or len(client.question) > remote.MOST_QUESTION_BYTES


def _lower(kind: int, most: int) -> None:
    hard = resource.getrlimit(kind)[1]
    most = most if hard == resource.RLIM_INFINITY else min(most, hard)
    resource.setrlimit(kind, (most, most))


def _turn_away(client: _Client, error: JobmondError) -> None:
    with client.connection, contextlib.suppress(OSError):
        client.connection.send(remote.refusal(error))

"""Asks the history's service, for an account that may not read the file.

A question is a JSON object, and so is its answer. Each ends where its sender stops sending.
The service refuses what it does not know, and a command passes over what it does not know.
"""

from __future__ import annotations

import base64
import contextlib
import itertools
import json
import os
import re
import socket
import subprocess
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, TypeVar, get_args

from jobmond.analysis import likeness
from jobmond.config import settings
from jobmond.errors import JobmondError, UsageError, explain
from jobmond.history.file import HistoryError
from jobmond.model import STATES_IN_ORDER, Job, Outcome, Run, Verdict
from jobmond.notices import Notices
from jobmond.queries.slots import Busy
from jobmond.site import Site
from jobmond.toolkit.screen import Screen

UNIT = "jobmond-history.socket"
PROTOCOL = 1  # it changes only if a key changes its meaning; an unknown key is refused anyway
MOST_SECONDS = 20  # that the service works on a question
PATIENCE_SECONDS = 45  # with the wait for a turn, the transfer, and ssh's login
MOST_QUESTION_BYTES, MOST_ANSWER_BYTES = 200_000, 64 << 20
BLOCK = 500  # records
SEE_THE_LOG = "an administrator finds the cause with journalctl -u jobmond-history"
OTHER_VERSION = "the history's service is of another version of jobmond"
# Nobody is there to type a password, and the other end gets none of the user's agents or ports.
SSH = ("ssh", "-Tax", "-oBatchMode=yes", "-oConnectTimeout=10", "-oClearAllForwardings=yes")
RELAY = ("jobmond", "web-query", "--relay")
_OUTCOMES = get_args(Outcome)

Record = TypeVar("Record", Job, Run)


class NotEnabled(HistoryError):
    """The site has not opened its history to its users."""


class Service:
    def __init__(self, site: Site) -> None:
        self._path: str = site.config[settings.HISTORY_SOCKET]
        self._host: str = site.config[settings.HISTORY_HOST]
        self._failure: HistoryError | None = None

    def ask(self, kind: str, **parts: object) -> dict[str, Any]:
        """Empty parts are left out, so that an older service minds only the filters in use."""
        if self._failure:  # or else each job would wait for it again
            raise self._failure
        given = {
            name: sorted(value) if isinstance(value, Set) else value
            for name, value in parts.items()
            if value or type(value) is int
        }
        question = json.dumps({"protocol": PROTOCOL, "ask": kind, **given}).encode()
        is_here = not self._host or os.path.exists(self._path)
        try:
            reply = exchange(self._path, question) if is_here else _by_ssh(self._host, question)
            return _understood(reply)
        except HistoryError as error:
            self._failure = error
            raise

    def written(self, kind: str, notices: Notices, form: str, screen: Screen, **parts: Any) -> str:
        """An answer that the service writes out, as this command would have."""
        form = "text" if form == "table" else form
        told = self.ask(kind, format=form, width=screen.width, zone=_own_zone(), **parts)
        notices.warnings.extend(told.get("notes", ()))
        return str(told["text"])

    def runs(self, job_id: str, backends: Sequence[str]) -> list[tuple[str, Run]]:
        """Those of the id, or else of its parts."""
        return list(unpacked(Run, self.ask("runs", id=job_id, backends=backends)))

    def like_runs(self, backend: str, job: Job) -> list[Run] | None:
        """None if she may not see them."""
        parts = {name: getattr(job, name) for name in (*likeness.FIELDS, "id", "name", "end_time")}
        told = self.ask("like_runs", backend=backend, **parts)
        return None if told["is_withheld"] else [run for _, run in unpacked(Run, told)]


def is_zone(text: str) -> bool:
    """A value for TZ, which leads to no file but the system's own zones."""
    return bool(re.fullmatch(r"[A-Za-z<][A-Za-z0-9_<>+:,./-]{0,99}", text)) and ".." not in text


def _own_zone() -> str | None:
    zone = os.environ.get("TZ", "/etc/localtime").removeprefix(":") or "UTC"
    if os.path.isabs(zone):
        zone = os.path.realpath(zone).partition("/zoneinfo/")[2]
    return zone if is_zone(zone) else None


def service_for(site: Site) -> Service | None:
    """None if the command is to read the file, or to say why it cannot."""
    if not site.options.live or site.options.history_path:
        return None
    try:
        os.stat(site.history_path)
    except PermissionError:
        return Service(site)
    except OSError:
        return Service(site) if site.config[settings.HISTORY_HOST] else None
    return None if os.access(site.history_path, os.R_OK) else Service(site)


def is_offered(site: Site) -> bool:
    host, path = site.config[settings.HISTORY_HOST], site.config[settings.HISTORY_SOCKET]
    return bool((host or os.path.exists(path)) and service_for(site))


def exchange(path: str, question: bytes) -> bytes:
    with socket.socket(socket.AF_UNIX) as connection:
        try:
            connection.settimeout(PATIENCE_SECONDS)
            connection.connect(path)
            with contextlib.suppress(ConnectionError):  # it may refuse before it has read
                connection.sendall(question)
                connection.shutdown(socket.SHUT_WR)
            return read_all(connection, MOST_ANSWER_BYTES, PATIENCE_SECONDS)
        except (FileNotFoundError, ConnectionRefusedError):
            remedy = f"run this as root, or ask the administrator to enable {UNIT}"
            raise NotEnabled(f"the history is not open to users; {remedy}") from None
        except BlockingIOError:  # the kernel's own queue is full
            raise HistoryError(str(Busy())) from None
        except socket.timeout:
            raise HistoryError(f"the history gave no answer in {PATIENCE_SECONDS} s") from None
        except OSError as error:
            raise HistoryError(f"cannot ask the history at {path}: {explain(error)}") from None


def read_all(connection: socket.socket, most_bytes: int, seconds: float) -> bytes:
    """It stops a little past `most_bytes`. Raises socket.timeout, however the bytes trickle."""
    text, deadline = bytearray(), time.monotonic() + seconds
    with contextlib.suppress(ConnectionResetError):  # follows the reply to an unread question
        while len(text) <= most_bytes:
            if (left := deadline - time.monotonic()) <= 0:
                raise socket.timeout
            connection.settimeout(left)
            if not (piece := connection.recv(1 << 16)):
                break
            text += piece
    return bytes(text)


def _by_ssh(host: str, question: bytes) -> bytes:
    """sshd there starts the relay under her account, and that kernel tells the service."""
    try:
        done = subprocess.run(
            [*SSH, "--", host, *RELAY],
            input=question,
            capture_output=True,
            timeout=PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise HistoryError(
            f"the history on {host} gave no answer in {PATIENCE_SECONDS} s"
        ) from None
    except OSError as error:
        raise HistoryError(f"cannot run ssh, for the history on {host}: {explain(error)}") from None
    reply = done.stdout.rstrip().rpartition(b"\n")[2]  # her shell may have greeted her first
    if reply.startswith(b"{"):
        return reply
    said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].strip()[:300]
    if "--relay" in said:
        raise HistoryError(f"{host} has another version of jobmond, which is too old to be asked")
    raise HistoryError(f"cannot ask the history on {host} through ssh: {said or 'no answer'}")


def refusal(error: JobmondError) -> bytes:
    """In place of an answer."""
    is_refusal, is_busy = isinstance(error, UsageError), isinstance(error, Busy)
    told = {"error": str(error), "is_refusal": is_refusal, "is_busy": is_busy}
    return json.dumps({**told, "is_off": True} if isinstance(error, NotEnabled) else told).encode()


def _understood(reply: bytes) -> dict[str, Any]:
    try:
        answer = json.loads(reply)
    except ValueError:
        answer = None
    if not isinstance(answer, dict):
        raise HistoryError(f"the history's service gave no whole answer; {SEE_THE_LOG}")
    if "error" in answer:
        kind = NotEnabled if answer.get("is_off") else HistoryError
        raise (UsageError if answer.get("is_refusal") else kind)(answer["error"])
    return answer


def packed(kind: type[Record], found: Iterable[tuple[str, Record]]) -> dict[str, Any]:
    """Stored runs, or the jobs that are made of them, each with its backend.

    They go in compressed blocks, so that neither end holds a long list as a whole.
    """
    records, blocks = iter(found), []
    while block := list(itertools.islice(records, BLOCK)):
        blocks.append(base64.b64encode(zlib.compress(json.dumps(block).encode(), 1)).decode())
    return {"fields": kind._fields, "blocks": blocks}


def unpacked(kind: type[Record], answer: Mapping[str, Any]) -> Iterator[tuple[str, Record]]:
    """By the fields' names, since the other version may have more of them, or fewer."""
    known = [(place, name) for place, name in enumerate(answer["fields"]) if name in kind._fields]
    for block in answer["blocks"]:
        for backend, values in json.loads(zlib.decompress(base64.b64decode(block))):
            yield backend, kind(**_as_ours({name: values[place] for place, name in known}))


def _as_ours(fields: dict[str, Any]) -> dict[str, Any]:
    """A later version may also have further states and outcomes, and say more of a verdict."""
    if fields["state"] not in STATES_IN_ORDER:
        fields["state"] = "unknown"
    if fields["outcome"] not in _OUTCOMES:
        fields["outcome"] = None
    if fields["verdicts"]:
        fields["verdicts"] = [Verdict(name, text) for name, text, *_ in fields["verdicts"]]
    return {name: tuple(value) if type(value) is list else value for name, value in fields.items()}

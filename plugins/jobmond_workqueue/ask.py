"""Asks a catalog, or managers directly."""

from __future__ import annotations

import http.client
import io
import time
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from jobmond.backend import Answer
from jobmond.errors import ReadError, ReadTimeout, excerpt
from jobmond.toolkit.network import Address, ask
from jobmond.toolkit.threads import run_parallel

# As long as cctools' own clients wait. A manager answers only while its application waits for
# tasks, so silence is ordinary, and must not hold up the poll.
PATIENCE_SECONDS = 5


def catalog(replicas: Sequence[Address], seconds: float, max_bytes: int) -> Answer:
    """Replicas hold the same records, so one is read; a sum would count managers twice."""
    errors: list[ReadError] = []
    for replica in replicas:
        patience = seconds if replica == replicas[-1] else min(seconds, PATIENCE_SECONDS)
        try:
            return Answer("json", _query(replica, patience, max_bytes), f"the catalog {replica}")
        except ReadError as error:
            errors.append(error)
    raise _all_failed(errors)


def _query(server: Address, seconds: float, max_bytes: int) -> bytes:
    # http.client only parses the reply. Its own timeout starts anew at every byte, so a server
    # that trickles could hold a poll for ever; `ask` limits the whole exchange.
    request = f"GET /query.json HTTP/1.0\r\nHost: {server}\r\n\r\n"
    reply = ask(server, request.encode(), seconds, max_bytes)
    received: Any = SimpleNamespace(makefile=lambda _: io.BytesIO(reply))
    try:
        response = http.client.HTTPResponse(received)
        response.begin()
        body = response.read()
    except (http.client.HTTPException, ValueError, OverflowError):
        raise _no_catalog(server, f"{_start_of(reply)}, which is no whole HTTP reply") from None
    if response.status != 200:
        raise _no_catalog(server, excerpt(f"{response.status} {response.reason}"))
    if not body.lstrip().startswith(b"["):
        raise _no_catalog(server, f"{_start_of(body)}, not a JSON list")
    return body


def _start_of(data: bytes) -> str:
    return excerpt(data[:200].decode(errors="replace"))


def _no_catalog(server: Address, answered: str) -> ReadError:
    return ReadError(f"{server} is no working catalog: it answered {answered}")


def managers(addresses: Sequence[Address], seconds: float, max_bytes: int) -> list[Answer]:
    """One answer for each. The poll fails only if none answers."""
    seconds = min(seconds, PATIENCE_SECONDS)
    deadline = time.monotonic() + seconds

    def status(address: Address) -> bytes | ReadError:
        try:
            # Try Work Queue's request, then TaskVine's: a manager hangs up on the wrong one.
            for word in (b"queue_status\n", b"manager_status\n"):
                if reply := ask(address, word, max(deadline - time.monotonic(), 0.01), max_bytes):
                    return reply
        except ReadTimeout:
            return silent(address)
        except ReadError as error:
            return error
        return ReadError(f"{address} hung up; a manager with a password or SSL cannot be asked")

    def silent(address: Address) -> ReadError:
        return ReadTimeout(f"{address} did not answer within {seconds:g} s")

    in_time = run_parallel(status, addresses, seconds + 0.5)  # a name lookup has no timeout
    replies = [in_time.get(index) or silent(address) for index, address in enumerate(addresses)]
    errors = [reply for reply in replies if isinstance(reply, ReadError)]
    if len(errors) == len(replies):
        raise _all_failed(errors)
    return [
        Answer("status", reply, str(address))
        if isinstance(reply, bytes)
        else Answer("failure", str(reply).encode(), str(address))
        for address, reply in zip(addresses, replies)
    ]


def _all_failed(errors: Sequence[ReadError]) -> ReadError:
    timed_out = all(isinstance(error, ReadTimeout) for error in errors)
    message = "; ".join(map(str, errors[:3]))
    return ReadTimeout(message) if timed_out else ReadError(message)

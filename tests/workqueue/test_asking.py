import itertools
import json
import time

import pytest

from tests.standins import server
from tests.support import FIXTURES, dry_run, free_port, jobmond

SAVED = FIXTURES / "workqueue/ndcctools-7.16.4"
OK = b"HTTP/1.1 200 OK\nServer: catalog_server\n\n"


def good_catalog(_):
    record = {"type": "wq_master", "port": 1, "lastheardfrom": int(time.time()), "tasks_running": 3}
    return OK + json.dumps([record]).encode()


def test_it_never_falls_back_to_the_public_catalog(conf):
    done = jobmond("-n", "-c", conf(BATCH_API="workqueue"))
    assert done.returncode == 2
    assert "no Work Queue catalog is set" in done.stderr


def test_replicas_are_not_added_up(conf):
    with server(good_catalog) as first, server(good_catalog) as second:
        hosts = f"127.0.0.1:{free_port()},{first},{second}"
        result = dry_run("-c", conf(BATCH_API="workqueue"), CATALOG_HOST=hosts)
    assert result["value"]["jobmond_workqueue_tasks_running"] == 3


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (OK + b"<html>Welcome</html>", "not a JSON list"),
        (OK + b'[{"error": "no"}]', "not in the expected form"),
        (OK + b'[\n{"type":"wq_master"},\n{"ty', "cut off"),
        (b"HTTP/1.1 302 Found\r\nLocation: /x\r\n\r\n", "302"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n[]", "no whole HTTP reply"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: " + b"9" * 30 + b"\r\n\r\n[]", "no whole HTTP"),
        ((time.sleep(0.5) or b"H" for _ in range(99)), "did not answer within 2 s"),
        (b"", "no working catalog"),
        (None, "did not answer within 2 s"),
        (itertools.repeat(b"x" * 65536), "more than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_catalog_is_a_failed_poll(conf, reply, cause):
    with server(lambda _: reply) as address:
        path = conf(
            BATCH_API="workqueue", WORKQUEUE_CATALOG=address, BATCH_TIMEOUT=2, MAX_REPLY_MB=1
        )
        result = dry_run("-c", path, status=1)
    assert result["value"] == {"jobmond_workqueue_up": 0}
    assert cause in result["stderr"]


def test_a_catalog_behind_a_proxy_that_sends_chunks(conf):
    body = good_catalog(b"").removeprefix(OK)
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    with server(lambda _: head + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)) as address:
        result = dry_run("-c", conf(BATCH_API="workqueue", WORKQUEUE_CATALOG=address))
    assert result["value"]["jobmond_workqueue_tasks_running"] == 3


def test_a_silent_manager_does_not_hide_the_others(conf):
    def answers(word, name):
        return lambda asked: (SAVED / name).read_bytes() if asked == word else b""

    with (
        server(answers(b"queue_status\n", "wq-queue.json")) as queue,
        server(answers(b"manager_status\n", "vine-queue.json")) as vine,
        server(lambda _: None) as silent,
    ):
        path = conf(
            BATCH_API="workqueue", WORKQUEUE_MANAGERS=f"{silent},{queue},{vine}", BATCH_TIMEOUT=2
        )
        result = dry_run("-c", path)
    assert [job["name"] for job in result["jobs"]] == ["labproject", "vineproject"]
    assert result["value"]["jobmond_workqueue_tasks_running"] == 4
    assert result["value"]["jobmond_workqueue_records_skipped"] == 1
    assert f"{silent} did not answer" in result["stderr"]

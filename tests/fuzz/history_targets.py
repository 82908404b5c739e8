"""What must hold for any question to a history, and for any damage to one."""

import atexit
import functools
import os
import pwd
import shutil
import struct
import tempfile
from pathlib import Path

from jobmond.analysis.alert_events import CANNOT_POLL, Event
from jobmond.history import alerts, file, outages, retention, store
from jobmond.model import Run, Verdict
from tests import serving
from tests.support import jobmond

JANUARY = 1_767_225_600  # 2026
_PERIOD = b'"since": 1764547200, "until": 1767312000'
SOCKET_QUESTIONS = [
    *(
        b'{"protocol": 1, %s}' % parts
        for parts in (
            b'"ask": "jobs", %s, "ids": ["7"], "hosts": ["n1"]' % _PERIOD,
            b'"ask": "jobs", "since": 1, "accounts": ["a"], "states": ["failed"], "queues": ["q"],'
            b' "users": [], "verdicts": ["idle"], "only_wasteful": true',
            b'"ask": "runs", "id": "7_[1-2]", "backends": ["slurm"]',
            b'"ask": "like_runs", "backend": "slurm", "id": "7_1", "owner": "root", "cores": 2,'
            b' "end_time": 1767312000',
            b'"ask": "outages", %s, "hosts": ["n1"], "width": 80, "zone": "EST5"' % _PERIOD,
            b'"ask": "alerts", %s, "rules": ["stale"], "format": "json"' % _PERIOD,
            b'"ask": "report", %s, "by": "size,day", "width": 80, "format": "text",'
            b' "queues": ["q"], "verdicts": ["idle"], "only_wasteful": true' % _PERIOD,
            b'"ask": "report", %s, "by": "queue", "one_page": true, "zone": "<-11>11"' % _PERIOD,
        )
    ),
    b'{"ask": "search", "q": "7_1", "page": "1", "fold": "1", "since": "1970-01-01", "node": "n1"}',
    b'{"ask": "job", "job": "slurm:7", "run": "1767234600"}',
    b'{"ask": "waiting", "job": "slurm:7", "state": "queued", "reason_class": "limit",'
    b' "short_of": "GPUs:a,memory", "limit_name": "cores", "limit_value": "2", "limit_used": "1"}',
    b'{"ask": "outages", "node": "n1", "month": "2026-01"}',
    b'{"ask": "alerts", "since": "2026-01-01", "backend": "slurm"}',
    b'{"ask": "csv", "by": "month,user", "year": "2025", "queue": "q"}',
]
_PATCH = struct.Struct("<HB")  # which of the bytes that are in use, and what it becomes


def socket_question(data):
    """Any account may send the history's service anything, and gets nothing of another's."""
    uid = os.getuid()  # which is the page's account there, and owns no run
    reply = serving.spelt_out(serving.answer_here(_private_site() / "conf", uid, data))
    assert "secret" not in reply or b"secret" in data or b"\\" in data or b"\0" in data


def damaged_history(data):
    """An import takes what it can of a spoilt history, and leaves one that can be asked."""
    whole = bytearray((_private_site() / "history").read_bytes())
    places = _places_in_use()
    for place, value in _PATCH.iter_unpack(data[: len(data) // 3 * 3]):
        whole[places[place % len(places)]] = value
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "other").write_bytes(whole)
        ours = "--history", f"{folder}/history", "-c", os.devnull
        jobmond("import", f"{folder}/other", *ours)
        for command in ("jobs", "report", "nodes", "alerts") if os.path.exists(ours[1]) else ():
            done = jobmond(command, "--since=2025-12-01", "--until=2026-01-02", *ours)
            assert done.returncode == 0, done.stderr


@functools.cache
def _places_in_use():
    """Without the schema's text, which would get most of the damage."""
    whole = (_private_site() / "history").read_bytes()
    pages = [(first, whole[first : first + 4096]) for first in range(0, len(whole), 4096)]
    return (
        [*range(100)]
        + [
            first + place
            for first, page in pages
            if page[0] == 0x0D and b"CREATE " not in page  # a leaf of a table
            for place, byte in enumerate(page)
            if any(page[place : place + 20])
        ]
    )


@functools.cache
def _private_site():
    """An array, the victim of an outage, a run that goes on, and one that is only a total."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    hidden = dict.fromkeys(("owner", "account", "name", "work_dir", "error_file"), "secret")
    start, end = JANUARY + 1000, JANUARY + 9000
    run = Run("7_1", "failed", "timeout", start_time=start, end_time=end, cores=2, **hidden)
    run = run._replace(queue="q", hosts="n[1-2]", cpu_seconds=9, measured_seconds=8000)
    runs = [
        run._replace(verdicts=(Verdict("idle", "idle job"),), profile="1 512 cc!3 1024 cc!c 0 "),
        run._replace(id="7_2", outcome="node_failure", submit_time=start - 60),
        run._replace(id="8", state="running", outcome=None, is_watched=True),
        run._replace(id="6", start_time=start - 9 * 86400, end_time=end - 9 * 86400),
    ]
    with file.writing(str(folder / "history")) as history:
        store.add_runs(history, "slurm", runs)
        retention._remove_oldest(history, 9, JANUARY)
        outage = outages.Outage("slurm", "n1", "down", "ECC", end, end, until=end + 600)
        outages.add(history, [outage], None)
        text = f"slurm {CANNOT_POLL}: secret"
        alerts.add(history, [Event(end, "slurm", "opened", "stale", "critical", "slurm", text)])
    (folder / "conf").write_text(
        f"HISTORY_FILE: {folder}/history\nHIDE_OWNERS: 1\nHIDE_JOB_NAMES: 1\n"
        f"HISTORY_WEB_USERS: {pwd.getpwuid(os.getuid()).pw_name}"
    )
    return folder

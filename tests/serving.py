"""The history's service on a socket of its own, and accounts that ask it."""

import base64
import contextlib
import json
import os
import pwd
import re
import socket
import subprocess
import tempfile
import time
import zlib
from pathlib import Path
from unittest import mock

from jobmond.cli import socket_answers, web_query
from jobmond.config.options import Options
from jobmond.errors import JobmondError
from jobmond.history import file, store
from jobmond.queries import remote
from tests.support import JOBMOND, environment, jobmond, need_root

ANN, BOB = "daemon", "bin"  # accounts that every system has
AS_SYSTEMD_DOES = ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "sh"]


class Served:
    def __init__(self, folder):
        self.folder, self.socket, self.conf = folder, str(folder / "socket"), folder / "conf"
        self.history, self.log = folder / "history", folder / "log"
        # As on a login node, so that root too asks the socket. It is there, so ssh is not run.
        self.users_conf = folder / "users.conf"
        self.users_conf.write_text(
            f"HISTORY_FILE: {folder}/none\nHISTORY_HOST: localhost\nHISTORY_SOCKET: {self.socket}\n"
            f"GMOND_CONF: {folder}/none\nBATCH_API: slurm\nBATCH_PATH: {folder}\n"
        )
        self.configure()

    def configure(self, **settings):
        lines = {"HISTORY_FILE": self.history, **settings}
        self.conf.write_text("".join(f"{key}: {value}\n" for key, value in lines.items()))

    def store(self, runs, path=None):
        with file.writing(str(path or self.history)) as history, file.transaction(history):
            store.add_runs(history, "slurm", runs)

    def ask(self, account, question):
        with acting_as(account):
            return json.loads(remote.exchange(self.socket, json.dumps(question).encode()))

    def run(self, account, *words, **env):
        """A command of that account's. The scheduler lists no job."""
        with acting_as(account):
            return jobmond(*words, "-c", self.users_conf, **env)

    def connect(self, account):
        connection = socket.socket(socket.AF_UNIX)
        with acting_as(account):
            connection.connect(self.socket)
        return connection


@contextlib.contextmanager
def served(command=(*JOBMOND, "web-query", "--serve", "-c")):
    need_root()
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        site = Served(Path(folder))
        for name in ("squeue", "sinfo", "scontrol", "sacct"):
            (site.folder / name).write_text("#!/bin/sh\n")
            (site.folder / name).chmod(0o755)
        listener.bind(site.socket)
        listener.listen(100)
        os.chmod(folder, 0o711)
        os.chmod(site.socket, 0o666)
        argv = [*AS_SYSTEMD_DOES, *command, site.conf]
        with (
            site.log.open("w") as log,
            subprocess.Popen(argv, stdin=listener, stderr=log, env=environment()) as process,
        ):
            site.process = process
            try:
                yield site
            finally:
                process.terminate()


def answer_here(conf, uid, question):
    """What the service would say, from this process."""
    options = Options(config_path=str(conf))
    try:
        with mock.patch.dict(os.environ):
            return socket_answers.answer(options, web_query.answer, uid, question)
    except JobmondError as error:
        return json.loads(remote.refusal(error))
    finally:
        time.tzset()


@contextlib.contextmanager
def acting_as(account):
    """It connects under that account, which is what the kernel tells the service."""
    uid = account if isinstance(account, int) else pwd.getpwnam(account).pw_uid
    connect = socket.socket.connect

    def as_the_account(connection, address):
        os.seteuid(uid)
        try:
            connect(connection, address)
        finally:
            os.seteuid(0)

    with mock.patch("socket.socket.connect", as_the_account), mock.patch("os.getuid", lambda: uid):
        yield


def timeless(text):
    """Without the minute in which a page was made."""
    return re.sub(r"(?i)(made by[^<]*?)\d{4}-\d\d-\d\d( \d\d:\d\d)?", r"\1", text)


def spelt_out(answer):
    """All that it holds, as text."""
    blocks = [zlib.decompress(base64.b64decode(block)) for block in answer.get("blocks", ())]
    return json.dumps({**answer, "blocks": [block.decode() for block in blocks]})

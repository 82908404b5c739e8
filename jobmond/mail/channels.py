"""The ways in which a message about alerts leaves: through sendmail, or a site's command."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
from collections.abc import Sequence
from typing import IO

from jobmond.config import alert_settings, notify_settings, settings
from jobmond.errors import ReadError, UsageError, explain
from jobmond.ganglia import gmond_conf
from jobmond.mail.alert_message import Message
from jobmond.mail.sending import sendmail
from jobmond.site import Site
from jobmond.toolkit import threads
from jobmond.toolkit.runner import STDERR_BYTES_KEPT, CommandError

MAIL, COMMAND = alert_settings.MAIL.key, alert_settings.COMMAND.key


def chosen(site: Site) -> list[str]:
    """The keys of those that the site has set."""
    both = alert_settings.MAIL, alert_settings.COMMAND
    return [setting.key for setting in both if site.config[setting]]


def cluster_name(site: Site) -> str:
    name = site.config[settings.GANGLIA_CLUSTER]
    with contextlib.suppress(UsageError):
        conf = site.config[settings.GMOND_CONF]
        name = name or gmond_conf.load(conf).merged("cluster").get("name", "")
    return socket.gethostname() if name in ("", "unspecified") else name


class Channel:
    """Not through the schedulers' runner: a sendmail may leave a child to deliver the mail, and a
    command may need the site's variables, such as a proxy."""

    def __init__(self, key: str) -> None:
        self.key = key
        self._child: subprocess.Popen[bytes] | None = None
        self._is_closed = False

    def command(self, site: Site) -> list[str]:
        """Raises ReadError if its program is missing."""
        if self.key == MAIL:
            return [sendmail(site), "-i", "--", *site.config[alert_settings.MAIL]]
        name, *arguments = site.config[alert_settings.COMMAND]
        if program := site.backends.runner().find(name):
            return [program, *arguments]
        raise ReadError(f"there is no program {name}; give its whole path, and make it executable")

    def send(self, site: Site, message: Message) -> None:
        """Raises ReadError unless the program has taken it."""
        config = site.config
        if self.key == MAIL:
            data = message.as_mail(config[alert_settings.MAIL], config[notify_settings.SENDER])
        else:
            data = message.as_json()
        self._run(self.command(site), data, config[settings.TIMEOUT])

    def close(self) -> None:
        """Ends a program that is running, and starts no more."""
        self._is_closed = True
        self._kill()

    def _run(self, command: Sequence[str], data: bytes, seconds: int) -> None:
        if self._is_closed:
            raise ReadError("jobmond is stopping")
        if self._child and self._child.poll() is None:
            raise ReadError(f"the last {command[0]} still hangs, and cannot be ended")
        try:
            self._child = child = subprocess.Popen(
                command,
                env={name: text for name, text in os.environ.items() if name != "NOTIFY_SOCKET"},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise ReadError(f"cannot run {command[0]}: {explain(error)}") from None
        said = bytearray()
        threads.start(_feed, child.stdin, data)
        listening = threads.start(_listen, child.stderr, said)
        try:
            status = child.wait(seconds)
        except subprocess.TimeoutExpired:
            self._kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(1)
            last = said.decode(errors="replace").strip().rpartition("\n")[2][:300]
            raise ReadError(f"{command[0]} hung for {seconds} s{last and ': '}{last}") from None
        if status:
            listening.join(1)
            raise CommandError(command[0], status, said.decode(errors="replace"))

    def _kill(self) -> None:
        if (child := self._child) and child.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)


def _feed(pipe: IO[bytes], data: bytes) -> None:
    with contextlib.suppress(OSError), pipe:  # its exit status tells whether it minds
        pipe.write(data)


def _listen(pipe: IO[bytes], said: bytearray) -> None:
    with pipe:
        while piece := os.read(pipe.fileno(), 1 << 16):
            said[:] = (said + piece)[-STDERR_BYTES_KEPT:]

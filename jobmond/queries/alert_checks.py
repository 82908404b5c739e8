"""Would an alert reach anybody?"""

from __future__ import annotations

from collections.abc import Iterator

from jobmond.backend import Finding
from jobmond.errors import ReadError
from jobmond.mail import channels
from jobmond.mail.alert_message import Message
from jobmond.site import Site


def findings(site: Site, sends_a_test: bool) -> Iterator[Finding]:
    keys = channels.chosen(site)
    if sends_a_test and not keys:
        remedy = f"set {channels.MAIL} or {channels.COMMAND}"
        yield Finding("critical", "alerts", f"there is nowhere to send a test; {remedy}")
    for key in keys:
        channel = channels.Channel(key)
        try:
            program = channel.command(site)[0]
            if sends_a_test:
                channel.send(site, Message(channels.cluster_name(site), ()))
        except ReadError as error:
            yield Finding("critical", "alerts", f"{key}: {error}")
        else:
            result = "has taken a test" if sends_a_test else "is there; --send-test tries it"
            yield Finding("ok", "alerts", f"{key}: {program} {result}")
        finally:
            channel.close()

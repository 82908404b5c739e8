"""The reservations of PBS Pro and OpenPBS, from `pbs_rstat -f`."""

from __future__ import annotations

import re
from collections.abc import Sequence

from jobmond.backend import Answer, Collector
from jobmond.errors import NotOffered
from jobmond.model import Reservation, Snapshot
from jobmond.toolkit import hostlist
from jobmond.toolkit.numbers import parse_int
from jobmond_torque import client
from jobmond_torque.values import instant

KIND = "reservations"
_START = re.compile(r"^ *Resv ID: *([A-Z]\d+)\S*", re.M)


class Reservations(Collector):
    name = subject = KIND

    def fetch(self) -> Sequence[Answer]:
        if not self.runner.find("pbs_rstat"):
            raise NotOffered("there is no pbs_rstat")
        env = client.environment()
        if server := client.server(self.config):  # it has no flag for that
            env.update(PBS_DEFAULT=server, PBS_SERVER=server)
        return [Answer(KIND, self.runner.run(["pbs_rstat", "-f"], env), "pbs_rstat's output")]

    def read(self, answers: Sequence[Answer], now: float | None) -> Snapshot:
        snapshot = Snapshot()
        for answer in answers:
            add(snapshot, answer, in_utc=True)
        return snapshot


def recognise(text: str) -> Sequence[str]:
    return [KIND] if _START.search(text, 0, 20_000) else []


def add(snapshot: Snapshot, answer: Answer, in_utc: bool) -> None:
    _, *parts = _START.split(answer.text().replace("\n\t", ""))
    for number, body in zip(parts[::2], parts[1::2]):
        get = dict(re.findall(r"(?m)^ *([\w.]+) = (.*?)\s*$", body)).get
        if get("reserve_state") == "RESV_UNCONFIRMED":  # it holds nothing yet
            continue
        hosts = list(dict.fromkeys(re.findall(r"[(+]([\w.-]+)[^:+()]*:", get("resv_nodes", ""))))
        title = get("Reserve_Name", "NULL")
        name = number if title == "NULL" else f"{number} {title}"
        start, end = instant(get("reserve_start"), in_utc), instant(get("reserve_end"), in_utc)
        nodes, cores = len(hosts) or None, parse_int(get("Resource_List.ncpus"))
        host_list = hostlist.fold(hosts) or None
        snapshot.facts.append(Reservation(name, start, end, nodes, cores, host_list))

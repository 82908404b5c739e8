"""Reads what a gmond holds, from its XML."""

from __future__ import annotations

from typing import NamedTuple
from xml.parsers import expat

from jobmond.config import settings
from jobmond.config.setting import Config
from jobmond.errors import ReadError
from jobmond.toolkit.network import Address, ask
from jobmond.toolkit.numbers import parse_int


class Held(NamedTuple):
    value: str
    age_seconds: int


Hosts = dict[str, dict[str, Held]]  # by host name, then by metric name


def read_gmond(
    server: Address | None, config: Config, prefixes: tuple[str, ...], seconds: float | None = None
) -> Hosts:
    """Every host, with those of its metrics that have one of the prefixes and have not expired."""
    if server is None:
        raise ReadError("there is no gmond to read; set GMOND_XML")
    # All of it is taken before parsing, because gmond drops packets for as long as it writes.
    xml = ask(server, b"", seconds or config[settings.TIMEOUT], config[settings.MAX_REPLY_MB] << 20)
    if not xml:
        raise ReadError(f"{server} sent nothing; does its tcp_accept_channel allow this host?")
    try:
        return parse(xml, prefixes)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise ReadError(f"{server} did not answer with gmond's XML: {error}") from None


def parse(xml: bytes, prefixes: tuple[str, ...]) -> Hosts:
    hosts: Hosts = {}
    metrics: dict[str, Held] = {}

    def element(tag: str, attributes: dict[str, str]) -> None:
        nonlocal metrics
        if tag == "METRIC" and attributes.get("NAME", "").startswith(prefixes):
            age, dmax = parse_int(attributes.get("TN")) or 0, parse_int(attributes.get("DMAX"))
            if not dmax or age <= dmax:  # gmond deletes expired metrics only now and then
                metrics[attributes["NAME"]] = Held(attributes.get("VAL", ""), age)
        elif tag == "HOST":
            metrics = hosts.setdefault(attributes.get("NAME", ""), {})

    parser = expat.ParserCreate()
    parser.StartElementHandler = element
    parser.Parse(xml, True)
    return hosts

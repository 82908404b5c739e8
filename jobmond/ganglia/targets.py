"""Where packets go: `--target`, else gmond.conf's send channels, else GMETRIC_TARGET."""

from __future__ import annotations

import contextlib
import os
import socket
from collections.abc import Sequence
from typing import NamedTuple

from jobmond.config import settings
from jobmond.config.setting import SWITCH, Config
from jobmond.errors import UsageError, excerpt
from jobmond.ganglia import gmond_conf
from jobmond.toolkit.network import Address

WAKING_SECONDS = 60  # gmond cleans up only when it wakes, which a mute one does this seldom


class Target(NamedTuple):
    address: Address
    multicast: bool = False
    ttl: int = 1
    interface: str | None = None
    source: str | None = None  # the local address to send from, which gmond takes as our name


class Route(NamedTuple):
    targets: Sequence[Target] = ()
    origin: str = ""
    spoof: str | None = None
    xml: Address | None = None  # where what was sent can be read back
    conf_error: str | None = None  # what in gmond.conf could not be read, despite which we send

    @property
    def multicast(self) -> bool:
        return any(target.multicast for target in self.targets)


def find_route(config: Config, explicit: Sequence[Address]) -> Route:
    route = _direct(explicit, "--target")
    path = config[settings.GMOND_CONF]
    if os.path.exists(path):
        route = _as_gmond_would_send(route, path) if explicit else _from_gmond_conf(path)
    if not route.targets:
        fallback = _direct(config[settings.GMETRIC_TARGET], settings.GMETRIC_TARGET.key)
        route = fallback._replace(spoof=route.spoof)
    return route._replace(xml=config[settings.GMOND_XML] or route.xml)


def dmax(config: Config) -> int:
    """The seconds after which our metrics expire."""
    return 2 * config[settings.POLL_INTERVAL]


def no_target(config: Config) -> str:
    if not config[settings.GANGLIA]:
        return "nowhere to send: GANGLIA is 0"
    path = config[settings.GMOND_CONF]
    cause = "has no udp_send_channel" if os.path.exists(path) else "does not exist"
    return f"nowhere to send: {path} {cause}; set GMOND_CONF or GMETRIC_TARGET, or give --target"


def string_cap(config: Config, route: Route) -> int | None:
    cap = config[settings.MAX_STRING_METRICS]
    if cap is not None:
        return cap or None
    return settings.MULTICAST_STRINGS if route.multicast else settings.UNICAST_STRINGS


def cleanup_seconds(config: Config) -> int:
    """The longest that gmond keeps a metric that has expired."""
    threshold = config[settings.GMOND_CLEANUP_SECONDS]
    if threshold is None:
        threshold = settings.USUAL_CLEANUP_SECONDS
        with contextlib.suppress(UsageError, ValueError):  # reported where the file is needed
            in_globals = gmond_conf.load(config[settings.GMOND_CONF]).merged("globals")
            threshold = _number(in_globals, "cleanup_threshold", threshold, 2**31)
    return threshold + WAKING_SECONDS


def _direct(addresses: Sequence[Address], origin: str) -> Route:
    targets = [Target(address, address.multicast) for address in dict.fromkeys(addresses)]
    return Route(targets, origin, xml=_xml_address(targets, gmond_conf.Block()))


def _from_gmond_conf(path: str) -> Route:
    conf = gmond_conf.load(path)
    try:
        targets = list(dict.fromkeys(map(_target, conf.all("udp_send_channel"))))
        xml = _xml_address(targets, conf)
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None
    return Route(targets, path, _spoof(conf), xml)


def _as_gmond_would_send(route: Route, path: str) -> Route:
    """Under gmond's name for this host, and with the options of a channel that has the address.

    A bad file does not stop it, since `--target` is the way to do without that file.
    """
    try:
        conf = gmond_conf.load(path)
    except UsageError as error:
        return route._replace(conf_error=str(error))
    channels, conf_error = {}, None
    for block in conf.all("udp_send_channel"):
        try:
            channel = _target(block)
            channels[channel.address] = channel
        except ValueError as error:
            conf_error = f"{path}: {error}"
    targets = [channels.get(target.address, target) for target in route.targets]
    return route._replace(targets=targets, spoof=_spoof(conf), conf_error=conf_error)


def _spoof(conf: gmond_conf.Block) -> str | None:
    overrides = conf.merged("globals")
    name = overrides.get("override_hostname")
    return f"{overrides.get('override_ip', name)}:{name}" if name else None


def _target(channel: dict[str, str]) -> Target:
    host = channel.get("mcast_join") or channel.get("host")
    if not host:
        raise ValueError("a udp_send_channel has neither host nor mcast_join")
    address = Address(host, _number(channel, "port", None, 65535))
    own_name = socket.gethostname() if _is_on(channel, "bind_hostname") else None
    return Target(
        address,
        multicast="mcast_join" in channel or address.multicast,
        ttl=_number(channel, "ttl", 1, 255),
        interface=channel.get("mcast_if"),
        source=channel.get("bind") or own_name,
    )


def _xml_address(targets: Sequence[Target], conf: gmond_conf.Block) -> Address | None:
    if not targets:
        return None
    host, port = targets[0].address
    accepting, receiving = conf.all("tcp_accept_channel"), conf.all("udp_recv_channel")
    plain = [channel for channel in accepting if not _is_on(channel, "gzip_output")]
    hears = any(_number(channel, "port", 0, 65535) == port for channel in receiving)
    # Another host's gmond is not described here; by custom its two ports are the same number.
    server = plain[0] if plain and hears else {}
    if targets[0].multicast:
        host = server.get("bind", "localhost")
    return Address(host, _number(server, "port", port, 65535))


def _number(block: dict[str, str], key: str, default: int | None, highest: int) -> int:
    if key not in block and default is not None:
        return default
    text = block.get(key, "")
    try:
        # As in C, which gmond follows, a leading 0 means octal and 0x hexadecimal.
        number = int(text, 8 if text.isdecimal() and text[0] == "0" else 0)
    except ValueError:
        number = -1
    if not 0 <= number <= highest:
        raise ValueError(f"a channel's {key} is {excerpt(text)}, but must be from 0 to {highest}")
    return number


def _is_on(block: dict[str, str], key: str) -> bool:
    try:
        return SWITCH.convert(block.get(key, "no"))
    except ValueError:
        raise ValueError(f"{key} is {excerpt(block[key])}, but must be yes or no") from None

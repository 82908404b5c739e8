"""What `jobmond check` says of Ganglia: whether it is reached, and what the feed will cost it."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence

from jobmond.backend import Backend, Finding
from jobmond.config import settings, verdict_settings
from jobmond.config.setting import Config
from jobmond.errors import ReadError
from jobmond.ganglia import senders
from jobmond.ganglia.cap import HELD_PER_CAP
from jobmond.ganglia.gate import Label, Metric
from jobmond.ganglia.readback import Hosts, read_gmond
from jobmond.ganglia.sender import Sender
from jobmond.ganglia.targets import Route, no_target, string_cap
from jobmond.model import Node
from jobmond.polling.bundled import NODE
from jobmond.polling.policy import own_domain
from jobmond.toolkit.measures import RECORDS_OMITTED
from jobmond.toolkit.terminal import counted, size

PROBE = "jobmond_check"  # a string, so that gmetad makes no file of it
PROBE_SECONDS = 60
PROBE_TRIES = 4
RRD_BYTES = 3_150_000  # three files for each numeric name, under gmetad's default archives
GMOND_BYTES = 8_300  # for each live metric


def reach(
    config: Config, route: Route, backends: Sequence[Backend], nodes: Sequence[Node]
) -> Iterator[Finding]:
    if not route.targets:
        yield Finding("critical", "targets", no_target(config))
        return
    for target in route.targets:
        kind = f"multicast, ttl {target.ttl}" if target.multicast else "unicast"
        yield Finding("ok", "target", f"{target.address}, {kind} ({route.origin})")
    if route.conf_error:
        text = f"{route.conf_error}; so --target may send under another name than gmond does"
        yield Finding("warning", "target", text)
    heartbeats = [senders.heartbeat_of(backend.name) for backend in backends]
    probe = Metric(PROBE, os.urandom(8).hex(), Label("string", group="jobmond"))
    sender = Sender(route, PROBE_SECONDS, config[settings.SEND_RATE])
    for attempt in range(PROBE_TRIES):
        faults = sender.send([probe, probe])  # a refusal shows only at a later packet
        if not attempt:
            yield from (Finding("critical", "delivery", fault.text) for fault in faults)
        time.sleep(0.2)
        try:
            hosts = read_gmond(route.xml, config, (PROBE, *heartbeats, senders.heartbeat_of(NODE)))
        except ReadError as error:
            text = f"the test metric was not read back: {error}"
            yield Finding("warning", "delivery", f"{text}; set GMOND_XML to a gmond's TCP port")
            return
        for host, metrics in hosts.items():
            if PROBE in metrics and metrics[PROBE].value == probe.value:
                text = f"a test metric reached {route.xml}, as host {host}"
                yield Finding("ok", "delivery", text)
                yield from (_daemon(backend, hosts, host) for backend in backends)
                yield from _unread_nodes(config, backends, hosts)
                # gmond forgets a node that is off, and may never have known a cloud's.
                awake = [node.name for node in nodes if node.state != "powered_down"]
                yield from _names(awake, hosts)
                return
    advice = "check its udp_recv_channel, `deaf` and the firewall, or set GMOND_XML"
    yield Finding("critical", "delivery", f"a test metric did not reach {route.xml}; {advice}")


def _daemon(backend: Backend, hosts: Hosts, this_host: str) -> Finding:
    subject, sending = f"{backend.name} daemon", senders.hosts_that_send(backend.name, hosts)
    if backend.on_every_node:
        sending = [host for host in sending if host == this_host]
    if len(sending) > 1:
        return Finding("warning", subject, senders.too_many(sending))
    if sending:
        return Finding("ok", subject, f"gmond has a fresh poll from {sending[0]}")
    unit = "jobmond-node" if backend.on_every_node else "jobmond"
    advice = f"start it with: systemctl enable --now {unit}; if it runs, read its journal"
    return Finding("warning", subject, f"gmond has no fresh poll from a daemon; {advice}")


def _unread_nodes(config: Config, backends: Sequence[Backend], hosts: Hosts) -> Iterator[Finding]:
    nodes = len(senders.hosts_that_send(NODE, hosts))
    if nodes and any(backend.batch for backend in backends):
        reporting = f"the node backend reports from {counted(nodes, 'host')}"
        if config[verdict_settings.IS_ON]:
            yield Finding("ok", "verdicts", reporting)
        else:
            lost = "so the graphs, the history and the digests lack jobs' use"
            text = f"{reporting}, but the daemon does not read it, {lost}; set VERDICTS : 1"
            yield Finding("warning", "verdicts", text)


def _names(nodes: Sequence[str], hosts: Hosts) -> Iterator[Finding]:
    domain = own_domain()
    strangers = [node for node in nodes if node not in hosts and f"{node}.{domain}" not in hosts]
    by_short_name = {host.partition(".")[0].lower(): host for host in hosts}
    renamed = {
        node: by_short_name[short]
        for node in strangers
        if (short := node.partition(".")[0].lower()) in by_short_name
    }
    absent = [node for node in strangers if node not in renamed]
    if renamed:
        examples = ", ".join(f"{node} is {host}" for node, host in list(renamed.items())[:3])
        text = f"Ganglia knows {len(renamed)} of the nodes by another name ({examples})"
        yield Finding("warning", "node names", f"{text}; set BATCH_HOST_TRANSLATE")
    if absent:
        text = f"Ganglia has no host for {len(absent)} of the nodes ({', '.join(absent[:3])})"
        advice = "if they run gmond under other names, set BATCH_HOST_TRANSLATE"
        yield Finding("warning", "node names", f"{text}; {advice}")
    if nodes and not strangers:
        yield Finding("ok", "node names", f"Ganglia knows all {len(nodes)} by the same name")


def cost(config: Config, route: Route, metrics: Sequence[Metric]) -> Iterator[Finding]:
    graphs = sum(metric.label.type != "string" for metric in metrics)
    cap, multicast = string_cap(config, route), route.multicast
    where = "in every gmond of the multicast group that is not deaf" if multicast else "in gmond"
    yield Finding("ok", "cost", f"{graphs} graphs take {size(graphs * RRD_BYTES)} of RRD disk")
    memory = f"{len(metrics)} metrics take {size(len(metrics) * GMOND_BYTES)} {where}"
    most = (HELD_PER_CAP * (cap or 0) + graphs) * GMOND_BYTES
    at_the_cap = f"at the cap of {cap} strings, with those of jobs that have gone, {size(most)}"
    yield Finding("ok", "cost", f"{memory}; {at_the_cap if cap else 'no cap'}")
    counters = [metric for metric in metrics if metric.name.endswith(RECORDS_OMITTED.name)]
    omitted = sum(int(metric.value) for metric in counters)
    if omitted:
        first = "send by unicast, or make the nodes' gmonds deaf; then " if multicast else ""
        text = f"{omitted} job records are left out (totals are exact). To raise the cap: {first}"
        allow = f"allow gmond {size(omitted * GMOND_BYTES)} more memory"
        setting = f"set MAX_STRING_METRICS to {(cap or 0) + omitted} or more"
        yield Finding("warning", "cap", f"{text}{allow}, and {setting}")
    seconds = 2 * len(metrics) / config[settings.SEND_RATE]
    if seconds > config[settings.POLL_INTERVAL] / 2:
        text = f"sending takes {seconds:.0f} s, over half the interval; raise BATCH_POLL_INTERVAL"
        yield Finding("warning", "cost", text)

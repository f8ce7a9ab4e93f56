"""A row's brokers, with a proxy between each and the next."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from string import Template

from tools.freshmq import Freshmq
from tools.peers import JVM_OPTIONS, JVM_READY, ActiveMq
from tools.server import HOST, Launch, Server, free_port
from tools.wan import clocks
from tools.wan.proxy import Proxy
from tools.wan.rows import Row

#: Messages in flight on ActiveMQ's bridge: enough to fill the link, and little more.
ACTIVEMQ_PREFETCH = 128


@contextmanager
def network(row: Row, binary: Path) -> Iterator[tuple[list[Server], list[Proxy]]]:
    """Both lists start at the near end."""
    brokers: list[Server] = []
    proxies: list[Proxy] = []
    with ExitStack() as stack:
        for place in reversed(range(len(row.hops) + 1)):
            onward = proxies[0].port if proxies else None
            if row.broker == "activemq":
                link_port = free_port()
                broker = stack.enter_context(Server(_activemq(link_port, onward)))
            else:
                # Left to themselves, all would pin their shard to the first CPU.
                cpus = sorted(os.sched_getaffinity(0))
                launch = _freshmq(row, binary, place, onward)
                broker = stack.enter_context(Server(launch, [cpus[place % len(cpus)]]))
                link_port = broker.port
            if row.clocks:
                clocks.verify(broker, row.clocks[place])
            brokers.insert(0, broker)
            if place:
                proxy = Proxy((HOST, link_port), row.hops[place - 1])
                proxies.insert(0, stack.enter_context(proxy))
        yield brokers, proxies


def _freshmq(row: Row, binary: Path, place: int, onward: int | None) -> Launch:
    config = clocks.CONFIG if row.clocks else ""
    if onward:
        config += f"""
            [[link]]
            name = "wan"
            address = "{HOST}:{onward}"
            duplex = true
            expiry-threshold = "{row.threshold}"
        """
    launch = Freshmq(binary, ["--shards", "1"], config).launch(0)
    return clocks.shifted(launch, row.clocks[place]) if row.clocks else launch


def _activemq(link_port: int, onward: int | None) -> Launch:
    connector = f"""<networkConnectors>
      <networkConnector uri="static:(tcp://{HOST}:{onward}?tcpNoDelay=true)" duplex="true"
                        alwaysSyncSend="true" prefetchSize="{ACTIVEMQ_PREFETCH}"/>
    </networkConnectors>"""
    port = free_port()
    config = Template(Path(__file__).with_name("activemq.xml").read_text()).substitute(
        port=port, link_port=link_port, network=connector if onward else ""
    )
    # Its compiler threads must not hold up the load or the proxy.
    command = ["nice", *ActiveMq.PROGRAM.command(*JVM_OPTIONS), "file:activemq.xml"]
    return Launch(command, "amqp", port, JVM_READY, {"activemq.xml": config})

import os
import uuid
from contextlib import ExitStack
from pathlib import Path

import pytest

from tools import cargo
from tools.freshmq import Freshmq
from tools.interop.client import AGENTS, Client, start_agent
from tools.peers import PEERS
from tools.server import Server, free_port

PEER = os.environ.get("INTEROP_PEER")


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ.get("FRESHMQ") or cargo.build())


@pytest.fixture(scope="session")
def agents():
    with ExitStack() as stack:
        yield {library: stack.enter_context(start_agent(library)) for library in AGENTS}


@pytest.fixture(scope="session")
def peer():
    with Server(PEERS[PEER].launch(free_port())) as server:
        yield server


@pytest.fixture(params=[PEER] if PEER else ["uring", "epoll"])
def driver(request):
    return request.param


@pytest.fixture
def config(request):
    """The broker's config: a case gives one with `@pytest.mark.freshmq(TEXT)`."""
    marker = request.node.get_closest_marker("freshmq")
    if marker and PEER:
        pytest.skip("particular to freshmq")
    return marker.args[0] if marker and marker.args else ""


@pytest.fixture
def broker(request, driver, config):
    """A freshmq of the case's own, which must end it by stopping cleanly."""
    if PEER:
        yield request.getfixturevalue("peer")
        return
    freshmq = Freshmq(request.getfixturevalue("binary"), ["--io", driver, "--shards", "2"], config)
    with Server(freshmq.launch(0)) as server:
        assert f"io={driver}" in server.ready_line
        assert "shards=2" in server.ready_line
        yield server
        status = server.stop()
        print("".join(server.log))
        assert status == 0


@pytest.fixture(params=AGENTS)
def library(request):
    return request.param


@pytest.fixture
def connect(request, agents, broker):
    """Connects the case's library. Successive connections land on different shards."""
    with ExitStack() as stack:

        def connect(library=None, port=None, **options):
            agent = agents[library or request.getfixturevalue("library")]
            return stack.enter_context(Client(agent, port or broker.port, **options))

        yield connect


@pytest.fixture
def topic():
    return f"t{uuid.uuid4().hex}"


@pytest.fixture
def hold_back(connect):
    """Publishes to a consumer that reads nothing, and returns it once its backlog is complete.

    A confirmed send may still be on its way to the consumer's shard. It has arrived when a second
    consumer on the same connection has received it.
    """

    def hold_back(topic, messages, prefetch=0, **options):
        client = connect(**options)
        consumer = client.subscribe(topic, prefetch=prefetch)
        witness = client.subscribe(topic, prefetch=2 * len(messages))
        connect().send(topic, *messages)
        while witness.receive() != messages[-1]:
            pass
        return consumer

    return hold_back

import os
import uuid
import zlib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tools import cargo
from tools.freshmq import Freshmq
from tools.interop import artemis, native
from tools.interop.client import AGENTS, Client, start_agent
from tools.interop.relay import Relay
from tools.interop.settings import Names, Settings
from tools.peers import PEERS
from tools.server import Server, free_port

PEER = os.environ.get("INTEROP_PEER")

#: Each case gets one of these, so it meets both drivers and both shard counts in two runs.
PAIRINGS = [[("uring", 2), ("epoll", 1)], [("epoll", 2), ("uring", 1)]]


def pytest_generate_tests(metafunc):
    if "layout" in metafunc.fixturenames:
        pairing = PAIRINGS[zlib.crc32(metafunc.function.__name__.encode()) % len(PAIRINGS)]
        layouts = {f"{driver}-{shards}": (driver, shards) for driver, shards in pairing}
        layouts = {PEER: None} if PEER else layouts
        metafunc.parametrize("layout", layouts.values(), ids=layouts)


def settings_of(case):
    markers = reversed([*case.iter_markers("settings")])
    return Settings(**{key: value for marker in markers for key, value in marker.kwargs.items()})


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ.get("FRESHMQ") or cargo.build())


@pytest.fixture(scope="session")
def agents():
    with ExitStack() as stack:
        yield {library: stack.enter_context(start_agent(library)) for library in AGENTS}


@pytest.fixture(scope="session")
def peer(request):
    """One process for the whole run. Artemis starts with the settings of every case."""
    if PEER == "artemis":
        cases = [case for case in request.session.items if "at" in case.fixturenames]
        settings = {Names.of(case.nodeid): settings_of(case) for case in cases}
        launch = artemis.launch(free_port(), settings)
    else:
        launch = PEERS[PEER].launch(free_port())
    with Server(launch) as server:
        yield server


@pytest.fixture
def at(request):
    """The case's own destinations, which have its `@pytest.mark.settings(...)`."""
    return Names.of(request.node.nodeid)


@pytest.fixture
def config(request, layout):
    """freshmq's config: the text in `@pytest.mark.freshmq(TEXT)`, then the settings for `at`."""
    marker = request.node.get_closest_marker("freshmq")
    if marker and PEER:
        pytest.skip("particular to freshmq")
    text = marker.args[0] if marker and marker.args else ""
    if "at" not in request.fixturenames:
        return text
    settings = settings_of(request.node)
    if not PEER:
        return f"{text}\n{native.render(Names.of(request.node.nodeid), settings, layout[1])}"
    if PEER != "artemis":
        pytest.skip("only freshmq and Artemis are given settings")
    if lacking := artemis.lacks(settings):
        pytest.skip(f"Artemis has no setting for {', '.join(lacking)}")
    return text


@pytest.fixture
def broker(request, layout, config):
    """A freshmq of the case's own, which must end it by stopping cleanly."""
    if PEER:
        yield request.getfixturevalue("peer")
        return
    driver, shards = layout
    arguments = ["--io", driver, "--shards", str(shards)]
    with Server(Freshmq(request.getfixturevalue("binary"), arguments, config).launch(0)) as server:
        assert f"io={driver}" in server.ready_line
        assert f"shards={shards}" in server.ready_line
        yield server
        status = server.stop()
        print("".join(server.log))
        assert status == 0


@pytest.fixture
def differs():
    """Chooses what to expect where freshmq deliberately differs from Artemis.

    Both results are exact, so the case fails if either broker changes. docs/artemis.md lists them.
    """

    def differs(freshmq, *, artemis, because):
        assert freshmq != artemis
        print(f"Artemis differs: {because}")
        return artemis if PEER == "artemis" else freshmq

    return differs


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
def doomed(broker, connect):
    """Connects a client whose socket is cut, with no AMQP close, at the end of a `with` block."""

    @contextmanager
    def doomed(library=None, **options):
        with Relay(broker.port) as relay:
            client = connect(library, port=relay.port, **options)
            yield client
            client.round_trip()
            relay.cut()
            client.wait_for_close()

    return doomed


@pytest.fixture
def topic():
    return f"topic.{uuid.uuid4().hex}"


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


@pytest.fixture
def site(binary, layout, config):
    """Starts one of several brokers. Each must stop cleanly, unless the case has ended it."""
    driver, shards = layout
    started = []
    with ExitStack() as stack:

        def site(config="", port=0, data=None):
            arguments = ["--io", driver, "--shards", str(shards)]
            launch = Freshmq(binary, arguments, config, data).launch(port)
            started.append(stack.enter_context(Server(launch)))
            assert f"io={driver}" in started[-1].ready_line
            return started[-1]

        yield site
        statuses = [server.stop() for server in started if server.process.returncode is None]
        for server in started:
            print("".join(server.log))
        assert not any(statuses)


@pytest.fixture
def visit(agents, site):
    """Connects a library to one of them."""
    with ExitStack() as stack:
        yield lambda broker, library="jms", **options: stack.enter_context(
            Client(agents[library], broker.port, **options)
        )

import os
import uuid
import zlib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tools import cargo
from tools.freshmq import Freshmq
from tools.interop import activemq, artemis, native
from tools.interop.client import AMQP, OPENWIRE, Agents, Client
from tools.interop.operating import Operator, admin_url
from tools.interop.relay import Relay
from tools.interop.settings import Names, Settings
from tools.peers import PEERS
from tools.server import Server, free_port

PEER = os.environ.get("INTEROP_PEER")

#: Each case gets one of these, so it meets both drivers and both shard counts in two runs.
PAIRINGS = [[("uring", 2), ("epoll", 1)], [("epoll", 2), ("uring", 1)]]


def pairing_of(function):
    return PAIRINGS[zlib.crc32(function.__name__.encode()) % len(PAIRINGS)]


def pytest_generate_tests(metafunc):
    if "layout" in metafunc.fixturenames:
        pairing = pairing_of(metafunc.function)
        layouts = {f"{driver}-{shards}": (driver, shards) for driver, shards in pairing}
        layouts = {PEER: None} if PEER else layouts
        metafunc.parametrize("layout", layouts.values(), ids=layouts)


def library_of(case):
    """The library that one of the fixtures `library`, `jms` and `openwire` chose, or Qpid JMS."""
    params = case.callspec.params if hasattr(case, "callspec") else {}
    return next((params[name] for name in ("library", "jms", "openwire") if name in params), "jms")


def is_run(case):
    """ActiveMQ's two clients share a case's two layouts between them."""
    library = library_of(case)
    if library not in OPENWIRE:
        return True
    if case.get_closest_marker("amqp"):
        return False
    layout = case.callspec.params.get("layout")
    return not layout or layout == pairing_of(case.function)[OPENWIRE.index(library)]


def pytest_collection_modifyitems(items):
    items[:] = filter(is_run, items)
    for case in items:
        if PEER == "activemq" and (unlike := case.get_closest_marker("unlike_activemq")):
            case.add_marker(pytest.mark.xfail(reason=unlike.args[0], run=False))


def settings_of(case):
    markers = reversed([*case.iter_markers("settings")])
    return Settings(**{key: value for marker in markers for key, value in marker.kwargs.items()})


@pytest.fixture(scope="session")
def binary():
    return Path(os.environ.get("FRESHMQ") or cargo.build())


@pytest.fixture(scope="session")
def agents():
    with Agents() as agents:
        yield agents


@pytest.fixture(scope="session")
def peer(request):
    """One process for the whole run. A JVM starts with the settings of every case."""
    cases = [case for case in request.session.items if "at" in case.fixturenames]
    settings = {Names.of(case.nodeid): settings_of(case) for case in cases}
    if PEER == "artemis":
        launch = artemis.launch(free_port(), settings)
    elif PEER == "activemq":
        launch = activemq.launch(free_port(), activemq.policy_of(settings))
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
    is_openwire = library_of(request.node) in OPENWIRE
    text = marker.args[0] if marker and marker.args else ""
    if "at" not in request.fixturenames:
        return text
    settings = settings_of(request.node)
    if not PEER:
        return f"{text}\n{native.render(Names.of(request.node.nodeid), settings, layout[1])}"
    if PEER != "artemis" and not is_openwire:
        pytest.skip("only Artemis is given settings for AMQP")
    if lacking := (activemq if is_openwire else artemis).lacks(settings):
        pytest.skip(f"{PEER} is given no setting for {', '.join(lacking)}")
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

    Both results are exact, so a change in either broker fails the case. See docs/differences.md.
    """

    def differs(freshmq, *, artemis, because):
        assert freshmq != artemis
        print(f"Artemis differs: {because}")
        return artemis if PEER == "artemis" else freshmq

    return differs


@pytest.fixture
def by_protocol(request):
    """Chooses what to do or expect where OpenWire, or its client, is not like AMQP."""
    return lambda amqp, *, openwire: openwire if library_of(request.node) in OPENWIRE else amqp


@pytest.fixture(params=[*AMQP, *OPENWIRE])
def library(request):
    return request.param


@pytest.fixture(params=["jms", *OPENWIRE])
def jms(request):
    return request.param


@pytest.fixture(params=OPENWIRE)
def openwire(request):
    return request.param


@pytest.fixture
def connect(request, agents, broker):
    """Connects the case's library. Successive connections land on different shards."""
    with ExitStack() as stack:

        def connect(library=None, port=None, **options):
            library = library or library_of(request.node)
            if library in OPENWIRE and PEER not in (None, "activemq"):
                pytest.skip("only freshmq and ActiveMQ are set up for OpenWire")
            return stack.enter_context(Client(agents[library], port or broker.port, **options))

        yield connect


@pytest.fixture
def doomed(broker, connect):
    """Connects a client whose socket is cut, with no goodbye, at the end of a `with` block."""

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


@pytest.fixture
def operated(binary, agents):
    """Starts one freshmq. Gives it, its operator, and a way to connect Proton to it."""
    if PEER:
        pytest.skip("particular to freshmq")
    with ExitStack() as stack:

        def operated(config="", *arguments):
            launch = Freshmq(binary, ["--shards", "2", *arguments], config).launch(0)
            broker = stack.enter_context(Server(launch))

            def connect(**options):
                return stack.enter_context(Client(agents["proton"], broker.port, **options))

            return broker, Operator(binary, admin_url(broker)), connect

        yield operated

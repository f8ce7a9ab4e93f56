"""Logins and rights, as each library's application meets them."""

import subprocess

import pytest

from tools.freshmq import Freshmq
from tools.interop.client import Client, ClientError, Message
from tools.server import Server

HELLO = Message("hello")
PASSWORD = "sé:same"

#: Its users are in a file of `freshmq user add`'s.
ACTIVEMQ = """<broker><plugins><authorizationPlugin><map><authorizationMap><authorizationEntries>
  <authorizationEntry queue="desk.>" read="desk" write="desk" admin="desk"/>
  <authorizationEntry queue="desk.orders" read="audit"/>
  <authorizationEntry queue="desk.absent" read="audit"/>
  <authorizationEntry topic="prices.>" read="desk,audit" write="desk" admin="desk"/>
</authorizationEntries></authorizationMap></map></authorizationPlugin></plugins></broker>"""

SECURITY = {
    "jms": r"jakarta\.jms\.JMSSecurityException|JMSSecuritySaslException",
    "activemq5": r"javax\.jms\.JMSSecurityException",
    "activemq6": r"jakarta\.jms\.JMSSecurityException",
    "stomp": "ERROR",
}


@pytest.fixture(scope="module")
def guarded(binary, tmp_path_factory):
    users = tmp_path_factory.mktemp("access") / "users.toml"
    for name, *flags in [
        ("ann", "--role=desk"),
        ("bob", "--role=audit"),
        ("single", "--role=audit", "--connections-max=1"),
    ]:
        command = [binary, "user", "add", name, "--users-file", users, *flags]
        subprocess.run(command, input=PASSWORD.encode(), check=True)
    arguments = ["--users-file", str(users), "--shards", "2"]
    with Server(Freshmq(binary, arguments, ACTIVEMQ).launch(0)) as server:
        yield server
        assert server.stop() == 0
        assert PASSWORD not in "".join(server.log)


@pytest.fixture(params=SECURITY)
def client(request):
    return request.param


@pytest.fixture
def log_in(agents, guarded, client):
    return lambda user, password=PASSWORD: Client(
        agents[client], guarded.port, user=user, password=password
    )


def test_a_wrong_or_missing_login_is_a_security_error(log_in, client):
    for login in [("ann", "guess"), ("nobody", PASSWORD), (None, None)]:
        with pytest.raises(ClientError, match=SECURITY[client]):
            log_in(*login)


def test_each_right_is_allowed_and_denied(log_in, client):
    with log_in("ann") as ann, log_in("bob") as bob:
        prices = bob.subscribe("prices.>")
        ann.send("prices.acme", HELLO)
        ann.send("queue://desk.orders", HELLO)
        assert prices.receive().body == bob.subscribe("queue://desk.orders").receive().body
    for right, attempt in [
        ("send", lambda bob: bob.send("queue://desk.orders", HELLO)),
        ("send", lambda bob: bob.send("prices.acme", HELLO, anonymous=True)),
        ("consume", lambda bob: bob.subscribe("queue://desk.secrets")),
        ("consume", lambda bob: bob.subscribe(">")),
        ("create", lambda bob: bob.subscribe("queue://desk.absent")),
    ]:
        refusal = pytest.raises(ClientError, match=f"({SECURITY[client]}).*right `{right}`")
        with log_in("bob") as bob, refusal:
            attempt(bob)


@pytest.mark.parametrize("client", ["jms", "activemq6"])
def test_a_reply_finds_its_temporary_queue(log_in):
    with log_in("bob") as asker, log_in("ann") as answerer:
        replies = asker.subscribe("temporary-queue://")
        answerer.send(replies.address, HELLO)
        assert replies.receive() == HELLO


def test_a_connection_over_the_limit_is_told_why(log_in):
    with log_in("single"), pytest.raises(ClientError, match="the user already has 1 connections"):
        log_in("single")

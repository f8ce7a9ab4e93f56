"""TLS, as other TLS implementations meet it: Java's, OpenSSL and Chromium's."""

import json
import re
import resource
import shutil
import signal
import socket
import ssl
import subprocess
from contextlib import ExitStack

import pytest

from tools import certificates
from tools.certificates import PASSWORD, Authority
from tools.freshmq import Freshmq
from tools.interop.checks import assert_only, assert_soon, words
from tools.interop.client import Client, ClientError, Message
from tools.interop.links import link, logged
from tools.server import HOST, Server, ServerError

pytestmark = pytest.mark.freshmq

QUEUE = "queue://orders"
LOGIN = {"user": "ann", "password": "s3cret"}
#: Less than a record, and many.
MESSAGES = [Message("é"), Message("x" * 300_000), Message("end")]


@pytest.fixture(scope="module")
def ca(tmp_path_factory):
    ca = Authority(tmp_path_factory.mktemp("tls"))
    ca.broker, ca.client = ca.issue("broker", key="rsa"), ca.issue("client")
    ca.trust_store = certificates.trust_store(ca.certificate)
    ca.key_store = certificates.pkcs12(ca.client)
    return ca


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("tls"), "stranger")


@pytest.fixture(scope="module")
def users(binary, tmp_path_factory):
    """The tables of a file that has the user of `LOGIN`."""
    path = tmp_path_factory.mktemp("tls") / "users.toml"
    added = command(
        binary, "user", "add", LOGIN["user"], "--users-file", path, input=LOGIN["password"]
    )
    assert added.returncode == 0, added.stderr
    return path.read_text()


def listener(certificate, **keys):
    keys = {"certificate": certificate, **keys}
    lines = (f"tls-{key.replace('_', '-')} = {json.dumps(str(own))}\n" for key, own in keys.items())
    return f'[[listener]]\naddress = "{HOST}:0"\n' + "".join(lines)


def options_of(library, ca, port):
    """What makes a library verify the broker, and show a certificate if it is asked for one."""
    stores = {"trustStore": ca.trust_store, "keyStore": ca.key_store}
    if library.startswith("activemq"):
        paths = {"trust_store": str(ca.trust_store), "key_store": str(ca.key_store)}
        return {"url": f"ssl://localhost:{port}", "store_password": PASSWORD, **paths}
    if library.startswith("jms"):
        options = {f"transport.{name}Location": str(path) for name, path in stores.items()}
        options |= {f"transport.{name}Password": PASSWORD for name in stores}
        url = f"{'amqpwss' if library == 'jms-wss' else 'amqps'}://localhost:{port}"
        return {"url": url, "stock": True, "uri_options": options}
    files = {"ca": str(ca.certificate), "certificate": str(ca.client)}
    return {"url": f"amqps://localhost:{port}", **files}


class Stomp:
    """STOMP by hand over Python's `ssl`, for cases that are about the socket."""

    def __init__(self, broker, ca, identity=None, version=ssl.TLSVersion.TLSv1_3):
        context = ssl.create_default_context(cafile=ca.certificate)
        context.maximum_version = version
        if identity:
            context.load_cert_chain(identity)
        self.socket = context.wrap_socket(socket.socket(), server_hostname=HOST)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 << 10)
        self.socket.settimeout(30)
        self.socket.connect((HOST, broker.port))
        self.name = self.socket.getpeercert()["subject"][0][0][1]
        self.ask("CONNECT\naccept-version:1.2", b"CONNECTED")

    def ask(self, frame, answer):
        self.socket.sendall(f"{frame}\n\n\0".encode())
        return self.read_until(answer)

    def read_until(self, mark):
        read = b""
        while mark not in read[-70_000:]:
            read += (more := self.socket.recv(1 << 16))
            if not more:
                raise ConnectionError("the broker has closed")
        return read


def command(binary, *arguments, **options):
    arguments = [binary, *map(str, arguments)]
    return subprocess.run(arguments, capture_output=True, text=True, check=False, **options)


def test_every_library_logs_in_with_a_certificate_and_a_password(site, agents, ca, users):
    broker = site(listener(ca.broker, client_ca=ca.certificate) + users)
    for library in ["jms", "jms-wss", "proton", "activemq5", "activemq6", "stomp"]:
        agent, options = agents[library.removesuffix("-wss")], options_of(library, ca, broker.port)
        with Client(agent, broker.port, **options, **LOGIN) as client:
            consumer = client.subscribe(f"{QUEUE}.{library}")
            client.send(f"{QUEUE}.{library}", *MESSAGES)
            assert consumer.take(len(MESSAGES)) == MESSAGES, library
        with pytest.raises(ClientError):
            Client(agent, broker.port, **options, user="ann", password="wrong")
    assert not logged(broker, "refusing a connection: it")


def test_a_page_uses_wss(site, visit, ca):
    broker = site(listener(ca.broker))
    page = visit(broker, "stompjs", url=f"wss://localhost:{broker.port}")
    consumer = page.subscribe(QUEUE)
    page.send(QUEUE, *MESSAGES)
    assert consumer.take(len(MESSAGES)) == MESSAGES


def test_a_clients_certificate_must_be_good_and_may_be_optional(site, ca, stranger):
    revoked, foreign = ca.issue("revoked"), stranger.issue("foreign")
    keys = {"client_ca": ca.certificate, "crl": ca.revoke(revoked)}
    strict = site(listener(ca.broker, **keys))
    lenient = site(listener(ca.broker, **keys, client_certificate="optional", version_min="1.3"))
    old = ssl.TLSVersion.TLSv1_2
    assert Stomp(strict, ca, ca.client, old).socket.version() == "TLSv1.2"
    assert Stomp(lenient, ca).socket.version() == "TLSv1.3"
    for broker, arguments, cause in [
        (strict, [], "has shown no certificate"),
        (strict, [revoked], "is revoked"),
        (strict, [foreign], "not from a CA that is trusted"),
        (lenient, [foreign], "not from a CA that is trusted"),
        (lenient, [ca.client, old], "no TLS version"),
    ]:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            Stomp(broker, ca, *arguments)
        broker.wait_for_log(f"refusing a connection: .*{cause}")


def test_a_client_at_the_wrong_kind_of_port_is_told_and_logged_once(site, binary, ca, stranger):
    secure, plain = site(listener(ca.broker)), site()

    def publish(scheme, broker, *flags):
        return command(binary, "pub", "--url", f"{scheme}://{HOST}:{broker.port}", *flags, "t", "1")

    socket.create_connection((HOST, secure.port)).close()
    for _ in range(2):
        assert "amqps://" in publish("amqp", secure).stderr
    assert "does not speak TLS" in publish("amqps", plain, "--ca", ca.certificate).stderr
    assert "not from a CA" in publish("amqps", secure, "--ca", stranger.certificate).stderr
    assert "pass --ca" in publish("amqps", secure).stderr
    assert "are for TLS" in publish("amqp", plain, "--ca", ca.certificate).stderr
    plain.wait_for_log("it speaks TLS, but this listener is plain")
    secure.wait_for_log("it does not trust the issuer of our certificate")
    assert len(logged(secure, "it speaks AMQP 1.0 without TLS")) == 1
    assert len(logged(secure, "refusing")) == 2


def test_the_commands_speak_tls(site, binary, ca):
    port = site(listener(ca.broker, client_ca=ca.certificate)).port
    flags = ["--ca", ca.certificate, "--certificate", ca.client]
    url, lines = f"amqps://localhost:{port}", "".join(f"{n:0200}\n" for n in range(3000))
    assert command(binary, "pub", "--url", url, *flags, QUEUE, input=lines).returncode == 0
    printed = command(binary, "sub", "--url", url, *flags, QUEUE, "--count", 3000).stdout
    assert re.findall(r"\d{200}", printed) == lines.split()
    for scheme in ("amqps", "ssl", "stomp+ssl"):
        brief = ["--subscribers", 2, "--duration", "100ms", "--warmup", "0s", "--window", 200]
        done = command(binary, "bench", "--url", f"{scheme}://{HOST}:{port}", *flags, *brief)
        assert done.returncode == 0, done.stderr


def test_a_stalled_subscriber_is_conflated_and_ends_with_the_newest_price(site, binary, ca):
    broker = site(listener(ca.broker) + '[[topic]]\nmatch = "P"\nkey = "K"\npending-limit = 5')
    stalled = Stomp(broker, ca)
    stalled.ask("SUBSCRIBE\nid:1\ndestination:/topic/P\nreceipt:1", b"RECEIPT")
    prices = "".join(f"{n:04000}\n" for n in range(2000)) + "newest\n"
    flags = ["--url", f"amqps://{HOST}:{broker.port}", "--ca", ca.certificate, "--property", "K=a"]
    assert command(binary, "pub", *flags, "P", input=prices).returncode == 0

    def is_conflated():
        broker.process.send_signal(signal.SIGUSR1)
        return re.search(r"received=\d+ evicted=[1-9]", "".join(broker.log))

    assert_soon(is_conflated)
    # One write of the broker's, and the kernel's buffers.
    assert len(stalled.read_until(b"newest")) < 1 << 20


def test_silent_connections_run_out_of_time_and_keep_nobody_out(site, ca):
    hasty = site('[limits]\nlogin-timeout = "100ms"\n' + listener(ca.broker))
    with socket.create_connection((HOST, hasty.port), 30) as begun:
        begun.sendall(b"\x16\x03\x01")
        assert begun.recv(1) == b""
    hasty.wait_for_log("has not ended a TLS handshake within `login-timeout`")

    patient = site('[limits]\nlogin-timeout = "1h"\n' + listener(ca.broker))
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 1 << 16), most))
    with ExitStack() as crowd:
        for _ in range(1030):
            crowd.enter_context(socket.create_connection((HOST, patient.port)))
        assert Stomp(patient, ca).name == "broker"
    patient.wait_for_log("slowest of 1024 TLS handshakes")


def test_sighup_takes_up_a_good_certificate_only_and_drops_nobody(site, ca, tmp_path):
    path = shutil.copy(ca.broker, tmp_path / "live.pem")
    broker = site(listener(path))
    early = Stomp(broker, ca)

    path.write_text(ca.client.read_text()[:-100])
    broker.reload({})
    broker.wait_for_log(r"keeps the certificates that it had, since .*live\.pem is cut short")
    assert Stomp(broker, ca).name == "broker"

    shutil.copy(ca.issue("brief", days=1), path)
    broker.reload({})
    broker.wait_for_log("reloaded the certificates")
    assert Stomp(broker, ca).name == "brief"
    assert len(logged(broker, "live.pem has a certificate that is valid only until")) == 1
    assert early.ask("SEND\ndestination:/queue/a\nreceipt:1", b"RECEIPT")


def test_a_link_verifies_the_far_brokers_name_and_shows_its_own(site, visit, ca, users, tmp_path):
    path = shutil.copy(ca.issue("elsewhere", "DNS:mq.example.com"), tmp_path / "far.pem")
    far = site(listener(path, client_ca=ca.certificate) + users)
    keys = {"tls_ca": str(ca.certificate), "send": QUEUE, **LOGIN}
    named = {"tls_server_name": "mq.example.com"}
    near = site(
        link(far.port, **keys, tls_certificate=str(ca.client))
        + link(far.port, **keys | {"send": "queue://other"}, **named, name="anonymous")
    )
    near.wait_for_log(r"is for another host: 127\.0\.0\.1 was wanted.*mq\.example\.com")
    far.wait_for_log("it has shown no certificate")
    visit(near).send(QUEUE, *MESSAGES)

    shutil.copy(ca.broker, path)
    far.reload({})
    far.wait_for_log("reloaded the certificates")
    client = visit(far, **options_of("jms", ca, far.port), **LOGIN)
    assert client.subscribe(QUEUE).take(len(MESSAGES)) == MESSAGES


def test_a_link_trusts_the_systems_roots_unless_it_names_a_ca(site, visit, ca, monkeypatch):
    far = site(listener(ca.broker))
    monkeypatch.setenv("SSL_CERT_FILE", str(ca.certificate))
    near = site(link(far.port, tls=True, send=QUEUE))
    visit(near).send(QUEUE, *words("a"))
    assert_only(visit(far, **options_of("jms", ca, far.port)).subscribe(QUEUE), "a")


def activemq(keys, trust):
    return f"""<broker><transportConnectors>
      <transportConnector uri="auto+nio+ssl://{HOST}:0?needClientAuth=true"/></transportConnectors>
      <sslContext><sslContext keyStore="{keys}" trustStore="{trust}"/></sslContext></broker>"""


def artemis(keys, trust):
    options = f"sslEnabled=true;needClientAuth=true;keyStorePath={keys};trustStorePath={trust}"
    return f"<core><acceptors><acceptor>tcp://{HOST}:0?{options}</acceptor></acceptors></core>"


def test_the_command_in_a_keystores_error_converts_it(binary, ca, tmp_path):
    folder = tmp_path / "it's here"
    folder.mkdir()
    keys, trust = folder / "keys", shutil.copy(ca.trust_store, folder / "trust")
    source = certificates.pkcs12(ca.broker)
    passwords = ["-srcstorepass", PASSWORD, "-deststorepass", PASSWORD]
    stores = ["-srckeystore", source, "-destkeystore", keys, "-deststoretype", "JKS"]
    certificates.run("keytool", "-importkeystore", *stores, *passwords)

    def convert(written, keys, trust):
        (config := folder / "broker.xml").write_text(written(keys, trust))
        checked = command(binary, "check", config)
        assert checked.returncode == 1
        advice = re.search(r"REFUSED +broker\.xml:\d.* convert it with `(.*)`", checked.stdout)[1]
        # In place of what a person would type at the prompts.
        advice = advice.replace("-importkeystore", f"-importkeystore {' '.join(passwords)}")
        advice = advice.replace("-list", f"-list -storepass {PASSWORD}")
        advice = advice.replace("openssl pkcs12", f"openssl pkcs12 -passin pass:{PASSWORD}")
        certificates.run("sh", "-c", advice)

    convert(activemq, keys, trust)
    convert(activemq, f"{keys}.pem", trust)
    convert(artemis, shutil.copy(source, folder / "other"), f"{trust}.pem")
    for written, name in [(activemq, "keys.pem"), (artemis, "other.pem")]:
        config = written(folder / name, f"{trust}.pem")
        with Server(Freshmq(binary, [], config).launch(0)) as broker:
            assert Stomp(broker, ca, ca.client).name == "broker"
            with pytest.raises((ssl.SSLError, ConnectionError)):
                Stomp(broker, ca)
    with pytest.raises(ServerError, match="is a Java keystore"):
        Server(Freshmq(binary, [], artemis(keys, trust)).launch(0))


def test_check_names_the_line_of_everything_that_has_a_bad_file(binary, tmp_path):
    text = f'admin-tls-certificate = "a.pem"\n{listener("b.pem")}{link(1, tls_ca="c.pem")}'
    (config := tmp_path / "a.toml").write_text(text)
    report = command(binary, "check", config).stdout
    refused = re.findall(r"REFUSED +a\.toml:(\d+) .*/(\w)\.pem cannot be read", report)
    assert sorted(refused) == [("1", "a"), ("2", "b"), ("5", "c")]

"""The manual's examples that need more than freshmq. `tests/manual/` proves the rest."""

import re
import shlex
import subprocess
from contextlib import ExitStack

import pytest

from tools import debian
from tools.cache import TOOLS
from tools.freshmq import Freshmq
from tools.interop import npm
from tools.interop.client import JAKARTA
from tools.server import HOST, Launch, Server, free_port

ROOT = TOOLS.parent
PASSWORD = "correct-horse"

RETAINING = "[[topic]]\nmatch = 'PRICES.>'\nkey = 'TICKER'\nretain = true"

JAVA = """
import jakarta.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

class Manual {
    public static void main(String[] arguments) throws JMSException {
        %s
    }
}
"""


def blocks(page):
    """Each fenced block's language, file name and text."""
    return re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def examples(page, language, port=5672):
    texts = [text for own, _, text in blocks(f"docs/{page}") if own == language]
    return [text.replace("localhost:5672", f"{HOST}:{port}") for text in texts]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def feed(binary):
    with Server(Freshmq(binary, config=RETAINING).launch(0)) as server:
        yield server


def test_these_are_all_the_examples_in_other_languages():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/*.md")]
    found = {(page.name, own) for page in pages for own, _, _ in blocks(page)}
    assert {each for each in found if each[1] in ("java", "js", "python", "yaml")} == {
        ("clients.md", "java"),
        ("metrics.md", "yaml"),
        ("service-bus.md", "js"),
        ("stomp.md", "js"),
    }


def test_one_jms_example_gets_the_price_that_the_other_sends(feed, tmp_path):
    subscriber, publisher = examples("clients.md", "java", feed.port)
    source = tmp_path / "Manual.java"
    source.write_text(JAVA % (publisher + subscriber))
    java = JAKARTA.command("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")[:-1]
    assert run(*java, source) == "EURUSD\n"


def test_the_service_bus_example_gets_its_order(feed):
    (script,) = examples("service-bus.md", "js", feed.port)
    assert run("node", "--input-type=module", input=script, cwd=npm.install()) == "buy ACME\n"


def test_the_stomp_example_prints_a_price(binary, feed):
    (script,) = examples("stomp.md", "js", feed.port)
    run(binary, "pub", "--url", feed.url, "PRICES.FX", "1.0842", "--property", "TICKER=EURUSD")
    # What a browser has: a WebSocket, and the library as a global.
    library = npm.install() / "node_modules/@stomp/stompjs"
    files = {"page.cjs": f"const StompJs = require({str(library)!r});\n{script}"}
    command = ["node", "--experimental-websocket", "page.cjs"]
    with Server(Launch(command, "ws", feed.port, r"^1\.0842$", files)) as page:
        assert page.ready_line == "1.0842\n"


def test_prometheus_accepts_the_scrape_config(tmp_path):
    (config,) = examples("metrics.md", "yaml")
    (tmp_path / "prometheus.yml").write_text(config.replace("/etc/prometheus/", ""))
    (tmp_path / "freshmq.password").write_text(PASSWORD)
    (tmp_path / "alerts.yml").symlink_to(ROOT / "deploy/alerts.yml")
    promtool = debian.unpacked("prometheus") / "usr/bin/promtool"
    run(promtool, "check", "config", "prometheus.yml", cwd=tmp_path)


class TlsReader:
    """Types the commands of docs/tls.md in a folder, and answers each question for a password."""

    def __init__(self, binary, folder, stack):
        self.binary, self.folder, self.stack = binary.resolve(), folder, stack

    def type(self, line):
        program, *words = shlex.split(line, comments=True)
        if words[0] == "serve":
            command = ["env", "-C", self.folder, self.binary, *words, "--no-admin"]
            self.stack.enter_context(Server(Launch(command, "amqps", 0, r"ready on \S+:(\d+)")))
            return
        if program == "freshmq":
            program = self.binary
        elif words[0] == "pkcs12":
            words += ["-passout" if "-export" in words else "-passin", f"pass:{PASSWORD}"]
        elif program == "keytool":
            words[1:1] = ["-J-XX:TieredStopAtLevel=1", "-storepass", PASSWORD]
            words[1:1] = ["-srcstorepass", PASSWORD] if words[0] == "-importkeystore" else []
        if ">" in words:
            text = run(program, *words[:-2], cwd=self.folder, stdin=subprocess.DEVNULL)
            (self.folder / words[-1]).write_text(text)
        else:
            run(program, *words, cwd=self.folder, stdin=subprocess.DEVNULL)

    def follow(self, text):
        for line in text.replace("\\\n", "").splitlines():
            self.type(line)

    def check(self, config, name="example.toml"):
        (self.folder / name).write_text(config)
        self.type(f"freshmq check {name}")


def test_the_page_on_tls_from_top_to_bottom(binary, tmp_path):
    port = str(free_port())
    texts = [text.replace("5671", port) for _, _, text in blocks("docs/tls.md")]
    make, listener, connect, mutual, link, convert_key, convert_trust = texts
    with ExitStack() as stack:
        reader = TlsReader(binary, tmp_path, stack)
        reader.follow(make)
        reader.check(listener, "tls.toml")
        reader.follow(connect)

        # What the reader is assumed to have: a CA, its list of revocations, and Java's stores.
        certificate, key = ((tmp_path / name).read_text() for name in ("broker.pem", "broker.key"))
        (tmp_path / "paris.pem").write_text(certificate + key)
        (tmp_path / "index").touch()
        (tmp_path / "number").write_text("01")
        (tmp_path / "ca.cnf").write_text("[ca]\ndatabase = index\ncrlnumber = number\n")
        reader.follow(
            "openssl req -x509 -nodes -newkey ed25519 -subj /CN=ca -keyout ca.key -out ca.pem\n"
            "openssl x509 -in ca.pem -out clients-ca.pem\n"
            "openssl ca -config ca.cnf -name ca -gencrl -md default -crldays 1"
            " -cert ca.pem -keyfile ca.key -out revoked.pem\n"
            "openssl pkcs12 -export -in paris.pem -out keys.p12\n"
            "openssl pkcs12 -export -nokeys -in ca.pem -out trust.p12\n"
            "keytool -importkeystore -srckeystore keys.p12 -destkeystore broker.jks"
            " -deststoretype JKS\n"
            "keytool -importcert -noprompt -file ca.pem -keystore trust.jks -storetype JKS"
        )
        reader.check(mutual)
        reader.check(link)

        (tmp_path / "broker.pem").unlink()
        reader.follow(convert_key)
        reader.check(re.sub("tls-key.*", "", listener))
        for line in convert_trust.splitlines():
            reader.type(line)
            reader.check(link.replace("ca.pem", "trust.pem"))

"""Artemis and ActiveMQ as the other end of a link: quick to start, and Artemis with security on."""

from dataclasses import replace
from pathlib import Path
from string import Template

from tools.peers import JVM_READY, ActiveMq, Artemis
from tools.server import Launch

USER, PASSWORD = "bridge", "secret"
JVM_OPTIONS = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx1g")
JAAS = """activemq {
    org.apache.activemq.artemis.spi.core.security.jaas.PropertiesLoginModule required
        org.apache.activemq.jaas.properties.user="users"
        org.apache.activemq.jaas.properties.role="roles";
};"""


def artemis(port: int, dialled_port: int) -> Launch:
    """It keeps connecting to `dialled_port`, to send its queue `pushed` and to fill `pulled`."""
    config = Template(Path(__file__).with_name("linked_artemis.xml").read_text())
    files = {
        "broker.xml": config.substitute(port=port, dialled_port=dialled_port),
        "login.config": JAAS,
        "users": f"{USER}={PASSWORD}",
        "roles": f"all={USER}",
    }
    options = (*JVM_OPTIONS, "-Djava.security.auth.login.config=./login.config")
    command = [*Artemis.PROGRAM.command(*options), "file:broker.xml"]
    return Launch(command, "amqp", port, JVM_READY, files)


def activemq(port: int) -> Launch:
    command = [*ActiveMq.PROGRAM.command(*JVM_OPTIONS), "file:activemq.xml"]
    return replace(ActiveMq().launch(port), command=command)

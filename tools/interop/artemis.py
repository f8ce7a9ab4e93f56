"""Artemis with the settings of many cases at once, and otherwise with its own defaults."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from string import Template

from tools.interop.settings import Names, Settings, split
from tools.peers import JVM_READY, Artemis
from tools.server import Launch

#: The elements of an `address-setting` that take each setting's value.
ELEMENTS = {
    "attempts_max": ["max-delivery-attempts"],
    "delay_ms": ["redelivery-delay"],
    "multiplier": ["redelivery-delay-multiplier"],
    "jitter": ["redelivery-collision-avoidance-factor"],
    "delay_max_ms": ["max-redelivery-delay"],
    "ttl_default_ms": ["expiry-delay"],
    "ttl_min_ms": ["min-expiry-delay"],
    "ttl_max_ms": ["max-expiry-delay"],
    "auto_create": ["auto-create-queues", "auto-create-addresses"],
    "groups_max": ["default-group-buckets"],
    "size_bytes_max": ["max-size-bytes"],
    "exclusive": ["default-exclusive-queue"],
    "last_value_key": ["default-last-value-key"],
    "ring_size": ["default-ring-size"],
    "key": ["default-last-value-key"],
    # What Artemis always does.
    "undeliverable": [],
    # A last-value queue conflates from the first message.
    "pending_limit": [],
    # These two are rendered with the addresses that they concern.
    "dead_letter_expired": [],
    "dead_letter_ttl_ms": [],
}


def lacks(settings: Settings) -> list[str]:
    """Return the settings that Artemis cannot be given."""
    return [setting for setting in settings.plain() if setting not in ELEMENTS]


def launch(port: int, cases: Mapping[Names, Settings]) -> Launch:
    possible = [case for case in cases.items() if not lacks(case[1])]
    config = Template(Path(__file__).with_name("artemis.xml").read_text()).substitute(
        port=port,
        settings="\n".join(each for case in possible for each in _address_settings(*case)),
        addresses="\n".join(_address(each) for case in possible for each in _declared(*case)),
    )
    command = Artemis.PROGRAM.command("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx1g")
    return Launch([*command, "file:broker.xml"], "amqp", port, JVM_READY, {"broker.xml": config})


def _address_settings(names: Names, settings: Settings) -> Iterator[str]:
    for address in names.destinations():
        values = {
            element: str(value).lower() if isinstance(value, bool) else value
            for setting, value in settings.plain().items()
            for element in ELEMENTS[setting]
        }
        if dead := names.dead_letters(settings.dead_letters, address):
            values["dead-letter-address"] = split(dead)[1]
            if settings.dead_letter_expired:
                values["expiry-address"] = split(dead)[1]
        if settings.expiry_address:
            values["expiry-address"] = split(names.expired)[1]
        yield _address_setting(address, values)
    if settings.dead_letter_ttl_ms:
        yield _address_setting(names.dead, {"expiry-delay": settings.dead_letter_ttl_ms})


def _address_setting(address: str, values: Mapping[str, object]) -> str:
    elements = "".join(f"<{element}>{value}</{element}>" for element, value in values.items())
    return f'<address-setting match="{split(address)[1]}.#">{elements}</address-setting>'


def _declared(names: Names, settings: Settings) -> list[str]:
    """Artemis drops what is bound for a dead-letter or expiry address that does not exist."""
    dead = (names.dead_letters(settings.dead_letters, each) for each in names.destinations())
    own = [names.queue, names.topic] if settings.declared else []
    return sorted({*filter(None, dead), names.expired, *own})


def _address(address: str) -> str:
    kind, name = split(address)
    routing = f'<anycast><queue name="{name}"/></anycast>' if kind == "queue" else "<multicast/>"
    return f'<address name="{name}">{routing}</address>'

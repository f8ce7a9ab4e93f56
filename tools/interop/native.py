"""A case's settings as freshmq's TOML."""

import json
from collections.abc import Mapping

from tools.interop.settings import Names, Settings, split

#: Keys that are not the setting's own name, with hyphens and without its unit.
RENAMED = {
    "initial_delay_ms": "redelivery-initial-delay",
    "delay_ms": "redelivery-delay",
    "multiplier": "redelivery-multiplier",
    "jitter": "redelivery-jitter",
    "delay_max_ms": "redelivery-delay-max",
    "size_bytes_max": "max-size-bytes",
}
NOT_FOR = {"queue": {"key", "pending_limit"}, "topic": {"exclusive", "last_value_key", "ring_size"}}


def render(names: Names, settings: Settings, shards: int) -> str:
    last = shards - 1
    entries = [_entry(kind, {"match": "$temp.>", "shard": last}) for kind in ("queue", "topic")]
    for address in names.destinations():
        kind, name = split(address)
        first = address in (names.queue, names.topic)
        # An exact name would declare the destination.
        match = name if first and settings.declared else f"{name}.>"
        keys = {"match": match, "shard": last if first else 0, **_keys(names, settings, kind)}
        entries.append(_entry(kind, keys))
    return "\n".join(entries)


def _keys(names: Names, settings: Settings, kind: str) -> dict[str, object]:
    keys: dict[str, object] = {
        "dead-letter": names.dead_letters(settings.dead_letters, "{name}") or False
    }
    if settings.size_bytes_max:
        keys["when-full"] = "fail"
    if settings.expiry_address:
        keys["expiry-address"] = names.expired
    for setting, value in settings.plain().items():
        if setting not in NOT_FOR[kind]:
            key = RENAMED.get(setting, setting.removesuffix("_ms").replace("_", "-"))
            keys[key] = f"{value}ms" if setting.endswith("_ms") else value
    return keys


def _entry(kind: str, keys: Mapping[str, object]) -> str:
    return f"[[{kind}]]\n" + "".join(f"{key} = {json.dumps(v)}\n" for key, v in keys.items())

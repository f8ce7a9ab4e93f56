"""Fragments of activemq.xml and broker.xml."""


def entries(attributes: str = "", content: str = "") -> str:
    """Return the same `policyEntry` for all queues and all topics."""
    each = f'<policyEntry {{}}=">" {attributes}>{content}</policyEntry>'
    both = each.format("queue") + each.format("topic")
    policies = f"<policyMap><policyEntries>{both}</policyEntries></policyMap>"
    return f"<destinationPolicy>{policies}</destinationPolicy>"


def address_setting(match: str, **values: object) -> str:
    tags = {name.replace("_", "-"): value for name, value in values.items()}
    content = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags.items())
    setting = f'<address-setting match="{match}">{content}</address-setting>'
    return f"<address-settings>{setting}</address-settings>"


def constant_limit(limit: int) -> str:
    return f'<constantPendingMessageLimitStrategy limit="{limit}"/>'


def prefetch_limit(multiplier: float) -> str:
    return f'<prefetchRatePendingMessageLimitStrategy multiplier="{multiplier}"/>'


OLDEST = "<oldestMessageEvictionStrategy/>"
LOWEST_PRIORITY = "<oldestMessageWithLowestPriorityEvictionStrategy/>"
BY_TICKER = '<uniquePropertyMessageEvictionStrategy propertyName="TICKER"/>'


def fragment(topic: str, limit: str, eviction: str, parent: str = "messageEvictionStrategy") -> str:
    return f"""\
<destinationPolicy><policyMap><policyEntries>
  <policyEntry topic="{topic}">
    <pendingMessageLimitStrategy>{limit}</pendingMessageLimitStrategy>
    <{parent}>{eviction}</{parent}>
  </policyEntry>
</policyEntries></policyMap></destinationPolicy>
"""

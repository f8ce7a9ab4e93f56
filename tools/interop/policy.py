"""activemq.xml policy fragments."""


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

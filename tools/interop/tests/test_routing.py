"""Virtual topics, composite destinations and diverts, from the XML that defines them."""

import pytest

from tools.interop.checks import assert_only, prices, words

COMPOSITE = """<broker><destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
  <compositeQueue name="in"><forwardTo>
    <topic physicalName="all"/>
    <filteredDestination selector="TICKER = 'A'" queue="a"/>
  </forwardTo></compositeQueue>
</virtualDestinations></virtualDestinationInterceptor></destinationInterceptors></broker>"""

DIVERTS = """<core>
  <addresses>
    <address name="news"><multicast><queue name="archive"/></multicast></address>
  </addresses>
  <diverts>
    <divert name="copy"><address>in</address><forwarding-address>news</forwarding-address></divert>
    <divert name="take">
      <address>in</address><forwarding-address>a</forwarding-address>
      <filter string="TICKER = 'A'"/><exclusive>true</exclusive>
    </divert>
  </diverts>
</core>"""


@pytest.mark.freshmq("<broker/>")
def test_a_virtual_topic_fills_each_groups_queue_while_nobody_reads_it(connect, library):
    client = connect()
    groups = [f"queue://Consumer.{group}.VirtualTopic.orders" for group in ("billing", "audit")]
    for group in groups:
        client.subscribe(group).close()
    connect().send("topic://VirtualTopic.orders", *words("a b", durable=True))
    for group in groups:
        assert_only(client.subscribe(group), "a b")


@pytest.mark.freshmq(COMPOSITE)
def test_a_composite_queue_forwards_by_selector_and_keeps_nothing(connect, library):
    client = connect()
    subscriber = client.subscribe("topic://all")
    connect().send("queue://in", *prices("A1 B1"))
    assert_only(subscriber, "A1 B1")
    assert_only(client.subscribe("queue://a"), "A1")
    assert_only(client.subscribe("queue://in"), "")


@pytest.mark.freshmq(DIVERTS)
def test_diverts_copy_or_take_and_a_multicast_queue_is_read_by_its_full_name(connect, library):
    client = connect()
    taken = client.subscribe("queue://a")
    client.send("queue://in", *prices("A1 B1"))
    assert_only(taken, "A1")
    assert_only(client.subscribe("queue://in"), "B1")
    assert_only(client.subscribe("news::archive", capability="topic"), "B1")

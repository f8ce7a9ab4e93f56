"""The console in Chromium, against a broker that stomp.py uses."""

import functools
import http.server
import json
import threading
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
import stomp

from tools.freshmq import Freshmq
from tools.interop.browser import Browser
from tools.interop.client import Client, Message
from tools.server import HOST, Server, free_port

CONFIG = """
[[topic]]
match = "prices.>"
key = "TICKER"
retain = true
pending-limit = 1
"""

USERS = """
[[access-key]]
name = "ann"
secret = "ann's own"
roles = "admins"

[[access-key]]
name = "bob"
secret = "bob's own"
roles = "billing"

[[grant]]
match = ">"
send = "admins"
create = "admins"
manage = "admins"

[[grant]]
match = "billing.>"
manage = "billing"
"""


@pytest.fixture(scope="module")
def chromium():
    with Browser() as browser:
        yield browser


@pytest.fixture
def page(chromium):
    chromium.call("begin", {})
    yield chromium
    assert chromium.call("seen")["errors"] == []


class Site:
    """A broker, which can be started again on the same admin port."""

    def __init__(self, stack, binary, agent):
        self.stack, self.binary, self.agent = stack, binary, agent
        self.admin = f"{HOST}:{free_port()}"

    def start(self, config=CONFIG):
        freshmq = Freshmq(self.binary, ["--shards", "2", "--admin", self.admin], config)
        self.broker = self.stack.enter_context(Server(freshmq.launch(0)))
        return self

    def url(self, page="", **parameters):
        return f"http://{self.admin}/#/{page}?{urlencode(parameters)}"

    def connect(self, **options):
        return self.stack.enter_context(Client(self.agent, self.broker.port, **options))


@pytest.fixture
def unstarted(binary, agents):
    with ExitStack() as stack:
        yield Site(stack, binary, agents["stomp"])


@pytest.fixture
def site(unstarted):
    return unstarted.start()


def price(ticker, body):
    return Message(body, properties={"TICKER": f"string:{ticker}"})


def test_the_charts_draw_what_flows_and_every_page_opens(page, site):
    client = site.connect(name="desk")
    consumer = client.subscribe("prices.fx")
    page.open(site.url())

    def has_drawn():
        client.send("prices.fx", price("EURUSD", "1.08"))
        consumer.receive()
        rate, latency = page.call("locator", ".legend .line-0 b", "allInnerTexts") or ("0/s", "")
        lines = page.call("locator", ".plot path.line-0[d*=L]", "count")
        return lines == 2 and rate != "0/s" and latency.endswith("s")

    page.wait_until(has_drawn)
    page.click("Connections", "nav", "link")
    assert page.wait_for_column("Client", "desk")[0]["Protocol"] == "stomp"
    page.click("Last values", "nav", "link")
    page.click("prices.fx", role="link")
    assert page.wait_for_column("Key", "EURUSD")[0]["Body"] == "1.08"
    page.click("Shards", "nav", "link")
    page.wait_for_column("Shard", "0", "1")
    page.click("Links", "nav", "link")
    page.wait_for_text("No links")


def test_retry_returns_that_dead_letter_and_no_other(page, site):
    client = site.connect()
    client.send("queue://orders", Message("first"), Message("second"))
    consumer = client.subscribe("queue://orders")
    consumer.take(2, "rejected")
    client.round_trip()
    page.open(site.url("dead-letters"))
    letter = page.wait_for_column("Body", "first", "second")[1]
    assert letter["Reason"].startswith("Rejected")
    assert letter["From"].startswith("queue://orders")

    page.click("Retry", "tr:has-text('second')")
    assert consumer.receive().body == "second"
    page.wait_for_column("Body", "first")
    assert consumer.poll() is None


def test_a_queue_is_created_browsed_moved_purged_and_deleted(page, site):
    client = site.connect()
    client.send("queue://orders", price("A", "a"), price("B", "b"), price("C", "c"))
    page.open(site.url("destinations"))
    page.click("New destination")
    page.fill("role=textbox[name='Name']", "parked")
    page.click("Create")
    page.wait_for_text("No message waits")

    page.open(site.url("destination", name="orders"))
    page.wait_for_column("Body", "a", "b", "c")
    page.click("Purge")
    page.call("locator", "dialog input", "press", "Escape")
    page.click("Move", ".summary")
    page.fill("dialog input[list]", "parked")
    page.fill("dialog >> role=textbox", "TICKER = ")
    page.click("Move", "dialog")
    page.wait_for_text("selector", ".problem")
    page.fill("dialog >> role=textbox", "TICKER = 'B'")
    page.click("Move", "dialog")
    page.wait_for_column("Body", "a", "c")
    assert [message.body for message in client.browse("queue://parked")] == ["b"]

    page.click("Purge")
    page.click("Purge", "dialog")
    page.wait_for_text("Discarded 2 messages from orders")
    assert client.browse("queue://orders") == []
    page.click("Delete")
    page.click("Delete", "dialog")
    page.wait_for_column("Name", "parked")


def test_a_listing_is_searched_sorted_and_paged_while_polls_leave_the_user_alone(page, site):
    client, names = site.connect(), [f"q{number:02}" for number in range(60)]
    client.send("queue://" + ",/queue/".join(names), Message("x"))
    page.open(site.url("destinations"))
    page.wait_for_column("Name", *names[:50])
    page.click("Next")
    page.wait_for_column("Name", *names[50:])
    page.call("locator", "input", "pressSequentially", "q1")
    page.wait_for_column("Name", *names[10:20])
    page.click("Pending")
    page.wait_for_text("Pending", "th[aria-sort=descending]")

    page.call("locator", "input", "focus")
    page.evaluate("getSelection().selectAllChildren(document.querySelector('[href$=q15]'))")
    client.send("queue://q15", Message("y"))
    page.wait_until(lambda: page.rows()[0]["Name"] == "q15")
    kept = "[`${getSelection()}`, document.activeElement.value]"
    assert page.evaluate(kept) == ["q15", "q1"]
    page.call("page", "reload")
    page.wait_until(lambda: [row["Pending"] for row in page.rows()] == ["2"] + ["1"] * 9)


def test_of_100_clients_the_stalled_one_is_named_and_still_is_once_it_has_gone(page, site):
    for number in range(100):
        connection = stomp.Connection12([(HOST, site.broker.port)])
        connection.connect(headers={"client-id": f"desk-{number}"})
        stalls = {"ack": "client", "activemq.prefetchSize": "1"} if number == 37 else {}
        connection.subscribe("/topic/prices.fx", "1", **stalls)
    page.open(site.url())
    page.wait_for_text("of 100", ".tiles")
    site.connect().send("prices.fx", *(price("EURUSD", str(number)) for number in range(10)))

    page.click("Slow subscribers 1 of 100", role="link")
    [row] = page.wait_for_column("Client", "desk-37")
    assert (row["Reads"], row["Pending"], row["Skipped"]) == ("prices.fx", "1", "8")
    assert row["State"].startswith(("not acknowledging", "no credit"))
    assert row["Price age"].endswith("s")

    page.click("Close")
    page.click("Close connection")
    page.wait_for_text("left", "tbody")
    page.open(site.url())
    page.wait_for_text("of 99", ".tiles")
    first = page.wait_until(page.rows)[0]
    assert first["Client"].startswith("desk-37\n")
    assert ("left" in first["State"], first["Skipped"]) == (True, "8")


def test_what_clients_write_stays_text(page, site):
    markup = "<img src=x onerror=alert(1)>\"'&amp;</td>"
    text, shown = f"{markup}\n\x1b[31m\u202e!", f"{markup}\\n\\u001b[31m\\u202e!"
    client = site.connect(name=f"{markup}\x1b")
    message = Message(text, properties={"TICKER": f"string:{text}", markup: "string:1"})
    client.send(f"queue://{text}", message, message)
    client.send("prices.fx", message)
    consumer = client.subscribe(f"queue://{text}", prefetch=1)
    consumer.receive("rejected")
    consumer.close()
    client.subscribe("prices.fx")

    def assert_shown(title, expected=shown):
        row = page.wait_for_column(title, expected)[0]
        assert page.call("locator", "img", "count") == 1, "only the logo"
        return row

    page.open(site.url("destinations", search="onerror"))
    assert_shown("Name")
    page.call("locator", "tbody a", "click")
    assert f"TICKER={shown}" in assert_shown("Body")["Properties"]
    assert page.text("h1") == shown
    page.click("View")
    assert page.text("pre") == shown.replace("\\n", "\n")
    assert f"{markup}\n1" in page.text("dialog")
    page.click("Close", "dialog")
    page.click("Purge")
    assert page.text("dialog h2 code") == shown
    for place, title, expected in [
        (site.url("dead-letters"), "From", f"queue://{shown}"),
        (site.url("last-values", name="prices.fx"), "Key", shown),
        (site.url("connections"), "Client", f"{markup}\\u001b"),
        (site.url("subscribers", name="prices.fx"), "Client", f"{markup}\\u001b"),
    ]:
        page.open(place)
        assert_shown(title, expected)


def test_a_user_logs_in_and_sees_only_what_they_manage(page, unstarted):
    site = unstarted.start(USERS)
    client = site.connect(user="ann", password="ann's own")
    client.send("queue://billing.due,/queue/orders", Message("x"))

    def log_in(user, password):
        page.fill("input[autocomplete=username]", user)
        page.fill("input[type=password]", password)
        page.call("locator", "input[type=password]", "press", "Enter")

    page.open(site.url("destinations"))
    log_in("ann", "bob's own")
    page.wait_for_text("password", ".problem")
    log_in("ann", "ann's own")
    page.wait_for_column("Name", "billing.due", "orders")
    page.click("Log out")
    log_in("bob", "bob's own")
    page.wait_for_column("Name", "billing.due")
    page.click("Connections", "nav", "link")
    page.wait_for_text("You may not see this")


def test_it_says_that_the_broker_is_down_and_goes_on_when_that_is_back(page, site):
    with Client(site.agent, site.broker.port) as client:
        client.send("queue://orders", Message("x"))
    page.open(site.url("destinations"))
    page.wait_for_column("Name", "orders")
    site.broker.stop()
    page.wait_for_text("The broker does not answer. This page is as it was at")
    site.start()
    page.wait_for_text("No destinations")
    assert (page.text("#status"), page.text("#trouble")) == ("Live", "")


def test_a_page_of_another_origin_can_neither_act_nor_read(page, site, tmp_path):
    client = site.connect()
    client.send("queue://orders", Message("x"))
    api, body = f"http://{site.admin}/api", json.dumps({"name": "orders"})
    # A form of plain text sends NAME=VALUE, which these make a purge's JSON.
    (tmp_path / "index.html").write_text(f"""
        <iframe id="console" src="{site.url()}"></iframe> <iframe name="answer"></iframe>
        <form method="post" action="{api}/purge" enctype="text/plain" target="answer">
        <input name='{{"name": "orders", "selector": "1' value='1"}}'><button>Go</button></form>""")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    other = site.stack.enter_context(http.server.ThreadingHTTPServer((HOST, 0), handler))
    threading.Thread(target=other.serve_forever).start()
    site.stack.callback(other.shutdown)

    def fetch(path, **options):
        call = f"fetch('{api}/{path}', {json.dumps(options)})"
        return page.evaluate(f"{call}.then((answer) => answer.status, () => 'blocked')")

    def posts():
        return [status for method, _, status in page.call("seen")["answers"] if method == "POST"]

    as_json = {"method": "POST", "body": body, "headers": {"Content-Type": "application/json"}}
    page.open(f"http://{HOST}:{other.server_port}/")
    assert (fetch("purge", **as_json), fetch("destinations")) == ("blocked", "blocked")
    fetch("purge", method="POST", body=body, mode="no-cors")
    page.click("Go")
    page.wait_until(lambda: posts() and set(posts()) == {403})
    framed = "#console >> internal:control=enter-frame >> nav"
    assert page.call("locator", framed, "count") == 0
    assert len(client.browse("queue://orders")) == 1

    page.call("begin", {})
    page.open(site.url())
    assert fetch("purge", **as_json) in (200, 202)
    page.wait_until(lambda: client.browse("queue://orders") == [])

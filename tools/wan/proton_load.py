"""Sends to one broker at a steady rate and consumes from another. load.py runs it.

It runs under Debian's Python, which has Qpid Proton. It prints the time at which the load starts,
and at the end a `Trace` as JSON.
"""

import gc
import json
import sys
import time
from dataclasses import asdict

from proton import Event, Message
from proton.handlers import MessagingHandler
from proton.reactor import Container

from tools.wan.body import body, number_of
from tools.wan.load import Offer, Trace

TICK_SECONDS = 0.002
#: Until the consumer's demand has reached the producer's broker, a topic's messages go nowhere.
PROBE_SECONDS = 0.5
PROBES_MAX = 60
#: From the first probe's arrival, for the others to arrive.
QUIET_SECONDS = 1
#: After the last message, for the broker to confirm it.
CONFIRM_SECONDS = 2
CREDIT = 2000


class Load(MessagingHandler):
    def __init__(self, offer: Offer) -> None:
        super().__init__(prefetch=CREDIT)
        self._offer = offer
        self._total = round(offer.rate * offer.seconds)
        self._probes = 0
        self._unconfirmed = 0
        self._message = Message(inferred=True, ttl=offer.ttl)
        self._trace: Trace | None = None

    def on_start(self, event: Event) -> None:
        container, offer = event.container, self._offer
        container.create_receiver(container.connect(offer.out, reconnect=False), offer.address)
        # ActiveMQ refuses a second connection of the same name.
        container.container_id += ".producer"
        producer = container.connect(offer.into, reconnect=False)
        self._sender = container.create_sender(producer, offer.address)
        container.schedule(PROBE_SECONDS, self)

    def on_timer_task(self, event: Event) -> None:
        trace, offer = self._trace, self._offer
        if not trace:
            self._probes += 1
            if self._probes > PROBES_MAX:
                sys.exit("no message reached the consumer")
            self._send(b"probe")
            event.container.schedule(PROBE_SECONDS, self)
            return
        now = time.monotonic() - trace.start
        while len(trace.sent) < min(self._total, now * offer.rate) and self._sender.credit:
            trace.sent.append(time.monotonic() - trace.start)
            self._send(body(len(trace.sent) - 1))
        is_done = len(trace.sent) == self._total and not self._unconfirmed
        if now < offer.seconds + (0 if is_done else CONFIRM_SECONDS):
            event.container.schedule(TICK_SECONDS, self)
            return
        trace.unconfirmed = self._unconfirmed
        print(json.dumps(asdict(trace)), flush=True)
        sys.exit()

    def _send(self, content: bytes) -> None:
        """With the three fields that Qpid JMS sets."""
        message, now = self._message, time.time()
        message.body = content
        message.creation_time, message.expiry_time = now, now + self._offer.ttl
        self._sender.send(message)
        self._unconfirmed += 1

    def on_accepted(self, _: Event) -> None:
        self._unconfirmed -= 1

    def on_message(self, event: Event) -> None:
        if not self._trace:
            self._trace = Trace(time.monotonic() + QUIET_SECONDS)
            print(self._trace.start, flush=True)
        elif (number := number_of(bytes(event.message.body))) is not None:
            self._trace.received.append((time.monotonic() - self._trace.start, number))

    def on_disconnected(self, event: Event) -> None:
        sys.exit(f"a broker ended the connection: {event.transport.condition}")


if __name__ == "__main__":
    gc.freeze()
    Container(Load(Offer(**json.loads(sys.argv[1])))).run()

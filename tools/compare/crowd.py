"""Attaches consumers that take what their credit allows and then do nothing, until it is stopped.

It runs under Debian's Python, which has Qpid Proton.
"""

import signal
import sys

from proton import Event, Message
from proton.handlers import MessagingHandler
from proton.reactor import Container

CONNECTIONS = 20
#: Each address, with its consumers' credit. `crowd.toml` has a different test for each.
GROUPS = [("topic://crowd.full-buffer", 2), ("queue://crowd.silence", 1), ("queue://crowd.rate", 1)]
#: Sent to the topic. What is beyond a subscriber's credit is its backlog.
TOPIC_MESSAGES = 10


class Crowd(MessagingHandler):
    def __init__(self, url: str, count: int) -> None:
        super().__init__(prefetch=0, auto_accept=False)
        self._url = url
        self._members = [GROUPS[number % len(GROUPS)] for number in range(count)]
        self._unopened = count
        self._undelivered = sum(credit for _, credit in self._members)

    def on_start(self, event: Event) -> None:
        connections = [
            event.container.connect(self._url, reconnect=False) for _ in range(CONNECTIONS)
        ]
        for number, (address, credit) in enumerate(self._members):
            connection = connections[number % CONNECTIONS]
            event.container.create_receiver(connection, address, name=str(number)).flow(credit)

    def on_link_opened(self, event: Event) -> None:
        if event.link.is_sender:
            return
        self._unopened -= 1
        if self._unopened:
            return
        for group in GROUPS:
            address, _ = group
            sender = event.container.create_sender(event.connection, address)
            is_topic = address.startswith("topic://")
            for _ in range(TOPIC_MESSAGES if is_topic else self._members.count(group)):
                sender.send(Message(body="held"))

    def on_message(self, _: Event) -> None:
        self._undelivered -= 1
        if not self._undelivered:
            print("every consumer holds its messages", flush=True)
            signal.pause()


if __name__ == "__main__":
    Container(Crowd(sys.argv[1], int(sys.argv[2]))).run()

"""Replay a price feed to fast, slow and stalled foreign clients, and tabulate what each got."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from tools import cargo, markdown
from tools.freshmq import Freshmq
from tools.interop.client import AGENTS, start_agent
from tools.interop.feed import Feed
from tools.interop.publishers import freshmq_pub, qpid_jms
from tools.interop.scenario import CORRECTED_POLICY, PUBLISHED_POLICY, replay
from tools.peers import ActiveMq, Peer
from tools.server import Server, free_port

HEADER = ["broker", "client", "subscriber", "received", "in order", "last row right", "steps back"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tools.interop", description=__doc__)
    parser.add_argument(
        "csv", type=Path, nargs="?", help="with offset_us and TICKER (default: a generated feed)"
    )
    brokers = ["freshmq", "activemq"]
    parser.add_argument("--brokers", nargs="+", choices=brokers, default=brokers)
    parser.add_argument("--io", choices=["auto", "uring", "epoll"], default="auto")
    parser.add_argument("--shards", default="2")
    parser.add_argument("--publisher", choices=["freshmq", "jms"], default="freshmq")
    parser.add_argument("--speed", default="1", help="for `freshmq pub`: a multiple, or max")
    parser.add_argument("--freshmq", type=Path, help="the binary (default: build for release)")
    args = parser.parse_args()
    if args.publisher == "jms" and args.speed != "1":
        parser.error("the JMS publisher keeps the recorded pace")
    try:
        feed = Feed.read(args.csv) if args.csv else Feed.generate(seed=1)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    binary = args.freshmq or cargo.build(release=True)
    choices: dict[str, Peer] = {
        "freshmq": Freshmq(binary, ["--io", args.io, "--shards", args.shards], PUBLISHED_POLICY),
        "activemq": ActiveMq(CORRECTED_POLICY),
    }
    rows = []
    with ExitStack() as stack:
        agents = {library: stack.enter_context(start_agent(library)) for library in AGENTS}
        by_jms = args.publisher == "jms"
        publish = qpid_jms(agents["jms"]) if by_jms else freshmq_pub(binary, args.speed)
        for choice in (choices[name] for name in args.brokers):
            with Server(choice.launch(free_port())) as broker:
                scores = replay(broker, agents, feed, publish)
            rows += [
                [
                    choice.version(),
                    library,
                    habit.value,
                    f"{score.received:,} of {len(feed.rows):,}",
                    "yes" if score.in_order else "no",
                    f"{score.last_right} of {len(feed.last_rows())}",
                    score.steps_backwards,
                ]
                for (library, habit), score in scores.items()
            ]
    print(markdown.table(HEADER, rows))


if __name__ == "__main__":
    main()

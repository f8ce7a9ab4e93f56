"""Run the proxy until SIGINT or SIGTERM.

A line of standard input that is a number sets the delay, in milliseconds. Every line, and the end,
prints the bytes carried.
"""

import argparse
import math
import signal
import sys
from contextlib import suppress

from tools.server import HOST
from tools.wan.lane import Shape
from tools.wan.proxy import Address, Proxy


def address(text: str) -> Address:
    host, _, port = text.rpartition(":")
    if not 0 <= int(port) < 1 << 16:
        raise ValueError(text)
    return host or HOST, int(port)


def milliseconds(text: str) -> float:
    """Return them in seconds."""
    if not 0 <= float(text) < math.inf:
        raise ValueError(text)
    return float(text) / 1000


def kilobytes(text: str) -> int:
    """Return them in bytes."""
    if not 0.001 <= float(text) < math.inf:
        raise ValueError(text)
    return round(float(text) * 1000)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tools.wan.serve", description=__doc__)
    add = parser.add_argument
    add("target", type=address, metavar="[HOST:]PORT", help=f"the server; the host is {HOST}")
    add("--listen", type=address, default="0", metavar="[HOST:]PORT", help="default: a free port")
    add("--rate", type=kilobytes, default="400", metavar="KB", help="a second (%(default)s)")
    add("--delay", type=milliseconds, default="150", metavar="MS", help="one way (%(default)s)")
    add("--buffer", type=kilobytes, default=Shape.buffer, metavar="KB", help="each way (256)")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        proxy = Proxy(args.target, Shape(args.rate, args.delay, args.buffer), args.listen)
    except OSError as error:
        sys.exit(f"cannot listen: {error}")

    def print_counts() -> None:
        print(f"carried {proxy.out.carried} bytes out and {proxy.back.carried} back", flush=True)

    with proxy, suppress(KeyboardInterrupt):
        print(f"proxy on {args.listen[0]}:{proxy.port}", flush=True)
        for line in map(str.strip, sys.stdin):
            try:
                if line:
                    proxy.set_delay(milliseconds(line))
            except ValueError:
                print(f"{line!r} is not a delay in milliseconds", file=sys.stderr)
            print_counts()
        signal.pause()
    print_counts()


if __name__ == "__main__":
    main()

"""Offer brokers three times what a slow link can carry, and print what arrives alive."""

import argparse
import json
import signal
import sys
from dataclasses import asdict
from pathlib import Path

from tools import cargo
from tools.cache import TOOLS
from tools.server import ServerError
from tools.wan.experiment import measure
from tools.wan.figures import Run
from tools.wan.load import LoadError
from tools.wan.plot import plot
from tools.wan.report import report
from tools.wan.rows import ROWS, SETTLING_SECONDS, TTL_SECONDS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m tools.wan",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=[*ROWS], help="what to measure")
    add("--repeats", type=int, default=1, help="runs of each row")
    add("--duration", type=float, default=15, help="seconds of load; `spike` has twice as many")
    add("--freshmq", type=Path, help="a binary to use, instead of building for release")
    add("--plot", type=Path, default=TOOLS.parent / "target/wan.svg", help="for the plot")
    add("--json", type=Path, default=TOOLS.parent / "target/wan.json", help="for every run")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("--repeats is at least 1")
    if not args.duration > SETTLING_SECONDS + TTL_SECONDS:
        parser.error(f"--duration is more than {SETTLING_SECONDS + TTL_SECONDS:g}")
    if args.freshmq and not args.freshmq.is_file():
        parser.error(f"{args.freshmq} is not a file")
    return args


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    binary = args.freshmq or cargo.build(release=True)
    for path in (args.plot, args.json):
        path.parent.mkdir(parents=True, exist_ok=True)
    results: dict[str, list[Run]] = {name: [] for name in ROWS if name in args.rows}
    for name in [*results] * args.repeats:
        try:
            run = measure(ROWS[name], binary, args.duration)
        except (LoadError, ServerError) as error:
            print(error, file=sys.stderr)
            run = Run(0, 0, 0, 0, 0, 0, [], fault="it failed")
        results[name].append(run)
        void = f" (void: {run.fault})" if run.fault else ""
        print(f"{name}: {run.share:.1%}, {run.live_rate:.0f} msg/s{void}", file=sys.stderr)
        args.json.write_text(json.dumps(results, default=asdict))
    print(report(results))
    if plot(results, args.plot):
        print(f"the plot is in {args.plot}", file=sys.stderr)


if __name__ == "__main__":
    main()

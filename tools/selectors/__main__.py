"""Compares freshmq's selectors with ActiveMQ Classic's, and exits 1 on an unnamed difference."""

import argparse
import sys

from tools.markdown import table
from tools.selectors.comparison import compare
from tools.selectors.departures import Departure
from tools.selectors.evaluators import CLASSIC


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tools.selectors", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--selectors", type=int, default=5000)
    parser.add_argument("--messages", type=int, default=24)
    arguments = parser.parse_args()
    found = compare(arguments.seed, arguments.selectors, arguments.messages)
    print(
        f"Against ActiveMQ {CLASSIC.version_of('activemq-client')}: {found.agreed.total()} pairs "
        f"agree, {found.explained} differ as expected, {len(found.unexplained)} are unexplained.\n"
    )
    rows = [(each.value, found.by_departure[each]) for each in Departure]
    print(table(["in ActiveMQ", "pairs"], rows))
    for line in sorted(found.unexplained, key=len)[:20]:
        print(line, file=sys.stderr)
    return bool(found.unexplained)


if __name__ == "__main__":
    sys.exit(main())

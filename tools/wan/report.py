"""The table, with each target met or missed."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from tools.markdown import table
from tools.wan.figures import Run
from tools.wan.rows import ROWS, Row

#: Two shares are the same if they differ by no more than this.
SAME = 0.02

HEADER = [
    "",
    "live, of what the link can carry",
    "live msg/s",
    "bytes a message",
    "link busy",
    "sent and arrived alive",
    "target",
    "result",
]


def counted(runs: Sequence[Run]) -> list[Run]:
    """Return the good runs, in order of their share, if they are the majority."""
    good = sorted((run for run in runs if not run.fault), key=lambda run: run.share)
    return good if 2 * len(good) > len(runs) else []


def report(results: Mapping[str, Sequence[Run]]) -> str:
    return table(HEADER, (_line(ROWS[name], runs, results) for name, runs in results.items()))


def verdict(row: Row, runs: Sequence[Run], results: Mapping[str, Sequence[Run]]) -> str:
    """`runs` are those that count."""
    if row.share_min is None:
        return ""
    share = median(run.share for run in runs)
    is_met, detail = share >= row.share_min, ""
    if row.reached_by:
        reached = median(run.reached_at for run in runs)
        is_met &= reached <= row.reached_by
        detail = f", reached at {reached:.1f} s" if reached < math.inf else ", never reached"
    if row.same_as:
        if not (others := counted(results.get(row.same_as, []))):
            return f"needs the row `{row.same_as}`"
        difference = share - median(run.share for run in others)
        is_met &= abs(difference) <= SAME
        detail = f", {100 * difference:+.1f} points"
    return ("met" if is_met else "**missed**") + detail


def _target(row: Row) -> str:
    if row.share_min is None:
        return ""
    within = f" within {row.reached_by:g} s" if row.reached_by else ""
    same = f", and within {100 * SAME:g} points of {row.same_as}" if row.same_as else ""
    return f"{row.share_min:.0%}{within}{same}"


def _line(row: Row, runs: Sequence[Run], results: Mapping[str, Sequence[Run]]) -> list[str]:
    faults = [run.fault for run in runs if run.fault]
    void = f"{len(faults)} of {len(runs)} void: {', '.join(sorted({*faults}))}" if faults else ""
    if not (good := counted(runs)):
        return [row.title, *[""] * 5, _target(row), void]
    spread = f" ({good[0].share:.1%} to {good[-1].share:.1%})" if len(good) > 1 else ""
    return [
        row.title,
        f"{median(run.share for run in good):.1%}{spread}",
        f"{median(run.live_rate for run in good):.0f}",
        f"{median(run.message_bytes for run in good):,.0f}",
        f"{median(run.busy for run in good):.0%}",
        f"{median(run.useful for run in good):.1%}",
        _target(row),
        "; ".join(filter(None, [verdict(row, good, results), void])),
    ]

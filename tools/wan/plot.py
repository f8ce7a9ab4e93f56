"""Live deliveries over time, as SVG."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from tools.wan.figures import STEP_SECONDS, Run
from tools.wan.report import counted
from tools.wan.rows import ROWS

#: The other rows' lines would lie on that of `adaptive`.
PANELS = [["activemq", "zero", "static", "adaptive"], ["spike", "two-hops"]]


def plot(results: Mapping[str, Sequence[Run]], path: Path) -> bool:
    """Draw each row's median run. Return whether there was any."""
    runs = {name: good[len(good) // 2] for name in results if (good := counted(results[name]))}
    panels = [shown for panel in PANELS if (shown := [name for name in panel if name in runs])]
    if not runs:
        return False
    panels = panels or [[*runs]]
    figure = Figure(figsize=(4.5 * len(panels), 3.6), layout="constrained")
    top = max(1, *(max(run.series) for run in runs.values()))
    for place, names in enumerate(panels):
        axes = figure.add_subplot(1, len(panels), place + 1)
        for name in names:
            series = runs[name].series
            times = [step * STEP_SECONDS for step in range(len(series))]
            colour = f"C{[*ROWS].index(name)}"
            axes.plot(times, series, label=ROWS[name].title, color=colour, linewidth=1.3)
            if ROWS[name].has_spike:
                axes.axvspan(times[-1] / 3, 2 * times[-1] / 3, color="0.93")
        axes.set(xlabel="seconds of load", ylabel="live deliveries in the last second")
        axes.set(xlim=(0, None), ylim=(-0.02 * top, 1.05 * top))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=len(names) // 2 or 1)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "wan"}):
        figure.savefig(path, metadata={"Date": None})
    return True

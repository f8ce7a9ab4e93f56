import math
from dataclasses import replace

import pytest

from tools.wan.body import Tap, body
from tools.wan.figures import Run, figures
from tools.wan.load import Offer, Trace
from tools.wan.plot import plot
from tools.wan.report import report, verdict
from tools.wan.rows import ROWS

OFFER = Offer("", "", "", rate=200, seconds=10, ttl=2)
RUN = Run(350, 0.95, 1080, 1, 1, 2.5, [0, 100, 350])


def trace_of(delay_of):
    sent = [number / 200 for number in range(2000)]
    return Trace(0, sent, sorted((at + delay_of(n), n) for n, at in enumerate(sent)))


def full_link():
    tap = Tap()
    tap.slices = [(number / 200, 2000, [number]) for number in range(2000)]
    return tap


@pytest.mark.parametrize("size", [1, 7, 999, 1460])
def test_the_tap_finds_each_body_once_however_it_is_sliced(size):
    stream, tap = b"".join(b"frame" + body(number) for number in range(5)), Tap()
    for start in range(0, len(stream), size):
        tap(stream[start : start + size])
    assert tap.between(0, math.inf) == (len(stream), [0, 1, 2, 3, 4])


def test_a_share_counts_only_live_deliveries_against_the_bytes_on_the_wire():
    trace = trace_of(lambda number: 2.101 if number % 4 == 0 else 1.001)
    run = figures(ROWS["adaptive"], OFFER, trace, [full_link()])
    assert (run.live_rate, run.share, run.useful) == (150, 0.75, 0.75)
    assert (run.message_bytes, run.busy, run.reached_at, run.fault) == (2000, 1, math.inf, None)


def test_the_target_is_reached_at_the_end_of_the_first_good_second():
    run = figures(ROWS["adaptive"], OFFER, trace_of(lambda _: 0.501), [full_link()])
    assert (run.share, run.reached_at) == (1, pytest.approx(1.4))


def test_a_load_that_was_late_refused_or_duplicated_does_not_count():
    trace = trace_of(lambda _: 1)
    assert "keep up" in replace(trace, sent=[at * 1.01 for at in trace.sent]).fault(OFFER)
    assert "keep up" in replace(trace, sent=trace.sent[:-1]).fault(OFFER)
    assert "accept" in replace(trace, unconfirmed=1).fault(OFFER)
    assert "twice" in replace(trace, received=[(1, 0), (2, 0)]).fault(OFFER)


@pytest.mark.parametrize(
    ("name", "changes", "expected"),
    [
        ("zero", {}, ""),
        ("static", {"share": 0.9}, "met"),
        ("static", {"share": 0.899}, "**missed**"),
        ("adaptive", {}, "met, reached at 2.5 s"),
        ("adaptive", {"reached_at": 4.1}, "**missed**, reached at 4.1 s"),
        ("far-ahead", {"share": 0.94}, "met, -1.0 points"),
        ("far-ahead", {"share": 0.91}, "**missed**, -4.0 points"),
    ],
)
def test_verdicts(name, changes, expected):
    assert verdict(ROWS[name], [replace(RUN, **changes)], {"adaptive": [RUN]}) == expected


def test_figures_are_withheld_unless_most_runs_count():
    void = replace(RUN, fault="it failed")
    assert "95.0%" not in report({"static": [RUN, void]})
    assert "| 95.0% (95.0% to 95.0%) |" in report({"static": [RUN, RUN, void]})


def test_the_plot_names_the_rows_that_count(tmp_path):
    path = tmp_path / "plot.svg"
    assert plot({"zero": [replace(RUN, fault="it failed")], "spike": [RUN]}, path)
    assert ROWS["spike"].title in path.read_text()
    assert ROWS["zero"].title not in path.read_text()

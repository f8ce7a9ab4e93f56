import pytest

from tools.wan.lane import Lane, Shape

SHAPE = Shape(rate=1000, delay=2, buffer=500)


def test_bytes_wait_for_the_narrow_part_and_then_for_the_delay():
    lane = Lane(SHAPE)
    assert lane.next_due() is None
    lane.put(0, 250, "a")
    lane.put(0, 250, "b")
    assert (lane.next_due(), lane.take(2.2)) == (2.25, [])
    assert lane.take(3) == [(2.25, "a"), (2.5, "b")]


def test_an_idle_lane_saves_up_no_burst():
    lane = Lane(SHAPE)
    lane.put(0, 250, "a")
    lane.put(10, 250, "b")
    assert lane.take(20) == [(2.25, "a"), (12.25, "b")]


def test_the_buffer_is_bounded_and_empties_at_the_rate():
    lane = Lane(SHAPE)
    lane.put(0, 400, "a")
    assert lane.wait_for_room(0, 100) == 0
    assert lane.wait_for_room(0, 300) == pytest.approx(0.2)
    assert lane.wait_for_room(0.25, 300) == 0


def test_a_new_delay_applies_to_what_has_not_left_the_narrow_part():
    lane = Lane(SHAPE)
    lane.put(0, 250, "a")
    lane.put(0, 250, "b")
    lane.set_delay(0.3, 6)
    assert lane.take(10) == [(2.25, "a"), (6.5, "b")]


def test_nothing_overtakes_when_the_delay_falls():
    lane = Lane(SHAPE)
    lane.put(0, 250, "a")
    lane.set_delay(1, 0)
    lane.put(1, 250, "b")
    assert lane.take(2) == []
    assert lane.take(3) == [(2.25, "a"), (2.25, "b")]

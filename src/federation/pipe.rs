//! Measures one direction of a link from the reports of what has arrived: its rate, its round trip,
//! and how long a message takes. From those come the window and the adaptive threshold.
//!
//! The window is a little more than the rate times the round trip, so the link is always full and
//! its queue is short. That queue hides the true round trip, so now and then it is let run dry.

use std::collections::VecDeque;
use std::time::Duration;

use crate::engine::{Now, Tick};
use crate::message::UnixMillis;

const WINDOW_BYTES_FIRST: f64 = 16_384.0;
const WINDOW_BYTES_MIN: f64 = 4096.0;

/// What the window covers beyond the round trip, for a peer that is busy or reports late.
const SLACK: Duration = Duration::from_millis(10);

/// Multiples of what the link holds.
const GAIN_STEADY: f64 = 1.125;
const GAIN_MAX: f64 = 2.0;
const GAIN_DRY: f64 = 0.8;
const GAIN_DRY_AGAIN: f64 = 0.7;

/// Rounds between two dry ones, and rounds for which a rate is believed.
const ROUNDS: usize = 8;

/// A round lasts one round trip, and at least this.
const ROUND_MIN: Duration = Duration::from_millis(40);

/// A round trip this much longer than the queue explains means that the link has changed.
const UNEXPLAINED: f64 = 1.4;

struct Flight {
    sent: Now,
    /// Of all that has been sent, up to its end.
    bytes: u64,
    in_flight_bytes: u64,
}

/// When a transfer arrived.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// Counts all that were sent, from 0.
    pub number: u64,
    /// How long before the report.
    pub held: Duration,
    /// By any steady clock at the other end.
    pub at: Duration,
    /// By our wall clock, as the other end reckons that.
    pub wall: Option<UnixMillis>,
}

/// The least and the most time that transfers took to get there.
#[derive(Clone, Copy)]
struct Delays {
    least: Duration,
    most: Duration,
}

#[derive(Default)]
struct Round {
    began: Tick,
    /// It ends when this transfer has arrived.
    last: u64,
    base_before: Option<Duration>,
    round_trip: Option<Duration>,
    delays: Option<Delays>,
    rate: f64,
    was_full: bool,
    ran_dry: bool,
    is_explained: bool,
}

#[derive(Default)]
pub struct Pipe {
    flights: VecDeque<Flight>,
    sent: u64,
    sent_bytes: u64,
    arrived_bytes: u64,
    /// The round trip without a queue.
    base: Option<Duration>,
    /// The highest of each recent round, in bytes a second.
    rates: VecDeque<f64>,
    /// The last of those, or their median if that is more. So one that is too high is soon gone.
    usual_rate: f64,
    /// Where the next rate is measured from: bytes, and when they were sent and arrived.
    mark: Option<(u64, Tick, Duration)>,
    round: Round,
    last_delays: Option<Delays>,
    rounds_since_dry: usize,
    /// By what fraction the last round raised the rate.
    growth: f64,
    /// The gain, until a transfer has left with no queue before it.
    drying: Option<f64>,
    last_full: Option<Tick>,
    /// When all that has been sent will have left the queue, at the best rate seen.
    busy_until: Tick,
    pub last_arrival: Tick,
}

impl Pipe {
    fn in_flight_bytes(&self) -> u64 {
        self.sent_bytes - self.arrived_bytes
    }

    fn rate(&self) -> f64 {
        self.usual_rate.max(self.round.rate)
    }

    pub fn base(&self) -> Duration {
        self.base.unwrap_or_default()
    }

    /// What the link holds without a queue.
    fn volume(&self) -> f64 {
        self.rate() * self.base().as_secs_f64()
    }

    pub fn window_bytes(&self) -> f64 {
        let least = match self.rates.len() < 2 {
            true => WINDOW_BYTES_FIRST,
            false => WINDOW_BYTES_MIN,
        };
        let gain = (1.0 + 2.5 * self.growth).clamp(GAIN_STEADY, GAIN_MAX);
        let slack = self.rate() * SLACK.as_secs_f64();
        (self.drying.unwrap_or(gain) * self.volume() + slack).max(least)
    }

    pub fn has_room(&self) -> bool {
        (self.in_flight_bytes() as f64) < self.window_bytes()
    }

    /// The number that the next transfer will have.
    pub fn next_number(&self) -> u64 {
        self.sent
    }

    pub fn oldest(&self) -> Option<(u64, Tick)> {
        let first = self.flights.front()?;
        Some((self.sent - self.flights.len() as u64, first.sent.tick))
    }

    pub fn note_sent(&mut self, now: Now, bytes: usize) {
        let in_flight_bytes = self.in_flight_bytes();
        if self.has_room() {
            self.drying = None;
        }
        (self.sent, self.sent_bytes) = (self.sent + 1, self.sent_bytes + bytes as u64);
        self.flights.push_back(Flight {
            sent: now,
            bytes: self.sent_bytes,
            in_flight_bytes,
        });
        let time = Duration::from_secs_f64(bytes as f64 / self.rate().max(1.0));
        self.busy_until = (self.busy_until.max(now.tick) + time).min(now.tick + 2 * self.base());
        self.note_if_full(now.tick);
    }

    fn note_if_full(&mut self, now: Tick) {
        if !self.has_room() {
            (self.last_full, self.round.was_full) = (Some(now), true);
        }
    }

    /// Takes this transfer and all before it to be gone, and returns it. `None` if that is not news.
    pub fn write_off(&mut self, number: u64) -> Option<(Now, u64)> {
        let count = number.checked_sub(self.oldest()?.0)?.saturating_add(1);
        let count = usize::try_from(count)
            .ok()
            .filter(|&count| count <= self.flights.len())?;
        let dry_bytes =
            (self.window_bytes().min(self.volume()) + self.rate() * SLACK.as_secs_f64()) as u64;
        let mut last = None;
        for flight in self.flights.drain(..count) {
            self.round.ran_dry |= flight.in_flight_bytes <= dry_bytes.max(WINDOW_BYTES_MIN as u64);
            self.arrived_bytes = flight.bytes;
            last = Some((flight.sent, flight.in_flight_bytes));
        }
        last
    }

    /// Returns when it was sent, by the wall clock, and its round trip.
    pub fn note_arrived(&mut self, now: Tick, arrival: Arrival) -> Option<(UnixMillis, Duration)> {
        self.note_if_full(now);
        let (sent, in_flight_bytes) = self.write_off(arrival.number)?;
        let round_trip = now.since(sent.tick).saturating_sub(arrival.held);
        let base = *self
            .base
            .insert(self.base.unwrap_or(round_trip).min(round_trip));
        let delay = (arrival.wall).map_or(round_trip - base / 2, |wall| {
            wall.since(sent.wall).min(round_trip)
        });
        let queued = in_flight_bytes as f64 / self.rate().max(1.0);
        let expected = UNEXPLAINED * queued.max(base.as_secs_f64()) + SLACK.as_secs_f64();

        let round = &mut self.round;
        round.is_explained |= round_trip.as_secs_f64() <= expected;
        round.round_trip = Some(round.round_trip.unwrap_or(round_trip).min(round_trip));
        round.delays = Some(Delays {
            least: round.delays.map_or(delay, |own| own.least.min(delay)),
            most: round.delays.map_or(delay, |own| own.most.max(delay)),
        });
        self.last_arrival = now;
        self.measure_rate(sent.tick, arrival.at);
        if arrival.number >= self.round.last && now.since(self.round.began) >= ROUND_MIN {
            self.end_round(now);
        }
        Some((sent.wall, round_trip))
    }

    /// A pause at either end bunches transfers up, so the slower of the two ends counts.
    fn measure_rate(&mut self, sent: Tick, arrived: Duration) {
        let now = (self.arrived_bytes, sent, arrived);
        let mark = *self.mark.get_or_insert(now);
        let time = arrived.saturating_sub(mark.2).max(sent.since(mark.1));
        if time >= (self.base() / 8).max(ROUND_MIN / 2) {
            self.round.rate = (self.round.rate).max((now.0 - mark.0) as f64 / time.as_secs_f64());
            self.mark = Some(now);
        }
    }

    fn end_round(&mut self, now: Tick) {
        let round = std::mem::take(&mut self.round);
        let (round_trip, rate_before) = (round.round_trip.expect("one has arrived"), self.rate());
        // The round after a dry one has only the tail of that, behind a queue that was refilling.
        let is_tail = round.was_full && self.rounds_since_dry == 0;
        if !round.is_explained || (round.ran_dry && !is_tail) {
            self.base = Some(round_trip);
        }
        if !round.is_explained && round.was_full {
            self.rates.clear();
        }
        // A round that did not fill the link shows only that it can do at least so much.
        if round.rate > 0.0
            && (round.was_full || round.rate > rate_before && !self.rates.is_empty())
        {
            self.rates.push_back(round.rate);
        }
        if self.rates.len() > ROUNDS {
            self.rates.pop_front();
        }
        let mut sorted: Vec<_> = self.rates.iter().copied().collect();
        sorted.sort_by(f64::total_cmp);
        let both = sorted.get(sorted.len() / 2).zip(self.rates.back());
        self.usual_rate = both.map_or(0.0, |(median, last)| median.max(*last));
        self.growth = match round.was_full {
            true => round.rate / rate_before.max(1.0) - 1.0,
            false => 0.0,
        };

        self.rounds_since_dry = if round.ran_dry {
            0
        } else {
            self.rounds_since_dry + 1
        };
        let has_shrunk =
            (round.base_before).is_some_and(|before| round_trip < before.mul_f64(0.95));
        if round.was_full && has_shrunk && round.ran_dry {
            self.drying = Some(GAIN_DRY_AGAIN);
        } else if self.rounds_since_dry >= ROUNDS || !round.is_explained && round.was_full {
            self.drying = Some(GAIN_DRY);
        }
        self.last_delays = round.delays;
        (self.round.began, self.round.last, self.round.base_before) = (now, self.sent, self.base);
    }

    /// How long a message that is sent now must have left, to arrive alive.
    ///
    /// A full link takes the oldest message that passes, so there the figure must be generous, and
    /// can be: there are younger ones. A link with room skips only what cannot make it.
    pub fn delay(&self, now: Tick) -> Duration {
        let Some(latest) = self.round.delays.or(self.last_delays) else {
            return Duration::ZERO;
        };
        let was_full_within = |time| self.last_full.is_some_and(|at| now.since(at) < time);
        // A window that has just widened is filled at once, and no report shows that queue yet.
        let queued = match was_full_within(2 * self.base()) {
            true => latest.least + self.busy_until.since(now),
            false => latest.least,
        };
        if self.has_room() && !was_full_within((self.base() / 4).max(2 * SLACK)) {
            return queued;
        }
        let most = latest
            .most
            .max(self.last_delays.map_or(Duration::ZERO, |own| own.most));
        // When the link slows down, the first sign is that reports are overdue.
        let age = self
            .oldest()
            .map_or(Duration::ZERO, |(_, at)| now.since(at));
        most.max(queued).max(age.saturating_sub(self.base() / 2)) * 5 / 4 + 2 * SLACK
    }
}

//! What lies between a queue and its consumers, for a link that brings it messages: how long the
//! rest of their way takes, and how many a second it can carry. More would only die here.

use std::time::Duration;

use super::Queue;
use crate::engine::{Rest, Tick};

const INTERVAL_MIN: Duration = Duration::from_millis(200);

/// While it is skipping, it asks for a little more than it passes on, so that its link stays full.
const SURPLUS: f64 = 1.08;

/// While it is not, it asks for this much more each time, until it gets less than half of that.
const GROWTH: f64 = 1.15;

/// What a message needs beyond the threshold, to wait its turn behind a narrow link.
const WAIT: Duration = Duration::from_millis(150);

#[derive(Default)]
pub struct Outflow {
    at: Tick,
    settled: u64,
    skipped: u64,
    /// Messages a second, smoothed.
    rate: f64,
    rate_max: Option<f64>,
}

impl Queue {
    /// `None` if it has no consumer.
    pub fn rest(&mut self, now: Tick) -> Option<Rest> {
        let takers = self.seats.all().filter(|(_, seat)| !seat.terms.browses);
        let ms = takers.map(|(_, seat)| seat.credit.threshold_ms).min()?;
        let (settled, skipped) = (self.counters().settled, self.seats.skipped);
        let outflow = self.outflow.get_or_insert_with(|| {
            let (at, rest) = (now, Outflow::default());
            Box::new(Outflow {
                at,
                settled,
                skipped,
                ..rest
            })
        });
        outflow.measure(now, settled, skipped);
        let rate_max = outflow.rate_max.filter(|_| ms > 0);
        Some(Rest {
            time: Duration::from_millis(ms.into()) + rate_max.map_or(Duration::ZERO, |_| WAIT),
            rate_max: rate_max.map(|rate| rate.ceil() as u32),
        })
    }
}

impl Outflow {
    fn measure(&mut self, now: Tick, settled: u64, skipped: u64) {
        let time = now.since(self.at);
        if time < INTERVAL_MIN {
            return;
        }
        let rate = (settled - self.settled) as f64 / time.as_secs_f64();
        // A link that is still gathering speed must not be starved.
        let is_rising = rate > 1.4 * self.rate;
        self.rate = 0.75 * self.rate + 0.25 * rate;
        self.rate_max = match skipped > self.skipped && rate > 0.0 && !is_rising {
            true => Some(SURPLUS * self.rate),
            false => (self.rate_max.map(|max| GROWTH * max)).filter(|max| *max < 2.0 * self.rate),
        };
        (self.at, self.settled, self.skipped) = (now, settled, skipped);
    }
}

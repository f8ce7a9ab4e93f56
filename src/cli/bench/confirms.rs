//! How long the broker takes to confirm durable messages, and how many it owes at once.

use std::time::Instant;

use foldhash::HashMap;
use hdrhistogram::Histogram;

use crate::protocol::amqp::client::DeliveryId;

/// Times one producer's messages. A broker may confirm them in any order.
pub struct ConfirmTimer {
    sent: HashMap<DeliveryId, Instant>,
    latency: Histogram<u64>,
}

/// What the producers have seen of confirms over a stretch of the run.
pub struct Confirms {
    /// From when a message was queued for the socket until its confirm was read, in nanoseconds.
    pub latency: Histogram<u64>,
    pub unconfirmed_max: u64,
}

/// It grows as needed, since a thousand producers would otherwise take hundreds of megabytes.
fn histogram() -> Histogram<u64> {
    Histogram::new(3).expect("the precision is valid")
}

impl Default for ConfirmTimer {
    fn default() -> Self {
        Self {
            sent: HashMap::default(),
            latency: histogram(),
        }
    }
}

impl Default for Confirms {
    fn default() -> Self {
        Self {
            latency: histogram(),
            unconfirmed_max: 0,
        }
    }
}

impl ConfirmTimer {
    #[inline]
    pub fn sent(&mut self, id: DeliveryId, now: Instant) {
        self.sent.insert(id, now);
    }

    #[inline]
    pub fn confirmed(&mut self, id: DeliveryId, now: Instant) {
        if let Some(sent) = self.sent.remove(&id) {
            self.latency += (now - sent).as_nanos() as u64;
        }
    }

    /// Hands over the times since the last call.
    pub fn move_into(&mut self, confirms: &mut Confirms) {
        confirms.latency += &self.latency;
        self.latency.reset();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_confirm_is_timed_from_its_own_message_and_handed_over_once() {
        let (mut timer, start) = (ConfirmTimer::default(), Instant::now());
        let at = |ns| start + Duration::from_nanos(ns);
        timer.sent(DeliveryId(u32::MAX), at(0));
        timer.sent(DeliveryId(0), at(100));
        timer.confirmed(DeliveryId(0), at(130));
        timer.confirmed(DeliveryId(u32::MAX), at(500));
        let mut confirms = Confirms::default();
        timer.move_into(&mut confirms);
        timer.move_into(&mut confirms);
        let latency = confirms.latency;
        assert_eq!((latency.len(), latency.min(), latency.max()), (2, 30, 500));
    }
}

//! How far the other broker's clock is ahead of ours.
//!
//! Each exchange bounds that: a transfer arrived after it was sent, and before its report came back.
//! The bounds narrow for as long as they agree. While they allow it, the clocks are taken to agree
//! too, so that a message keeps the very expiry that its producer wrote.

use std::time::Duration;

use crate::message::UnixMillis;

/// Both clocks are read in whole milliseconds.
const ROUNDING_MS: i64 = 2;

#[derive(Default)]
pub struct Skew(Option<(i64, i64)>);

impl Skew {
    /// `arrived` is by the other broker's clock.
    pub fn note(&mut self, sent: UnixMillis, arrived: UnixMillis, round_trip: Duration) {
        let most = (arrived.0.wrapping_sub(sent.0).cast_signed()).saturating_add(ROUNDING_MS);
        let least = most.saturating_sub(round_trip.as_millis() as i64 + 2 * ROUNDING_MS);
        let both = (self.0).map(|(low, high)| (low.max(least), high.min(most)));
        // If they do not agree, a clock has drifted or been set.
        self.0 = both
            .filter(|(low, high)| low <= high)
            .or(Some((least, most)));
    }

    pub fn ms(&self) -> Option<i64> {
        self.0.map(|(low, high)| match (low..=high).contains(&0) {
            true => 0,
            false => low.midpoint(high),
        })
    }
}

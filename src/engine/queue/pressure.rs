//! Holds a backlog to its limits, once the consumers have taken what they can.

use std::time::Duration;

use tracing::warn;

use super::seats::Seats;
use super::stock::Stock;
use crate::config::Eviction;
use crate::engine::{Refusal, Tick};

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    WithinLimit,
    OverSince(Tick),
    /// The grace is used up, until the backlog is empty again.
    Evicting,
}

#[derive(Default)]
pub struct Pressure {
    state: State,
    /// Whether the log has been told, since the backlog was last empty, that it is full.
    has_warned: bool,
}

impl Pressure {
    /// Applies the pending limit. Returns when a grace will run out.
    pub fn trim(
        &mut self,
        now: Tick,
        stock: &mut Stock,
        seats: &Seats,
        is_cut: bool,
    ) -> Option<Tick> {
        if stock.backlog.is_empty() {
            (*self, stock.is_conflating) = (Self::default(), false);
            return None;
        }
        let trim = stock.rules.trim.as_ref()?;
        let (limit, bytes_max) = (
            trim.pending_limit.count(seats.prefetch),
            trim.pending_bytes_max,
        );
        if self.state != State::Evicting && stock.backlog.bytes() <= bytes_max {
            let excess = stock.backlog.len().saturating_sub(limit);
            if excess == 0 {
                self.state = State::WithinLimit;
                return None;
            }
            let socket_grace = match excess as u64 <= seats.credit_in_waiting(is_cut) {
                true => trim.socket_grace,
                false => Duration::ZERO,
            };
            let since = match self.state {
                State::OverSince(since) => since,
                _ => now,
            };
            let deadline = since + socket_grace.max(trim.eviction_grace);
            if now < deadline {
                self.state = State::OverSince(since);
                return Some(deadline);
            }
        }
        self.state = State::Evicting;
        let pick = match trim.eviction {
            Eviction::Oldest => super::Backlog::oldest,
            Eviction::OldestLowestPriority => super::Backlog::oldest_of_lowest_priority,
            Eviction::ByKey(_) => {
                stock.conflate();
                return None;
            }
        };
        while (stock.backlog.len() > limit
            || (stock.backlog.len() > 1 && stock.backlog.bytes() > bytes_max))
            && let Some(place) = pick(&stock.backlog)
        {
            stock.evict(place);
        }
        None
    }

    /// Applies a subscription's hard limits, since it cannot refuse a publisher as a queue does.
    /// Dropping a key would leave it without a price and without knowing, so that is an error.
    pub fn bound(&mut self, stock: &mut Stock) -> Result<(), Refusal> {
        let bytes_max = stock.rules.handling.size_bytes_max;
        if let (Some(keys), Some(trim)) = (stock.key_count(), &stock.rules.trim) {
            if keys > trim.keys_max {
                return Err(Refusal::KeysMax(trim.keys_max));
            }
            if stock.bytes > bytes_max {
                stock.conflate();
            }
            return match stock.bytes > bytes_max {
                true => Err(Refusal::Full(bytes_max)),
                false => Ok(()),
            };
        }
        while stock.bytes > bytes_max
            && let Some(place) = stock.backlog.oldest()
        {
            if !std::mem::replace(&mut self.has_warned, true) {
                let subscription = stock.subscription.as_ref().map(ToString::to_string);
                warn!(
                    subscription,
                    "a subscription has reached `max-size-bytes`, and is losing its oldest messages"
                );
            }
            stock.evict(place);
        }
        Ok(())
    }
}

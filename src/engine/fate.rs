//! What becomes of a delivery once its consumer has spoken. Queues and subscriptions share this.

use std::sync::Arc;
use std::time::Duration;

use super::context::Context;
use super::letters::Reason;
use crate::config::{Handling, Redelivery, Undeliverable};
use crate::message::Message;

const REASON_BYTES_MAX: usize = 1024;

/// What a consumer made of a delivery.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    /// No consumer could take it, for this reason.
    Rejected(Option<Arc<str>>),
    /// The same, with the application's own word for the reason, and a description.
    RejectedAs(Arc<(String, String)>),
    /// Given back unseen.
    Released,
    /// Never sent, since its time was up. That stands even if the clock is then set back, or it
    /// would follow the messages that were sent in its stead.
    Expired,
    /// Given back after an attempt.
    Failed,
    /// This consumer can never take it.
    Undeliverable,
    /// Set aside, until it is asked for by its sequence number.
    Deferred,
}

impl Outcome {
    /// With as much of a client's text as its dead letter keeps.
    pub fn rejected(text: Option<&str>) -> Self {
        Self::Rejected(text.map(|text| text[..text.floor_char_boundary(REASON_BYTES_MAX)].into()))
    }

    pub fn rejects(&self) -> bool {
        matches!(self, Self::Rejected(_) | Self::RejectedAs(_))
    }
}

/// A message's past deliveries. Both counts saturate.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tries {
    /// Those that failed or may have. Consumers are shown this.
    pub deliveries: u16,
    /// Those that count towards the limit.
    pub attempts: u16,
}

pub enum Fate {
    Settled,
    Expired,
    Evicted,
    Dead(Reason),
    Deferred,
    /// To be sent again, after this delay.
    Again(Duration),
}

impl Tries {
    /// Counts the outcome. `is_superseded` says whether the message's key has had a newer one.
    #[inline]
    pub fn decide(
        &mut self,
        cx: &mut Context,
        handling: &Handling,
        message: &Message,
        outcome: &Outcome,
        is_superseded: impl FnOnce() -> bool,
    ) -> Fate {
        match outcome {
            Outcome::Accepted => Fate::Settled,
            Outcome::Expired => Fate::Expired,
            _ if message.is_expired(cx.now.wall) => Fate::Expired,
            Outcome::Rejected(text) => Fate::Dead(Reason::Rejected(text.clone())),
            Outcome::RejectedAs(texts) => Fate::Dead(Reason::Own(texts.clone())),
            Outcome::Deferred => self.defer(),
            Outcome::Undeliverable if handling.undeliverable == Undeliverable::Defer => {
                self.defer()
            }
            Outcome::Undeliverable if handling.undeliverable == Undeliverable::DeadLetter => {
                Fate::Dead(Reason::Undeliverable)
            }
            _ if is_superseded() => Fate::Evicted,
            Outcome::Released => Fate::Again(Duration::ZERO),
            Outcome::Failed | Outcome::Undeliverable => self.fail(cx, handling, message),
        }
    }

    fn defer(&mut self) -> Fate {
        self.deliveries = self.deliveries.saturating_add(1);
        Fate::Deferred
    }

    fn fail(&mut self, cx: &mut Context, handling: &Handling, message: &Message) -> Fate {
        self.deliveries = self.deliveries.saturating_add(1);
        self.attempts = self.attempts.saturating_add(1);
        let limit = handling.redelivery.attempts_max;
        // A dead letter has nowhere further to go, so a limit would only lose it.
        if limit.is_some_and(|max| self.attempts >= max) && !message.is_dead_letter() {
            return Fate::Dead(Reason::Attempts(self.attempts));
        }
        Fate::Again(delay(&handling.redelivery, self.attempts, cx.random.f64()))
    }
}

/// `random` is from 0 to 1.
fn delay(policy: &Redelivery, failure: u16, random: f64) -> Duration {
    let (base, factor) = match failure {
        1 => (policy.initial_delay.unwrap_or(policy.delay), 1.0),
        _ => (policy.delay, policy.multiplier.powi(i32::from(failure) - 1)),
    };
    if base.is_zero() {
        return base;
    }
    let seconds = base.as_secs_f64() * factor * (1.0 + policy.jitter * (2.0 * random - 1.0));
    Duration::try_from_secs_f64(seconds).map_or(policy.delay_max, |own| own.min(policy.delay_max))
}

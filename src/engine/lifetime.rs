//! The time to live that a destination gives a message as it arrives.

use crate::config::Expiry;
use crate::message::{Message, UnixMillis};

/// Whether `limit` can change a message.
pub fn has_rules(policy: &Expiry) -> bool {
    let limits = [policy.ttl_default, policy.ttl_min, policy.ttl_max];
    policy.on_broker_clock || limits.iter().any(Option::is_some)
}

/// A dead letter keeps the time to live that it was sent there with.
#[inline(always)]
pub fn limit(policy: &Expiry, message: Message, now: UnixMillis) -> Message {
    match !has_rules(policy) || message.is_dead_letter() {
        true => message,
        false => apply(policy, message, now),
    }
}

#[inline(never)]
fn apply(policy: &Expiry, message: Message, now: UnixMillis) -> Message {
    // The time of one that has come over a link has been running since its first broker had it.
    let is_new = !message.has_journey();
    let stated = (policy.on_broker_clock && is_new).then(|| message.stated_ttl());
    let ttl = (stated.flatten())
        .or(message.expires_at().map(|time| time.since(now)))
        .or(policy.ttl_default)
        .or(policy.ttl_max);
    let expires_at = ttl.map(|ttl| {
        let ttl = ttl.max(policy.ttl_min.filter(|_| is_new).unwrap_or_default());
        now + ttl.min(policy.ttl_max.unwrap_or(ttl))
    });
    match expires_at == message.expires_at() {
        true => message,
        false => message.with_expiry(expires_at),
    }
}

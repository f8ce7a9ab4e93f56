//! How much a producer may have on its way, in messages and in bytes.
//!
//! Credit is never taken back, since some clients mistake a reduction for a huge grant. A producer is
//! stopped by getting no more.

use super::{HELD_WINDOW_BYTES, PRODUCER_WINDOW};
use crate::config::{Handling, WhenFull};
use crate::engine::context::Context;
use crate::engine::{Route, forwarding};
use crate::message::{Kind, Name};

pub fn window((count_max, bytes_max): (u32, usize), message_bytes: usize) -> u32 {
    (bytes_max / message_bytes).clamp(1, count_max as usize) as u32
}

/// The narrowest of those of the destinations that its messages may enter.
pub fn window_max_for(cx: &Context, route: &Route<Name>) -> (u32, usize) {
    let own = window_max_at(cx, route);
    if !forwarding::has_rules(&cx.config, &route.name) {
        return own;
    }
    let destinations = forwarding::destinations(&cx.config, route.clone(), None);
    let windows = destinations.iter().map(|route| window_max_at(cx, route));
    windows.fold(own, |one, other| (one.0.min(other.0), one.1.min(other.1)))
}

/// What may have to be stopped gets little credit.
fn window_max_at(cx: &Context, route: &Route<Name>) -> (u32, usize) {
    let of = |handling: &Handling| {
        let (count, bytes) = match handling.when_full {
            WhenFull::Block => (
                handling.size_messages_max / 8,
                HELD_WINDOW_BYTES.min(handling.size_bytes_max / 8),
            ),
            _ if cx.keeping.is_some() => (usize::MAX, HELD_WINDOW_BYTES),
            _ => (usize::MAX, usize::MAX),
        };
        let count = count.clamp(1, PRODUCER_WINDOW as usize) as u32;
        (count, handling.producer_window_bytes.unwrap_or(bytes))
    };
    let kinds = [Kind::Queue, Kind::Topic].into_iter();
    let kinds = kinds.filter(|&kind| route.kind.is_none_or(|stated| stated == kind));
    let windows = kinds.map(|kind| of(cx.config.handling(kind, &route.name)));
    windows
        .min_by_key(|&(_, bytes)| bytes)
        .expect("it is of some kind")
}

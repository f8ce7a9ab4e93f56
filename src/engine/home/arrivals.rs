//! The crossings that have reached each destination and that their link might make again, because
//! it has not said that it knows. A durable one is journalled in the batch that has its message.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use crate::engine::context::{Alarm, Context};
use crate::engine::network::names::Internal;
use crate::engine::{Tick, Timer};
use crate::message::{Kind, Name};
use crate::store::{Held, Holder, Item, Key};

/// For one destination. It is four times what a link may have unconfirmed.
const CROSSINGS_MAX: usize = 1 << 16;

const REVIEW_INTERVAL: Duration = Duration::from_mins(10);

struct Crossing {
    number: u64,
    at: Tick,
    is_kept: bool,
}

#[derive(Default)]
struct Seen {
    /// In the store, from its first durable one on.
    key: Option<Key>,
    by_sequence: BTreeMap<u64, Crossing>,
    sequences: HashMap<u64, u64>,
    last_sequence: u64,
}

#[derive(Default)]
pub struct Arrivals {
    destinations: BTreeMap<(Kind, Name), Seen>,
    timer: Timer,
}

impl Arrivals {
    /// Returns false for a repeat.
    pub fn note(
        &mut self,
        cx: &mut Context,
        (kind, name): (Kind, Name),
        number: u64,
        is_kept: bool,
    ) -> bool {
        let seen = self.destinations.entry((kind, name.clone())).or_default();
        if seen.sequences.contains_key(&number) {
            return false;
        }
        if is_kept
            && seen.key.is_none()
            && let Some(name) = Internal::Arrivals(kind, name).name()
        {
            let key = *seen.key.insert(cx.new_key());
            (cx.log().expect("it is kept")).declare(key, &Holder::Queue(name));
        }
        let (sequence, at) = (seen.last_sequence + 1, cx.now.tick);
        if let (true, Some(key), Some(log)) = (is_kept, seen.key, cx.log()) {
            log.put(key, sequence, &Item::of_bytes(number.to_le_bytes().into()));
        }
        seen.insert(
            sequence,
            Crossing {
                number,
                at,
                is_kept,
            },
        );
        seen.drop_oldest_while(cx, |count, _| count > CROSSINGS_MAX);
        (cx.timers).arm(&mut self.timer, at + REVIEW_INTERVAL, Alarm::Arrivals);
        true
    }

    pub fn forget(&mut self, cx: &mut Context, destination: (Kind, Name), numbers: &[u64]) {
        if let Some(seen) = self.destinations.get_mut(&destination) {
            numbers.iter().for_each(|&number| seen.remove(cx, number));
        }
    }

    pub fn forget_all(&mut self, cx: &mut Context, destination: (Kind, Name)) {
        let key = self
            .destinations
            .remove(&destination)
            .and_then(|own| own.key);
        if let (Some(key), Some(log)) = (key, cx.log()) {
            log.delete(key);
        }
    }

    pub fn restore(&mut self, cx: &mut Context, destination: (Kind, Name), held: Held) {
        let (seen, at) = (
            self.destinations.entry(destination).or_default(),
            cx.now.tick,
        );
        seen.key = Some(held.key);
        for (sequence, item) in held.items {
            let number = item.message.payload().first_chunk().copied();
            let (number, is_kept) = (u64::from_le_bytes(number.unwrap_or_default()), true);
            seen.insert(
                sequence,
                Crossing {
                    number,
                    at,
                    is_kept,
                },
            );
        }
        (cx.timers).arm(&mut self.timer, at + REVIEW_INTERVAL, Alarm::Arrivals);
    }

    /// Drops those that a cut has left behind, once no link could still be away with them.
    pub fn review(&mut self, cx: &mut Context) {
        let (now, age_max) = (cx.now.tick, cx.config.limits.link_absence_max);
        self.destinations.retain(|_, seen| {
            seen.drop_oldest_while(cx, |_, oldest| oldest.at + age_max <= now);
            if let (true, Some(key), Some(log)) = (seen.sequences.is_empty(), seen.key, cx.log()) {
                log.delete(key);
            }
            !seen.sequences.is_empty()
        });
        if !self.destinations.is_empty() {
            (cx.timers).arm(&mut self.timer, now + REVIEW_INTERVAL, Alarm::Arrivals);
        }
    }
}

impl Seen {
    fn insert(&mut self, sequence: u64, crossing: Crossing) {
        self.last_sequence = sequence;
        if let Some(earlier) = self.sequences.insert(crossing.number, sequence) {
            self.by_sequence.remove(&earlier);
        }
        self.by_sequence.insert(sequence, crossing);
    }

    fn remove(&mut self, cx: &mut Context, number: u64) {
        if let Some(sequence) = self.sequences.remove(&number)
            && (self.by_sequence.remove(&sequence)).is_some_and(|own| own.is_kept)
            && let (Some(key), Some(log)) = (self.key, cx.log())
        {
            log.settle(key, sequence);
        }
    }

    fn drop_oldest_while(&mut self, cx: &mut Context, goes: impl Fn(usize, &Crossing) -> bool) {
        while let Some((_, oldest)) = self.by_sequence.first_key_value()
            && goes(self.by_sequence.len(), oldest)
        {
            self.remove(cx, oldest.number);
        }
    }
}

//! A shard's timers: a hierarchical wheel with a resolution of one millisecond.
//!
//! Arming, cancelling and firing cost the same however many timers there are. A timer sits at the
//! level of the highest group of bits in which its deadline differs from the wheel's time, and
//! moves down when that slot comes due. It never fires early.

use std::time::Duration;

use slotmap::{SlotMap, new_key_type};

use super::Tick;

const SLOT_BITS: u32 = 6;
const SLOTS: usize = 1 << SLOT_BITS;
/// Enough for every millisecond that a `Tick` can count.
const LEVELS: usize = 8;
const _: () = assert!(u64::MAX / 1_000_000 < 1 << (SLOT_BITS * LEVELS as u32));

new_key_type! { struct NodeId; }

/// One re-armable timer. It stays valid after it has fired or been cancelled.
#[derive(Debug, Default)]
pub struct Timer(NodeId);

struct Node<T> {
    deadline_ms: u64,
    level: u8,
    slot: u8,
    before: Option<NodeId>,
    after: Option<NodeId>,
    event: T,
}

struct Level {
    occupied: u64,
    heads: [Option<NodeId>; SLOTS],
}

pub struct Wheel<T> {
    nodes: SlotMap<NodeId, Node<T>>,
    levels: [Level; LEVELS],
    /// No slot that is in use comes due before this.
    time_ms: u64,
}

impl<T> Default for Wheel<T> {
    fn default() -> Self {
        Self {
            nodes: SlotMap::default(),
            levels: std::array::from_fn(|_| Level {
                occupied: 0,
                heads: [None; SLOTS],
            }),
            time_ms: 0,
        }
    }
}

impl<T> Wheel<T> {
    /// Makes `timer` fire by `deadline`. If it is armed for an earlier time it stays so: owners
    /// look at their own state when a timer fires, and arm it again.
    pub fn arm(&mut self, timer: &mut Timer, deadline: Tick, event: T) {
        let deadline_ms = deadline.since(Tick::ZERO).as_nanos().div_ceil(1_000_000) as u64;
        let armed = self.nodes.get(timer.0);
        if armed.is_some_and(|node| node.deadline_ms <= deadline_ms) {
            return;
        }
        self.cancel(timer);
        timer.0 = self.nodes.insert(Node {
            deadline_ms,
            level: 0,
            slot: 0,
            before: None,
            after: None,
            event,
        });
        self.link(timer.0);
    }

    pub fn cancel(&mut self, timer: &Timer) {
        if self.nodes.contains_key(timer.0) {
            self.unlink(timer.0);
            self.nodes.remove(timer.0);
        }
    }

    /// When `pop` next has something to do. No timer fires before then.
    pub fn next_due(&self) -> Option<Tick> {
        let (_, due_ms) = self.next_slot()?;
        Some(Tick::ZERO + Duration::from_millis(due_ms))
    }

    /// Takes one timer whose deadline has passed.
    pub fn pop(&mut self, now: Tick) -> Option<T> {
        let now_ms = now.since(Tick::ZERO).as_millis() as u64;
        while let Some((head, due_ms)) = self.next_slot().filter(|&(_, due)| due <= now_ms) {
            self.time_ms = due_ms;
            if self.nodes[head].level == 0 {
                self.unlink(head);
                return self.nodes.remove(head).map(|node| node.event);
            }
            // The whole slot moves down at once, so that lower levels always come due first.
            let mut next = Some(head);
            while let Some(id) = next {
                next = self.nodes[id].after;
                self.unlink(id);
                self.link(id);
            }
        }
        self.time_ms = self.time_ms.max(now_ms);
        None
    }

    fn next_slot(&self) -> Option<(NodeId, u64)> {
        let index = self.levels.iter().position(|level| level.occupied != 0)?;
        let level = &self.levels[index];
        let slot = level.occupied.trailing_zeros();
        let shift = index as u32 * SLOT_BITS;
        let lap_start = self.time_ms >> (shift + SLOT_BITS) << (shift + SLOT_BITS);
        let head = level.heads[slot as usize].expect("an occupied slot has a timer");
        Some((head, lap_start + (u64::from(slot) << shift)))
    }

    fn link(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        let due_ms = node.deadline_ms.max(self.time_ms);
        let index = ((due_ms ^ self.time_ms) | 1).ilog2() / SLOT_BITS;
        let slot = (due_ms >> (index * SLOT_BITS)) as usize % SLOTS;
        let level = &mut self.levels[index as usize];
        level.occupied |= 1 << slot;
        (node.level, node.slot) = (index as u8, slot as u8);
        (node.before, node.after) = (None, level.heads[slot].replace(id));
        if let Some(after) = node.after {
            self.nodes[after].before = Some(id);
        }
    }

    fn unlink(&mut self, id: NodeId) {
        let node = &self.nodes[id];
        let (before, after, slot) = (node.before, node.after, usize::from(node.slot));
        let level = &mut self.levels[usize::from(node.level)];
        match before {
            Some(before) => self.nodes[before].after = after,
            None => level.heads[slot] = after,
        }
        if let Some(after) = after {
            self.nodes[after].before = before;
        }
        if level.heads[slot].is_none() {
            level.occupied &= !(1 << slot);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    fn at(ms: u64) -> Tick {
        Tick::ZERO + Duration::from_millis(ms)
    }

    #[test]
    fn a_deadline_within_a_millisecond_is_rounded_up() {
        let mut wheel = Wheel::default();
        wheel.arm(&mut Timer::default(), at(5) + Duration::from_nanos(1), ());
        assert_eq!(wheel.pop(at(5)), None);
        assert_eq!(wheel.pop(at(6)), Some(()));
    }

    #[test]
    fn the_end_of_time_is_a_valid_deadline() {
        let mut wheel = Wheel::default();
        wheel.arm(&mut Timer::default(), Tick::ZERO + Duration::MAX, ());
        assert_eq!(wheel.pop(at(1 << 40)), None);
    }

    proptest! {
        #[test]
        fn timers_fire_exactly_when_a_sorted_map_says(
            steps in prop::collection::vec((0..4u8, 0..16usize, 0..30u32, any::<u64>()), 0..200)
        ) {
            let mut wheel = Wheel::default();
            let mut timers: [Timer; 16] = Default::default();
            let mut model = BTreeMap::new();
            let mut now = 0;
            for (action, id, bits, random) in steps {
                let span = random % (1 << bits);
                match action {
                    0 => {
                        wheel.cancel(&timers[id]);
                        model.remove(&id);
                    }
                    1 => now += span,
                    _ => {
                        let deadline = (now + span).saturating_sub(3);
                        wheel.arm(&mut timers[id], at(deadline), id);
                        let armed = model.entry(id).or_insert(deadline);
                        *armed = deadline.min(*armed);
                    }
                }
                let mut fired: Vec<_> = std::iter::from_fn(|| wheel.pop(at(now))).collect();
                fired.sort_unstable();
                let due = model.extract_if(.., |_, deadline| *deadline <= now);
                prop_assert_eq!(fired, due.map(|(id, _)| id).collect::<Vec<_>>());
                let earliest = model.values().min().map(|&ms| at(ms));
                prop_assert_eq!(wheel.next_due().is_some(), earliest.is_some());
                prop_assert!(wheel.next_due() <= earliest);
                prop_assert!(wheel.next_due().is_none_or(|due| due > at(now)));
            }
        }
    }
}

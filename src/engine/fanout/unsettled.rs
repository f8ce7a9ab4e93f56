//! The deliveries that a subscription has been sent and has not settled.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::rc::Rc;

use super::held::Held;

/// Beside the configured count, so that large messages cannot pin unbounded memory.
const BYTES_MAX: usize = 256 << 20;

pub struct Delivery {
    pub held: Rc<Held>,
    /// Attempts that this consumer has reported as failed.
    pub failures: u32,
}

/// In token order. Settling out of order leaves holes, which are swept once they outnumber the
/// rest, so one delivery that is never settled holds up nothing.
#[derive(Default)]
pub struct Unsettled {
    entries: VecDeque<(u64, Option<Delivery>)>,
    len: usize,
    bytes: usize,
}

impl Unsettled {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn has_room(&self, len_max: usize) -> bool {
        self.len < len_max && self.bytes < BYTES_MAX
    }

    pub fn push(&mut self, token: u64, delivery: Delivery) {
        self.len += 1;
        self.bytes += delivery.held.bytes;
        self.entries.push_back((token, Some(delivery)));
    }

    /// Removes the deliveries among `tokens`, and returns how many there were.
    pub fn take(
        &mut self,
        tokens: RangeInclusive<u64>,
        mut visit: impl FnMut(u64, Delivery),
    ) -> usize {
        let len_before = self.len;
        let first = match self.entries.front() {
            Some((oldest, _)) if oldest >= tokens.start() => 0,
            _ => (self.entries).partition_point(|(token, _)| token < tokens.start()),
        };
        let entries = self.entries.range_mut(first..);
        for (token, entry) in entries.take_while(|(token, _)| token <= tokens.end()) {
            if let Some(delivery) = entry.take() {
                self.len -= 1;
                self.bytes -= delivery.held.bytes;
                visit(*token, delivery);
            }
        }
        while (self.entries.pop_front_if(|(_, entry)| entry.is_none())).is_some() {}
        if self.entries.len() > 2 * self.len {
            self.entries.retain(|(_, entry)| entry.is_some());
        }
        len_before - self.len
    }
}

//! How messages get into a queue's memory: from producers, from its pages, and from the journal.

use tracing::warn;

use super::Stock;
use crate::engine::context::Context;
use crate::engine::fate::Tries;
use crate::engine::queue::backlog::{Entry, Place};
use crate::engine::queue::rules::Overflow;
use crate::engine::spool::Spool;
use crate::engine::{Refusal, Room, lifetime};
use crate::message::{Kind, Message, Name, UnixMillis};
use crate::store::{Held, Item, Items, Position};

/// How much is read back from pages at a time, and in a full broker.
const READ_BYTES_MAX: usize = 1 << 20;
const READ_BYTES_SQUEEZED: usize = 64 << 10;

/// How much is read back before consumers need it.
const READ_AHEAD_BYTES: usize = 4 << 20;

impl Stock {
    pub fn source_number(&mut self, name: &Name) -> u32 {
        if self.sources.first() == Some(name) {
            return 0;
        }
        let number = self.source_numbers.entry(name.clone());
        *number.or_insert_with(|| {
            self.sources.push(name.clone());
            self.sources.len() as u32 - 1
        })
    }

    /// The limit that it has reached.
    #[inline]
    pub fn fullness(&self, cx: &Context) -> Option<Refusal> {
        let handling = &self.rules.handling;
        if self.bytes >= handling.size_bytes_max {
            Some(Refusal::Full(handling.size_bytes_max))
        } else if self.held >= handling.size_messages_max {
            Some(Refusal::TooMany(handling.size_messages_max))
        } else if cx.memory.is_full() && self.is_over_allowance(cx) {
            Some(cx.memory.refusal())
        } else {
            None
        }
    }

    pub fn takes_in_passing(&self, cx: &Context, message: &Message) -> bool {
        self.spool.is_empty()
            && self.fullness(cx).is_none()
            && (self.keys.as_ref()).is_none_or(|keys| keys.newest(0, message, false).is_none())
    }

    /// In a full broker, a queue goes on for as long as its consumers keep up. They may have left
    /// a little that they do not select, or that is not due.
    fn is_over_allowance(&self, cx: &Context) -> bool {
        let waiting_bytes = self.backlog.bytes() + self.later.bytes() + self.deferred.bytes();
        cx.memory.is_hoard(self.bytes)
            || match self.is_awaited {
                true => waiting_bytes > cx.memory.backlog_bytes_max(),
                false => waiting_bytes > 0 || cx.memory.is_exhausted(),
            }
    }

    #[inline]
    pub fn room(&self, cx: &Context, is_durable: bool) -> Room {
        let writes = match (self.fullness(cx), self.rules.overflow) {
            (Some(reason), Overflow::Block) => return Room::Hold(reason),
            (Some(reason), Overflow::Fail) => return Room::Refuse(reason),
            (Some(_), Overflow::Page) => true,
            _ => !self.spool.is_empty() || (is_durable && self.shelf.is_kept),
        };
        match writes.then(|| cx.disk_strain()) {
            Some(Some(reason)) => Room::Hold(reason),
            _ => Room::Enough,
        }
    }

    /// A topic has applied its own times to a subscription's messages.
    #[inline(always)]
    pub fn enter(&mut self, cx: &mut Context, source: u32, mut message: Message) {
        if self.rules.kind == Kind::Queue {
            message = lifetime::limit(&self.rules.handling.expiry, message, cx.now.wall);
        }
        self.counters.entered += 1;
        let due_at = message.due_at(cx.now.wall);
        if (!self.spool.is_empty() || self.fullness(cx).is_some())
            && self.overflows(cx, source, &message, due_at)
        {
            return;
        }
        self.admit(cx, source, message, due_at, false);
    }

    /// `enter`, for a message that has been promised room and has no other copy.
    pub fn take_in(&mut self, cx: &mut Context, source: u32, message: Message) {
        let overflow = self.rules.overflow;
        if overflow == Overflow::Drop {
            self.rules.overflow = Overflow::Block;
        }
        self.enter(cx, source, message);
        self.rules.overflow = overflow;
        self.note_replayable();
    }

    /// Returns each one's sequence number. A page would give it none, so they stay in memory.
    pub fn schedule(
        &mut self,
        cx: &mut Context,
        messages: Vec<Message>,
    ) -> Result<Vec<u64>, Refusal> {
        if let Some(reason) = self.fullness(cx).or(cx.disk_strain()) {
            return Err(reason);
        }
        let enter = |message| {
            let message = lifetime::limit(&self.rules.handling.expiry, message, cx.now.wall);
            let due_at = message.due_at(cx.now.wall);
            self.counters.entered += 1;
            self.admit(cx, 0, message, due_at, false);
            self.next_sequence
        };
        Ok(messages.into_iter().map(enter).collect())
    }

    /// Returns whether the message has been paged or dropped.
    #[inline(never)]
    fn overflows(
        &mut self,
        cx: &mut Context,
        source: u32,
        message: &Message,
        due_at: Option<UnixMillis>,
    ) -> bool {
        self.conflate(cx);
        if let Some(keys) = self.keys.as_ref().filter(|_| due_at.is_none())
            && let Some(newest) = keys.newest(source, message, !self.spool.is_empty())
            && self.backlog.get(newest).is_some()
        {
            return false;
        }
        let is_full = self.fullness(cx).is_some();
        // Nobody can be held back or refused on a dead letter's account.
        let overflow = match (self.rules.overflow, &cx.keeping) {
            (own, _) if own == Overflow::Evict || !message.is_dead_letter() => own,
            (_, Some(_)) => Overflow::Page,
            (_, None) => Overflow::Drop,
        };
        if !self.spool.is_empty() || (is_full && overflow == Overflow::Page) {
            if let Some(keys) = &mut self.keys {
                keys.note_paged(source, message);
            }
            let item = self
                .shelf
                .item(message.clone(), self.source(source), due_at);
            self.paged_dead_letters += u64::from(message.is_dead_letter());
            let page_bytes = self.rules.handling.page_bytes;
            (self.spool).push(cx, page_bytes, &item, self.shelf.keeps(message));
            return true;
        }
        let drops = is_full && overflow == Overflow::Drop;
        if drops && self.counters.discarded == 0 {
            let destination = self.source(source).as_str();
            warn!(
                destination,
                "dropping messages, since there is no room for them"
            );
        }
        self.counters.discarded += u64::from(drops);
        drops
    }

    #[inline(always)]
    fn admit(
        &mut self,
        cx: &mut Context,
        source: u32,
        message: Message,
        due_at: Option<UnixMillis>,
        is_from_pages: bool,
    ) {
        let is_passing = self.is_flowing && due_at.is_none();
        let mut entry = Entry {
            message: if is_passing {
                message
            } else {
                message.into_detached()
            },
            place: self.next_place(),
            source,
            tries: Tries::default(),
        };
        self.charge(cx, &entry);
        if due_at.is_none()
            && self.find_place(cx, &mut entry, is_from_pages)
            && entry.message.has_journey()
        {
            self.guard_successor(cx, &mut entry);
        }
        self.shelf.put(cx, &entry, self.source(source), due_at);
        match due_at {
            Some(due_at) => self.put_off(cx, cx.now.tick_at(due_at), entry),
            None => self.backlog.insert(entry),
        }
    }

    /// Copies what a dispatch has left behind out of the buffers that it arrived in.
    pub fn end_dispatch(&mut self, has_consumers: bool) {
        if self.is_flowing {
            self.backlog.messages_mut().for_each(Message::detach);
        }
        self.is_flowing = has_consumers && self.backlog.is_empty();
    }

    /// Asks for more from the pages, if there is room for it and a use. `is_starved` says that a
    /// consumer can take more and has found nothing.
    pub fn read_pages(&mut self, cx: &mut Context, is_starved: bool) {
        let handling = &self.rules.handling;
        let room_bytes = handling.size_bytes_max.saturating_sub(self.bytes);
        let room = handling.size_messages_max.saturating_sub(self.held);
        let is_worth_it = room_bytes >= READ_BYTES_MAX.min(handling.size_bytes_max / 4)
            && self.backlog.bytes() < READ_AHEAD_BYTES;
        // What is read goes into the journal before its page is freed.
        let is_disk_full = cx.log().is_some_and(|log| log.is_disk_full());
        let bytes_max = match cx.memory.is_full() || is_disk_full {
            true if !is_starved || (cx.memory.is_full() && self.is_over_allowance(cx)) => return,
            true => READ_BYTES_SQUEEZED,
            false => READ_BYTES_MAX,
        };
        if room > 0 && room_bytes > 0 && (is_starved || is_worth_it) {
            // A small message takes about twice as much in memory as in a page.
            self.spool.read(cx, room, bytes_max.min(room_bytes / 2));
        }
    }

    /// A durable message goes to the journal, so that its page can go at once. That costs a second
    /// sequential write, and no straggler keeps a page alive.
    pub fn paged_in(&mut self, cx: &mut Context, items: Items, end: Position) {
        // Or the pages were those of a subscription that has since been emptied.
        if !self.spool.is_reading() {
            return;
        }
        let mut has_kept = false;
        for item in items {
            self.spool.pop(&item);
            let is_letter = item.message.is_dead_letter();
            self.paged_dead_letters = self.paged_dead_letters.saturating_sub(is_letter.into());
            has_kept |= self.shelf.keeps(&item.message);
            let source = item.source.map_or(0, |name| self.source_number(&name));
            self.admit(cx, source, item.message, item.due_at, true);
        }
        let log = cx.log().expect("it has pages");
        log.paged_in(self.shelf.key, end);
        if has_kept {
            self.note_replayable();
            self.spool.pace_if_disk_is_full(cx);
        }
    }

    pub fn restore(&mut self, cx: &mut Context, held: Held) {
        self.spool = Spool::new(held.key, held.paged_count, held.paged_bytes);
        self.counters.entered = held.paged_count;
        for (sequence, item) in held.items {
            let Item {
                message,
                source,
                due_at,
                deliveries,
                attempts,
                ..
            } = item;
            // One that has been tried, or has no time, has had its turn in the schedule.
            let is_scheduled = due_at.is_some_and(|own| own != Item::DEFERRED) && attempts == 0;
            let mut entry = Entry {
                message: if is_scheduled {
                    message
                } else {
                    message.into_due()
                },
                place: Place::new(0, sequence),
                source: source.map_or(0, |name| self.source_number(&name)),
                tries: Tries {
                    deliveries,
                    attempts,
                },
            };
            self.next_sequence = sequence;
            self.counters.entered += 1;
            self.charge(cx, &entry);
            if !entry.message.is_scheduled() {
                self.find_place(cx, &mut entry, true);
            }
            match due_at {
                Some(Item::DEFERRED) => self.set_aside(cx, entry),
                Some(due_at) => self.put_off(cx, cx.now.tick_at(due_at), entry),
                None => self.backlog.insert(entry),
            }
        }
        if self.dead_letters > 0 {
            self.paged_dead_letters = held.paged_count;
        }
        (self.run_through, self.crossed_through) = (self.next_sequence, self.next_sequence);
        // Another broker may know a message by its sequence, so none is given out twice.
        self.next_sequence = self.next_sequence.max(cx.now.sequence_floor());
    }
}

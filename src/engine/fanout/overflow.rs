//! A backlog on a topic that evicts nothing. At the limit it is spooled to pages, loses the newest
//! messages, or has the topic's home hold producers back.

use super::line::Line;
use super::tap::Joint;
use crate::config::{Eviction, WhenFull};
use crate::engine::context::Context;
use crate::engine::envelope::Sink;
use crate::engine::memory::REVIEW_INTERVAL;
use crate::engine::spool::Spool;
use crate::engine::{Envelope, Refusal, Room};
use crate::store::{Item, Items, Position};

/// How much is read back at a time, once less than that is left in memory.
const READ_BYTES: usize = 512 << 10;

impl Joint<'_> {
    /// `None` if the backlog evicts instead, as it must where it cannot page. Once it has pages, it
    /// goes on paging until they are read, whatever a reload says.
    pub fn when_full(&self, cx: &Context) -> Option<WhenFull> {
        let policy = &self.feed.policy;
        match policy.handling.when_full {
            _ if self.tap.spool.is_some() => Some(WhenFull::Page),
            WhenFull::Page if cx.keeping.is_none() => None,
            when_full => (policy.eviction == Eviction::None).then_some(when_full),
        }
    }

    fn is_full(&self, cx: &Context) -> bool {
        let policy = &self.feed.policy;
        let (len, bytes) = (self.tap.line()).map_or((0, 0), |line| (line.len(), line.bytes()));
        // A line is never left empty, so that there is always a message to send or a page to read.
        len >= policy.handling.size_messages_max
            || bytes >= policy.handling.size_bytes_max
            || len >= self.subscription.pending_limit(policy).max(1)
            || (len > 0 && self.subscription.line_bytes >= policy.pending_bytes_max)
            || bytes > cx.memory.backlog_bytes_max()
    }

    /// Returns whether one of this turn's messages has been paged or dropped.
    pub fn overflows(&mut self, cx: &mut Context, when_full: WhenFull, sequence: u64) -> bool {
        match when_full {
            WhenFull::Page if self.tap.spool.is_some() || self.is_full(cx) => {
                let spool = self.tap.spool.get_or_insert_with(|| {
                    let key = cx.new_key();
                    self.spooling.insert(key, self.id);
                    Box::new(Spool::new(key, 0, 0))
                });
                let message = self.feed.fresh.messages_since(sequence).next();
                let item = Item::new(message.expect("it is fresh").clone());
                spool.push(cx, self.feed.policy.handling.page_bytes, &item, false);
                true
            }
            WhenFull::Drop if self.is_full(cx) => {
                self.subscription.counters.discarded += 1;
                true
            }
            _ => false,
        }
    }

    pub fn read_pages(&mut self, cx: &mut Context) {
        let bytes = self.tap.line().map_or(0, Line::bytes);
        if let Some(spool) = self.tap.spool.as_mut().filter(|_| bytes < READ_BYTES) {
            spool.read(cx, usize::MAX, READ_BYTES);
        }
    }

    pub fn paged_in(&mut self, cx: &mut Context, items: Items, end: Position) {
        let mut spool = self.tap.spool.take().expect("it asked to read");
        for item in items {
            let sequence = self.tap.next_sequence - spool.len();
            spool.pop(&item);
            let held = self.feed.fresh.hold_old(&item.message, sequence);
            self.push(held);
        }
        (cx.log().expect("it has pages")).paged_in(spool.key, end);
        let is_empty = spool.is_empty();
        self.tap.spool = Some(spool);
        if is_empty {
            self.drop_spool(cx);
        }
        self.list();
        self.review(cx);
        // Even if all that it read has expired, a consumer may be waiting to hear so.
        self.subscription.offer(cx);
    }

    pub fn drop_spool(&mut self, cx: &mut Context) {
        if let Some(spool) = self.tap.spool.take() {
            self.spooling.remove(&spool.key);
            cx.log().expect("it has pages").delete(spool.key);
        }
    }

    /// Tells the homes when the subscription starts or stops holding producers back.
    pub fn report_room(&mut self, cx: &mut Context) {
        let slow = Refusal::SlowSubscriber;
        let room = match self.when_full(cx) {
            Some(WhenFull::Block) if self.is_full(cx) => Room::Hold(slow),
            Some(WhenFull::Fail) if self.is_full(cx) => Room::Refuse(slow),
            Some(WhenFull::Page) if self.tap.spool.is_some() => {
                cx.disk_strain().map_or(Room::Enough, Room::Hold)
            }
            _ => Room::Enough,
        };
        if room != Room::Enough {
            self.arm(cx, cx.now.tick + REVIEW_INTERVAL);
        }
        if std::mem::replace(&mut self.tap.room, room) != room {
            let ((home, topic), sink) = (self.feed.source, Sink::Plain(self.tap.subscription));
            (cx.post).send(
                home,
                Envelope::Congestion {
                    sink,
                    topic: Some(topic),
                    room,
                },
            );
        }
    }
}

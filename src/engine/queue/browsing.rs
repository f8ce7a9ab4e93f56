//! A browser's way through a queue's pages, once it has seen what is in memory.

use std::collections::VecDeque;

use slotmap::Key as _;

use super::seat::Seat;
use super::stock::Stock;
use crate::engine::SeatId;
use crate::engine::context::Context;
use crate::message::Message;
use crate::store::{Items, Position};

const READ_BYTES_MAX: usize = 256 << 10;

#[derive(Default)]
pub struct Browsing {
    messages: VecDeque<Message>,
    from: Option<Position>,
    stage: Stage,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Showing,
    Reading,
    AtEnd,
}

impl Browsing {
    pub fn is_at_end(&self) -> bool {
        self.stage == Stage::AtEnd
    }

    pub fn receive(&mut self, items: Items, end: Position) {
        self.messages.extend(items.map(|item| item.message));
        self.from = Some(end);
        self.stage = match self.messages.is_empty() {
            true => Stage::AtEnd,
            false => Stage::Showing,
        };
    }
}

impl Seat {
    pub fn browse_pages(&mut self, cx: &mut Context, id: SeatId, stock: &Stock) {
        let mut browsing = self.browsing.take().unwrap_or_default();
        while self.has_room()
            && let Some(message) = browsing.messages.pop_front()
        {
            let selector = self.selector.as_ref();
            if !message.is_scheduled()
                && !message.is_expired(cx.now.wall)
                && selector.is_none_or(|own| own.matches(&message, 0))
            {
                self.hand(cx, stock, (0, 0), message);
            }
        }
        self.flush(cx);
        if browsing.stage == Stage::Showing && browsing.messages.is_empty() {
            browsing.stage = Stage::Reading;
            let log = cx.log().expect("it has pages");
            log.peek(
                stock.spool.key,
                browsing.from,
                READ_BYTES_MAX,
                id.data().as_ffi(),
            );
        }
        if browsing.is_at_end() && stock.spool.is_empty() {
            // It has seen whatever has been read back meanwhile.
            (self.cursor.get_or_insert_default()).skip_through(stock.next_sequence);
        } else {
            self.browsing = Some(browsing);
        }
    }
}

//! The topics that feed a named subscription or a virtual topic's queue, and which it must tell
//! when it is full.

use crate::engine::context::Context;
use crate::engine::envelope::Sink;
use crate::engine::memory::REVIEW_INTERVAL;
use crate::engine::queue::Queue;
use crate::engine::{Envelope, Room, ShardId, Tick};
use crate::message::Pattern;

pub struct Supply {
    pub sink: Sink,
    pub topics: Pattern,
    /// What their homes were last told.
    room: Room,
}

impl Supply {
    pub fn new(sink: Sink, topics: Pattern) -> Self {
        let room = Room::Enough;
        Self { sink, topics, room }
    }

    /// Returns when to look again.
    pub fn report_room(&mut self, cx: &mut Context, queue: &Queue) -> Option<Tick> {
        let room = queue.room(cx, false);
        if std::mem::replace(&mut self.room, room) != room {
            let (sink, topic) = (self.sink, None);
            self.tell_homes(cx, || Envelope::Congestion { sink, topic, room });
        }
        (room != Room::Enough).then(|| cx.now.tick + REVIEW_INTERVAL)
    }

    pub fn end(&self, cx: &mut Context) {
        self.tell_homes(cx, || Envelope::Unsubscribe { sink: self.sink });
    }

    /// Its topic is here, or a wildcard's anywhere.
    fn tell_homes(&self, cx: &mut Context, envelope: impl Fn() -> Envelope) {
        match self.topics.exact() {
            Some(_) => cx.post.send(cx.shard, envelope()),
            None => ShardId::all(cx.shards).for_each(|home| cx.post.send(home, envelope())),
        }
    }
}

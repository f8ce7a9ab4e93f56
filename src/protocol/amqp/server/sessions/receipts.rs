//! The answers to a peer that settles second (2.6.12). It may forget a message once it has ours,
//! so that waits until its outcome is on disk.

use crate::codec::amqp::{Disposition, write_frame};
use crate::engine::{ClientId, Engine, LinkId, Owner};

#[derive(Default)]
pub struct Receipts {
    /// Frames, each with its channel: those that the engine's next `Kept` covers, and later ones.
    asked: Vec<(u16, Vec<u8>)>,
    later: Vec<(u16, Vec<u8>)>,
    is_waiting: bool,
}

impl Receipts {
    pub fn answer(
        &mut self,
        engine: &mut Engine,
        client: ClientId,
        out: &mut Vec<u8>,
        channel: u16,
        answer: &Disposition<'_>,
    ) {
        let start = out.len();
        write_frame(out, channel, answer);
        if self.is_waiting {
            self.later.push((channel, out.split_off(start)));
        } else if engine.await_disk(Owner::Link(client, LinkId::default())) {
            self.is_waiting = true;
            self.asked.push((channel, out.split_off(start)));
        }
    }

    pub fn kept(&mut self, engine: &mut Engine, client: ClientId, out: &mut Vec<u8>) {
        out.extend(self.asked.drain(..).flat_map(|(_, frame)| frame));
        std::mem::swap(&mut self.asked, &mut self.later);
        self.is_waiting =
            !self.asked.is_empty() && engine.await_disk(Owner::Link(client, LinkId::default()));
    }

    pub fn forget(&mut self, channel: u16) {
        self.asked.retain(|(own, _)| *own != channel);
        self.later.retain(|(own, _)| *own != channel);
    }
}

//! Bytes waiting for the socket, and the run of settlements that will share one disposition.

use super::{CHANNEL, DeliveryId, Outcome};
use crate::codec::amqp::{Disposition, Role, write_frame};

#[derive(Default)]
pub(super) struct Output {
    bytes: Vec<u8>,
    sent_bytes: usize,
    run: Option<Run>,
}

struct Run {
    first: u32,
    last: u32,
    outcome: Outcome,
}

impl Output {
    /// The buffer to append frames to. Settlements made so far go first, so that they are not
    /// overtaken by a detach or a close.
    #[inline]
    pub fn frames(&mut self) -> &mut Vec<u8> {
        if self.run.is_some() {
            self.write_run();
        }
        &mut self.bytes
    }

    #[inline]
    pub fn settle(&mut self, DeliveryId(id): DeliveryId, outcome: Outcome) {
        match &mut self.run {
            Some(run) if run.last.wrapping_add(1) == id && run.outcome == outcome => run.last = id,
            _ => {
                self.write_run();
                self.run = Some(Run {
                    first: id,
                    last: id,
                    outcome,
                });
            }
        }
    }

    #[inline]
    pub fn unsent(&mut self) -> &[u8] {
        let sent_bytes = self.sent_bytes;
        &self.frames()[sent_bytes..]
    }

    pub fn is_empty(&self) -> bool {
        self.run.is_none() && self.sent_bytes == self.bytes.len()
    }

    pub fn advance(&mut self, bytes: usize) {
        self.sent_bytes += bytes;
        // Moving the rest only when it is the smaller part keeps the cost per byte constant.
        if self.sent_bytes >= self.bytes.len() / 2 {
            self.bytes.drain(..self.sent_bytes);
            self.sent_bytes = 0;
        }
    }

    fn write_run(&mut self) {
        if let Some(Run {
            first,
            last,
            outcome,
        }) = self.run.take()
        {
            let disposition = Disposition {
                role: Role::Receiver,
                first,
                last: Some(last),
                settled: true,
                state: Some(outcome.into()),
                batchable: false,
            };
            write_frame(&mut self.bytes, CHANNEL, &disposition);
        }
    }
}

//! Messages that wait outside a destination until it has room, unconfirmed and in their order.

use std::collections::VecDeque;

use super::admission::{Admission, Deferred, Numbers};
use super::{Home, Target};
use crate::engine::Envelope;
use crate::engine::context::Context;
use crate::engine::envelope::ProducerAddress;
use crate::engine::transactions::STAGED_BYTES;
use crate::message::Message;

/// One producer's messages that wait for room, with their numbers. It is never empty.
pub type Parked = VecDeque<(Numbers, Deferred)>;

impl Home {
    #[cold]
    pub(super) fn park(
        &mut self,
        cx: &mut Context,
        producer: ProducerAddress,
        numbers: Numbers,
        target: Target,
        message: Message,
    ) {
        self.parked_bytes += STAGED_BYTES + message.bytes();
        let deferred = self.defer(cx, producer, target, message);
        let parked = self.parked.entry(producer).or_insert_with(|| {
            cx.post.send(producer.0, Envelope::Parked(producer.1));
            Parked::new()
        });
        parked.push_back((numbers, deferred));
    }

    /// For a link's connection that has ended. Its broker still has these messages.
    pub(super) fn drop_parked(&mut self, cx: &Context, producer: ProducerAddress) {
        for (_, deferred) in self.parked.remove(&producer).into_iter().flatten() {
            self.uncharge_parked(cx, &deferred);
        }
    }

    fn uncharge_parked(&mut self, cx: &Context, deferred: &Deferred) {
        self.parked_bytes -= STAGED_BYTES + deferred.message.bytes();
        cx.memory.release(STAGED_BYTES + deferred.message.bytes());
    }

    pub(super) fn unpark(
        &mut self,
        cx: &mut Context,
        producer: ProducerAddress,
        mut parked: Parked,
    ) {
        while let Some(((number, numbered), deferred)) = parked.pop_front() {
            let admission = self
                .check_inlet(producer, &deferred.message)
                .and_then(|()| {
                    self.admit_message(cx, (producer, number), deferred.target, &deferred.message)
                });
            if admission == Ok(Admission::Later) {
                parked.push_front(((number, numbered), deferred));
                self.parked.insert(producer, parked);
                return;
            }
            self.uncharge_parked(cx, &deferred);
            match admission {
                Ok(_) => {
                    if numbered.is_none_or(|own| self.note_late_entry(cx, own, &deferred)) {
                        self.put_deferred(cx, deferred);
                    }
                }
                Err(reason) => {
                    numbered.inspect(|&own| self.repeats.refused(own));
                    let refused = Envelope::Refused {
                        producer: producer.1,
                        number,
                        transaction: None,
                        reason,
                    };
                    cx.post.send(producer.0, refused);
                }
            }
        }
        cx.post.send(producer.0, Envelope::Unparked(producer.1));
    }
}

//! Sending inside a local transaction (4.4.1).

use super::terminus::Terminus;
use super::{CHANNEL, Client, Link, Settle};
use crate::codec::amqp::{Reader, Transfer, TransferHead, Value, Writer, descriptor, write_frame};

impl Client {
    /// A sender for the messages that declare and discharge transactions.
    pub fn attach_coordinator(&mut self) -> Link {
        self.add_link(Terminus::Coordinator, Settle::Acknowledged)
    }

    /// From now on, what `link` sends belongs to the transaction `id`.
    pub fn enlist(&mut self, link: Link, id: &[u8]) {
        let mut encoded = Vec::new();
        Writer::new(&mut encoded).described(descriptor::TRANSACTIONAL_STATE, |state| {
            state.list(|fields| fields.value(Value::Binary(id)));
        });
        if let Some(state) = self.links.get_mut(link) {
            state.transactional_state = Some(encoded);
        }
    }
}

/// As [`TransferHead::write`], with an encoded `state`. The head grows by [`extra_bytes_max`].
#[cold]
pub(super) fn write_head(
    out: &mut Vec<u8>,
    head: TransferHead,
    state: &[u8],
    payload_bytes: usize,
) {
    let Ok(Value::Described(state)) = Reader::new(state).value() else {
        unreachable!("`enlist` wrote a described value");
    };
    let tag = head.delivery_id.to_be_bytes();
    let transfer = Transfer {
        handle: head.handle,
        delivery_id: Some(head.delivery_id),
        delivery_tag: Some(&tag),
        message_format: Some(0),
        settled: head.settled,
        more: head.more,
        state: Some(state),
        ..Transfer::default()
    };
    let start = out.len();
    write_frame(out, CHANNEL, &transfer);
    let frame_bytes = (out.len() - start + payload_bytes) as u32;
    out[start..start + 4].copy_from_slice(&frame_bytes.to_be_bytes());
}

/// The state, the field before it, and the wider form of the list around them.
pub(super) fn extra_bytes_max(state: &[u8]) -> usize {
    state.len() + 7
}

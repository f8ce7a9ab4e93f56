//! Sending links: credit (2.6.7), transfers and their outcomes.

use super::handshake::Phase;
use super::link::Stage;
use super::{CHANNEL, Client, DeliveryId, Event, Link, SendError, Settle, transaction};
use crate::codec::amqp::{
    ContinuationHead, DeliveryState, Disposition, Flow, Role, TransferHead, write_frame,
};
use crate::protocol::amqp::window::allowance_left;

/// The end of a message for which the session's window had no room.
pub(super) struct Remainder {
    pub link: Link,
    bytes: Vec<u8>,
    sent_bytes: usize,
}

impl Client {
    /// Whether credit and the session's window allow another message. The caller decides how much
    /// may wait in [`Client::poll_transmit`].
    #[inline]
    pub fn can_send(&self, link: Link) -> bool {
        self.check_sendable(link).is_ok()
    }

    /// Sends an encoded message. On an acknowledged link, [`Event::Settled`] follows.
    #[inline]
    pub fn send(&mut self, link: Link, message: &[u8]) -> Result<DeliveryId, SendError> {
        self.check_sendable(link)?;
        let state = &mut self.links[link];
        if message.len() as u64 > state.message_bytes_max {
            return Err(SendError::TooLarge {
                got: message.len(),
                max: state.message_bytes_max,
            });
        }
        state.credit -= 1;
        state.delivery_count = state.delivery_count.wrapping_add(1);
        let id = DeliveryId(self.next_delivery_id);
        self.next_delivery_id = id.0.wrapping_add(1);
        let settled = state.settle == Settle::Presettled;
        if !settled {
            self.unsettled.push_back((id, link));
        }

        let transactional_state = state.transactional_state.as_deref();
        let head_bytes =
            TransferHead::BYTES + transactional_state.map_or(0, transaction::extra_bytes_max);
        let room = self.peer.frame_bytes_max.saturating_sub(head_bytes);
        let (first, rest) = message.split_at(message.len().min(room));
        let head = TransferHead {
            channel: CHANNEL,
            handle: state.handle,
            delivery_id: id.0,
            settled,
            more: !rest.is_empty(),
        };
        let out = self.output.frames();
        match transactional_state {
            None => head.write(out, first.len()),
            Some(state) => transaction::write_head(out, head, state, first.len()),
        }
        out.extend_from_slice(first);
        self.window.sent(1);
        if !rest.is_empty() {
            let bytes = self.write_continuations(link, rest).to_vec();
            self.remainder = (!bytes.is_empty()).then_some(Remainder {
                link,
                bytes,
                sent_bytes: 0,
            });
        }
        Ok(id)
    }

    /// Messages sent whose outcome has not come, or that wait in part for the session's window.
    pub fn unfinished(&self) -> usize {
        let waiting = self.remainder.as_ref();
        let presettled = waiting
            .is_some_and(|remainder| self.links[remainder.link].settle == Settle::Presettled);
        self.unsettled.len() + usize::from(presettled)
    }

    #[inline]
    fn check_sendable(&self, link: Link) -> Result<(), SendError> {
        let state = self.links.get(link).ok_or(SendError::Detached)?;
        if state.role != Role::Sender
            || state.stage == Stage::Detaching
            || matches!(self.phase, Phase::Closing | Phase::Closed)
        {
            return Err(SendError::Detached);
        }
        // While there is a remainder the window is shut, so nothing can overtake it.
        if state.credit == 0 || self.window.sendable_frames() == 0 {
            return Err(SendError::Blocked);
        }
        Ok(())
    }

    /// Returns what the session's window had no room for.
    fn write_continuations<'m>(&mut self, link: Link, mut rest: &'m [u8]) -> &'m [u8] {
        let handle = self.links[link].handle;
        while !rest.is_empty() && self.window.sendable_frames() > 0 {
            let part;
            (part, rest) = rest.split_at(
                rest.len()
                    .min(self.peer.frame_bytes_max - ContinuationHead::BYTES),
            );
            let out = self.output.frames();
            ContinuationHead {
                channel: CHANNEL,
                handle,
                more: !rest.is_empty(),
            }
            .write(out, part.len());
            out.extend_from_slice(part);
            self.window.sent(1);
        }
        rest
    }

    pub(super) fn send_remainder(&mut self) {
        if let Some(mut remainder) = self.remainder.take() {
            let left = self
                .write_continuations(remainder.link, &remainder.bytes[remainder.sent_bytes..])
                .len();
            remainder.sent_bytes = remainder.bytes.len() - left;
            self.remainder = (left > 0).then_some(remainder);
        }
    }

    pub(super) fn handle_sender_flow(&mut self, link: Link, flow: &Flow<'_>) {
        let state = &mut self.links[link];
        if let Some(granted) = flow.link_credit.filter(|_| state.stage == Stage::Attached) {
            let seen = flow.delivery_count.unwrap_or(self.options.first_id);
            state.credit = allowance_left(granted, seen, state.delivery_count);
        }
        // No message ever waits here for credit, so a drain is answered at once.
        state.draining = flow.drain;
        if flow.drain {
            state.delivery_count = state
                .delivery_count
                .wrapping_add(std::mem::take(&mut state.credit));
        }
        if flow.drain || flow.echo {
            self.write_link_flow(link);
        }
    }

    pub(super) fn handle_disposition(
        &mut self,
        disposition: &Disposition<'_>,
        on_event: &mut dyn FnMut(Event<'_>),
    ) {
        let state = disposition.state.as_ref();
        let decided =
            disposition.settled || !matches!(state, None | Some(DeliveryState::Received(_)));
        if disposition.role != Role::Receiver || !decided {
            return;
        }
        // Ids wrap, so they are compared by their distance from the range's start.
        let distance = |id: u32| id.wrapping_sub(disposition.first).cast_signed();
        let last = distance(disposition.last.unwrap_or(disposition.first));
        let start = self
            .unsettled
            .partition_point(|&(id, _)| distance(id.0) < 0);
        let count = self
            .unsettled
            .range(start..)
            .take_while(|&&(id, _)| distance(id.0) <= last)
            .count();
        for (id, link) in self.unsettled.drain(start..start + count) {
            on_event(Event::Settled { link, id, state });
        }
        if !disposition.settled {
            let answer = Disposition {
                role: Role::Sender,
                settled: true,
                state: None,
                ..*disposition
            };
            write_frame(self.output.frames(), CHANNEL, &answer);
        }
    }
}

//! Writes one link's deliveries as transfers (2.7.5).

use std::rc::Rc;

use bytes::Bytes;

use super::session::Session;
use crate::codec::amqp::{Header, Transfer, TransferHead, write_frame_with};
use crate::engine::{Frames, Outgoing, Outlet};
use crate::message::{Message, UnixMillis};
use crate::protocol::gather::{Gather, Shared};

/// More than a first frame takes beside its payload, with a tag of 16 bytes.
const TAGGED_HEAD_BYTES_MAX: usize = 64;

pub struct Transfers<'a> {
    pub session: &'a mut Session,
    pub out: &'a mut Gather,
    pub room: usize,
    pub now: UnixMillis,
    pub handle: u32,
    pub settled: bool,
    pub message_bytes_max: usize,
    /// The size of a message that was beyond that limit. Nothing is sent after one.
    pub oversized: Option<usize>,
}

impl Outlet for Transfers<'_> {
    #[inline]
    fn has_room(&self) -> bool {
        self.out.len() < self.room
            && self.session.window.sendable_frames() > 0
            && self.session.unfinished.is_none()
            && self.oversized.is_none()
    }

    #[inline(always)]
    fn send(&mut self, outgoing: Outgoing<'_>) -> Option<u64> {
        // No call is given the whole of `outgoing`, or it would be written to memory each time.
        match outgoing.message.is_foreign() {
            true => self.send_converted(&outgoing.view().amqp(), outgoing.failures),
            false => self.transfer(outgoing.message, outgoing.failures),
        }
    }

    #[inline]
    fn encode(&self, message: &Message, out: &mut Vec<u8>) -> bool {
        if !message.is_foreign() {
            let (lead, payload) = (Lead::of(message, 0, self.now), message.payload());
            lead.write(out, self.head(0, false), payload.len());
            out.extend_from_slice(payload);
        }
        !message.is_foreign()
    }

    #[inline]
    fn send_frames<'a>(&mut self, frames: impl FnOnce(&Self) -> Option<Frames<'a>>) -> usize {
        let frames = self.has_room().then(|| frames(self)).flatten();
        frames.map_or(0, |frames| self.address_frames(frames))
    }
}

/// What a delivery has before the message's payload.
struct Lead<'a> {
    message: &'a Message,
    header: Option<Header>,
    bytes: usize,
}

impl<'a> Lead<'a> {
    #[inline(always)]
    fn of(message: &'a Message, failures: u32, now: UnixMillis) -> Self {
        let header = message.amqp_header(failures, now);
        Self {
            message,
            header,
            bytes: header.map_or(0, |header| header.encoded_bytes()) + message.amqp_prefix_bytes(),
        }
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>, head: TransferHead, payload_bytes: usize) {
        head.write(out, self.bytes + payload_bytes);
        if let Some(header) = self.header {
            header.write(out);
        }
        self.message.write_amqp_prefix(out);
    }
}

impl Transfers<'_> {
    #[inline(always)]
    fn head(&self, id: u64, more: bool) -> TransferHead {
        TransferHead {
            channel: self.session.channel,
            handle: self.handle,
            delivery_id: id as u32,
            settled: self.settled,
            more,
        }
    }

    #[inline(never)]
    fn address_frames(&mut self, frames: Frames<'_>) -> usize {
        if frames.frame_bytes_most > self.session.frame_bytes_max
            || frames.frame_bytes_most - TransferHead::BYTES > self.message_bytes_max
        {
            return 0;
        }
        let mut head = self.head(self.session.deliveries.next_id, false);
        let mut address = |frame: &mut [u8]| {
            head.address(frame);
            head.delivery_id = head.delivery_id.wrapping_add(1);
        };
        let (starts, room) = (
            &frames.bounds[..frames.bounds.len() - 1],
            self.room - self.out.len(),
        );
        let count = (starts.partition_point(|start| ((start - starts[0]) as usize) < room))
            .min(self.session.window.sendable_frames() as usize);
        let all = starts[0] as usize..frames.bounds[count] as usize;
        if self.out.would_share(all.len())
            && let Some(bytes) = Rc::get_mut(frames.bytes)
        {
            (starts[..count].iter()).for_each(|&start| address(&mut bytes[start as usize..]));
            self.out.share(Shared::Frames(frames.bytes.clone(), all));
        } else {
            // One copy of them all is no faster, and at some alignments is many times slower on AMD.
            for &[start, end] in frames.bounds[..=count].array_windows() {
                let (before, out) = (self.out.own.len(), &mut self.out.own);
                out.extend_from_slice(&frames.bytes[start as usize..end as usize]);
                address(&mut out[before..]);
            }
        }
        self.session.deliveries.next_id += count as u64;
        self.session.window.sent(count as u32);
        count
    }

    #[inline(always)]
    fn transfer(&mut self, message: &Message, failures: u32) -> Option<u64> {
        let session = &mut *self.session;
        let (lead, payload) = (Lead::of(message, failures, self.now), message.payload());
        if lead.bytes + payload.len() > self.message_bytes_max {
            self.oversized = Some(lead.bytes + payload.len());
            return None;
        }
        let Some(fits) = (session.frame_bytes_max - TransferHead::BYTES).checked_sub(lead.bytes)
        else {
            return self.send_in_one_piece(message, failures);
        };
        let id = session.deliveries.next_id;
        session.deliveries.next_id += 1;
        session.window.sent(1);

        let first_bytes = payload.len().min(fits);
        let head = self.head(id, first_bytes < payload.len());
        lead.write(&mut self.out.own, head, first_bytes);
        self.out.add_payload(payload, first_bytes);
        if head.more {
            self.continue_delivery(message, first_bytes);
        }
        Some(id)
    }

    #[inline(never)]
    fn send_converted(&mut self, message: &Message, failures: u32) -> Option<u64> {
        self.transfer(message, failures)
    }

    /// Sends a message that has been put together for this delivery alone.
    pub fn send_encoded(&mut self, tag: &[u8], mut encoded: Bytes) -> Option<u64> {
        if encoded.len() > self.message_bytes_max {
            self.oversized = Some(encoded.len());
            return None;
        }
        let session = &mut *self.session;
        let id = session.deliveries.next_id;
        session.deliveries.next_id += 1;
        session.window.sent(1);
        let first = encoded.split_to(
            encoded
                .len()
                .min(session.frame_bytes_max - TAGGED_HEAD_BYTES_MAX),
        );
        let transfer = Transfer {
            handle: self.handle,
            delivery_id: Some(id as u32),
            delivery_tag: Some(tag),
            message_format: Some(0),
            settled: self.settled,
            more: !encoded.is_empty(),
            ..Transfer::default()
        };
        write_frame_with(&mut self.out.own, session.channel, &transfer, &first);
        if transfer.more {
            session.unfinished = Some((self.handle, encoded));
            session.finish_delivery(self.out, self.room);
        }
        Some(id)
    }

    /// For properties that are larger than a frame: only a payload can be split.
    #[cold]
    fn send_in_one_piece(&mut self, message: &Message, failures: u32) -> Option<u64> {
        self.send_converted(&message.to_amqp(), failures)
    }

    #[inline(never)]
    fn continue_delivery(&mut self, message: &Message, sent_bytes: usize) {
        let rest = message.payload().slice(sent_bytes..);
        self.session.unfinished = Some((self.handle, rest));
        if !self.session.finish_delivery(self.out, self.room)
            && let Some((_, rest)) = &mut self.session.unfinished
        {
            // It may now wait for a long time.
            let sent_bytes = message.payload().len() - rest.len();
            *rest = message.detached().payload().slice(sent_bytes..);
        }
    }
}

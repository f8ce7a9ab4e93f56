//! One session (2.5): its window, its links' handles, and its outgoing deliveries.

use std::collections::BTreeMap;
use std::rc::Rc;

use bytes::{Buf, Bytes};

use super::deliveries::Deliveries;
use super::fault::{Failure, Fault};
use crate::codec::amqp::{
    Attach, Begin, ContinuationHead, DeliveryState, Disposition, Flow, Header, Rejected, Role,
    Transfer, TransferHead, write_frame, write_frame_with,
};
use crate::engine::{Frames, LinkId, Outgoing, Outlet};
use crate::message::{Message, UnixMillis};
use crate::protocol::amqp::window::{SessionWindow, WINDOW_FRAMES_MAX};
use crate::protocol::gather::{Gather, Shared};

/// Larger frames gain nothing, and would have to be serialised whole for a socket that is full.
const OUTGOING_FRAME_BYTES_MAX: u32 = 64 << 10;

/// More than a first frame takes beside its payload, with a tag of 16 bytes.
const TAGGED_HEAD_BYTES_MAX: usize = 64;

/// Channels and handles are the ones that the peer chose, in both directions.
pub struct Session {
    pub channel: u16,
    pub window: SessionWindow,
    pub links: BTreeMap<u32, LinkId>,
    pub deliveries: Deliveries,
    /// Consumers that have messages and wait for the peer's window.
    pub stalled: Vec<LinkId>,
    frame_bytes_max: usize,
    /// The handle and the rest of a delivery that takes more frames than there was room for.
    unfinished: Option<(u32, Bytes)>,
}

impl Session {
    pub fn begin(channel: u16, begin: &Begin<'_>, frame_bytes_max: u32, out: &mut Vec<u8>) -> Self {
        // Link credit is what holds a producer back.
        let mut window = SessionWindow::new(0, WINDOW_FRAMES_MAX);
        let reply = Begin {
            remote_channel: Some(channel),
            ..window.begin()
        };
        window.handle_begin(begin);
        write_frame(out, channel, &reply);
        Self {
            channel,
            window,
            links: BTreeMap::new(),
            deliveries: Deliveries::default(),
            stalled: Vec::new(),
            frame_bytes_max: frame_bytes_max.min(OUTGOING_FRAME_BYTES_MAX) as usize,
            unfinished: None,
        }
    }

    pub fn write_link_flow(&mut self, out: &mut Vec<u8>, link: LinkFlow) {
        let flow = Flow {
            handle: Some(link.handle),
            delivery_count: Some(link.delivery_count),
            link_credit: Some(link.credit),
            drain: link.drain,
            ..self.window.flow()
        };
        write_frame(out, self.channel, &flow);
    }

    /// Settles a range of the peer's deliveries.
    pub fn settle(&self, out: &mut Vec<u8>, (first, last): (u32, u32), state: DeliveryState<'_>) {
        let disposition = Disposition {
            role: Role::Receiver,
            first,
            last: Some(last),
            settled: true,
            state: Some(state),
            batchable: false,
        };
        write_frame(out, self.channel, &disposition);
    }

    pub fn reject(&self, out: &mut Vec<u8>, id: u32, fault: &Fault) {
        let error = fault.error();
        self.settle(out, (id, id), DeliveryState::Rejected(Rejected { error }));
    }

    /// Sends more of an unfinished delivery. Returns whether none is left.
    pub fn finish_delivery(&mut self, out: &mut Gather, room: usize) -> bool {
        while let Some((handle, rest)) = &mut self.unfinished
            && out.len() < room
            && self.window.sendable_frames() > 0
        {
            let bytes = rest
                .len()
                .min(self.frame_bytes_max - ContinuationHead::BYTES);
            let head = ContinuationHead {
                channel: self.channel,
                handle: *handle,
                more: bytes < rest.len(),
            };
            head.write(&mut out.own, bytes);
            out.add_payload(rest, bytes);
            rest.advance(bytes);
            self.window.sent(1);
            if !head.more {
                self.unfinished = None;
            }
        }
        self.unfinished.is_none()
    }

    /// The peer has detached a link, and will say no more of its deliveries.
    pub fn forget(&mut self, link: LinkId, handle: u32) {
        self.deliveries.forget(link);
        self.stop_sending(link, handle);
    }

    /// Drops what is on its way to a consumer that has been detached.
    pub fn stop_sending(&mut self, link: LinkId, handle: u32) {
        self.stalled.retain(|&stalled| stalled != link);
        self.unfinished.take_if(|(own, _)| *own == handle);
    }
}

#[derive(Clone, Copy)]
pub struct LinkFlow {
    pub handle: u32,
    pub delivery_count: u32,
    pub credit: u32,
    /// The peer waits to hear that its credit is used up.
    pub drain: bool,
}

impl LinkFlow {
    pub fn new(attach: &Attach<'_>) -> Self {
        // It is the sender who begins the count.
        let first = (attach.initial_delivery_count).filter(|_| attach.role == Role::Sender);
        Self {
            handle: attach.handle,
            delivery_count: first.unwrap_or(0),
            credit: 0,
            drain: false,
        }
    }

    #[inline]
    pub fn spend(&mut self, count: u32) {
        self.credit -= count;
        self.delivery_count = self.delivery_count.wrapping_add(count);
    }

    /// For a delivery that the peer has begun.
    #[inline]
    pub fn take_credit(&mut self) -> Result<(), Failure> {
        if self.credit == 0 {
            return Err(Failure::no_credit());
        }
        self.spend(1);
        Ok(())
    }
}

/// Writes one link's deliveries as transfers.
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

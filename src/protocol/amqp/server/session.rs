//! One session (2.5): its window, its links' handles, and its outgoing deliveries.

use std::collections::BTreeMap;

use bytes::{Buf, Bytes};

use super::deliveries::Deliveries;
use super::fault::{Failure, Fault};
use crate::codec::amqp::{
    Attach, Begin, ContinuationHead, DeliveryState, Disposition, Flow, Rejected, Role, write_frame,
};
use crate::engine::LinkId;
use crate::protocol::amqp::window::{SessionWindow, WINDOW_FRAMES_MAX};
use crate::protocol::gather::Gather;

/// Larger frames gain nothing, and would have to be serialised whole for a socket that is full.
const OUTGOING_FRAME_BYTES_MAX: u32 = 64 << 10;

/// Channels and handles are the ones that the peer chose, in both directions.
pub struct Session {
    pub channel: u16,
    pub window: SessionWindow,
    pub links: BTreeMap<u32, LinkId>,
    pub deliveries: Deliveries,
    /// Consumers that have messages and wait for the peer's window.
    pub stalled: Vec<LinkId>,
    pub frame_bytes_max: usize,
    /// The handle and the rest of a delivery that takes more frames than there was room for.
    pub unfinished: Option<(u32, Bytes)>,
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

//! A session's flow control (2.5.6), which counts transfer frames.

use crate::codec::amqp::{Begin, Flow};

/// Link credit is what holds a peer back, so the session's own window is as wide as can be.
const WINDOW: u32 = i32::MAX as u32;

#[derive(Default)]
pub struct Window {
    next_incoming_id: u32,
    received_since_flow: u32,
    next_outgoing_id: u32,
    peer_window: u32,
}

impl Window {
    pub fn begin(&self) -> Begin<'static> {
        Begin {
            next_outgoing_id: self.next_outgoing_id,
            incoming_window: WINDOW,
            outgoing_window: WINDOW,
            ..Begin::default()
        }
    }

    pub fn flow(&mut self) -> Flow<'static> {
        self.received_since_flow = 0;
        Flow {
            next_incoming_id: Some(self.next_incoming_id),
            incoming_window: WINDOW,
            next_outgoing_id: self.next_outgoing_id,
            outgoing_window: WINDOW,
            ..Flow::default()
        }
    }

    pub fn handle_begin(&mut self, begin: &Begin<'_>) {
        self.next_incoming_id = begin.next_outgoing_id;
        self.peer_window = begin.incoming_window;
    }

    pub fn handle_flow(&mut self, flow: &Flow<'_>) {
        let unseen = (self.next_outgoing_id).wrapping_sub(flow.next_incoming_id.unwrap_or(0));
        self.peer_window = flow.incoming_window.saturating_sub(unseen);
    }

    pub fn can_send(&self) -> bool {
        self.peer_window > 0
    }

    pub fn sent_transfer(&mut self) {
        self.peer_window -= 1;
        self.next_outgoing_id = self.next_outgoing_id.wrapping_add(1);
    }

    /// Returns whether the peer needs a flow.
    pub fn received_transfer(&mut self) -> bool {
        self.next_incoming_id = self.next_incoming_id.wrapping_add(1);
        self.received_since_flow += 1;
        self.received_since_flow >= WINDOW / 2
    }
}

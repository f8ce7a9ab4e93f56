//! A client that does only what a test tells it to, and records what the broker says. It has one
//! session and one link, and holds the broker to its credit, window and frame size.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use freshmq::codec::amqp::*;

use super::Price;
use super::pipe::Wire;

#[derive(Clone, Debug)]
pub struct Received {
    pub label: String,
    pub id: u32,
    pub header: Header,
    pub encoded: Vec<u8>,
}

pub struct Peer {
    pub(super) wire: Rc<RefCell<Wire>>,
    /// Whether `Sim::run` has it read its socket.
    pub reads: bool,
    pub frame_bytes_max: u32,
    /// Transfer frames that it lets the broker send after each flow.
    pub window: u32,
    input: Vec<u8>,
    frames_sent: u32,
    frames_received: u32,
    frames_limit: u32,
    delivery_count: u32,
    /// The delivery count at which the link's credit runs out.
    credit_limit: u32,
    is_sender: bool,
    arriving: Option<(u32, Vec<u8>)>,

    pub attached: bool,
    pub received: Vec<Received>,
    /// The outcome of each message sent: `accepted`, or the error.
    pub outcomes: Vec<(u32, String)>,
    pub drains_answered: usize,
    pub settled_by_broker: Vec<u32>,
    pub heartbeats: usize,
    pub sasl_outcome: Option<SaslCode>,
    /// Each as `condition: description`, or empty.
    pub detached: Option<String>,
    pub closed: Option<String>,
}

impl Peer {
    pub(super) fn new(wire: Rc<RefCell<Wire>>) -> Self {
        Self {
            wire,
            reads: true,
            frame_bytes_max: u32::MAX,
            window: 1 << 30,
            input: Vec::new(),
            frames_sent: 0,
            frames_received: 0,
            frames_limit: 0,
            delivery_count: 0,
            credit_limit: 0,
            is_sender: false,
            arriving: None,
            attached: false,
            received: Vec::new(),
            outcomes: Vec::new(),
            drains_answered: 0,
            settled_by_broker: Vec::new(),
            heartbeats: 0,
            sasl_outcome: None,
            detached: None,
            closed: None,
        }
    }

    pub fn wire(&self) -> RefMut<'_, Wire> {
        self.wire.borrow_mut()
    }

    /// Whether the broker has let go of the socket.
    pub fn is_dropped(&self) -> bool {
        Rc::strong_count(&self.wire) == 1
    }

    pub fn labels(&self) -> Vec<&str> {
        self.received.iter().map(|one| &*one.label).collect()
    }

    /// Of a sender, what the broker has granted; of a receiver, what it has.
    pub fn credit(&self) -> u32 {
        self.credit_limit - self.delivery_count
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let mut wire = self.wire();
        wire.to_broker.extend(bytes);
        wire.became_readable = true;
    }

    pub fn write_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = Vec::new();
        write(&mut bytes);
        self.write(&bytes);
    }

    pub fn unplug(&mut self) {
        self.wire().unplugged = true;
        self.write(&[]);
    }

    pub fn open(&mut self, idle_timeout_ms: Option<u32>) {
        let open = Open {
            container_id: "sim",
            frame_bytes_max: self.frame_bytes_max,
            idle_timeout_ms,
            ..Open::default()
        };
        let begin = Begin {
            incoming_window: self.window,
            ..Begin::default()
        };
        self.frames_limit = self.window;
        self.write(&AMQP_HEADER);
        self.write_with(|out| write_frame(out, 0, &open));
        self.write_with(|out| write_frame(out, 0, &begin));
    }

    pub fn attach(&mut self, attach: &Attach<'_>) {
        self.is_sender = attach.role == Role::Sender;
        (self.delivery_count, self.credit_limit) = (0, 0);
        (self.attached, self.detached) = (false, None);
        self.write_with(|out| write_frame(out, 0, attach));
    }

    pub fn detach(&mut self) {
        self.write_with(|out| write_frame(out, 0, &Detach::default()));
    }

    /// Adds credit, and opens the session's window again.
    pub fn grant(&mut self, credit: u32) {
        self.flow(credit, false);
    }

    pub fn flow(&mut self, credit: u32, drain: bool) {
        self.credit_limit += credit;
        self.frames_limit = self.frames_received + self.window;
        let flow = Flow {
            next_incoming_id: Some(self.frames_received),
            incoming_window: self.window,
            next_outgoing_id: self.frames_sent,
            handle: Some(0),
            delivery_count: Some(self.delivery_count),
            link_credit: Some(self.credit()),
            drain,
            ..Flow::default()
        };
        self.write_with(|out| write_frame(out, 0, &flow));
    }

    pub fn settle(&mut self, first: u32, last: u32, state: DeliveryState<'_>) {
        let disposition = Disposition {
            role: Role::Receiver,
            first,
            last: Some(last),
            settled: true,
            state: Some(state),
            batchable: false,
        };
        self.write_with(|out| write_frame(out, 0, &disposition));
    }

    /// Sends a message for each word.
    pub fn publish(&mut self, labels: &str) {
        for label in labels.split_whitespace() {
            self.send(&Price::new(label));
        }
    }

    pub fn send(&mut self, price: &Price<'_>) {
        self.send_encoded(&price.encode(), price.settled);
    }

    pub fn send_encoded(&mut self, encoded: &[u8], settled: bool) {
        let delivery_id = self.start_delivery();
        let mut parts = encoded.chunks(60_000).peekable();
        while let Some(part) = parts.next() {
            let transfer = Transfer {
                delivery_id: Some(delivery_id),
                settled,
                more: parts.peek().is_some(),
                ..Transfer::default()
            };
            self.transfer(&transfer, part);
        }
    }

    /// Uses one credit, and returns the delivery's id.
    pub fn start_delivery(&mut self) -> u32 {
        assert!(self.credit() > 0, "the broker has granted no credit");
        self.delivery_count += 1;
        self.delivery_count - 1
    }

    pub fn transfer(&mut self, transfer: &Transfer<'_>, payload: &[u8]) {
        self.frames_sent += 1;
        self.write_with(|out| {
            write_frame(out, 0, transfer);
            out.extend_from_slice(payload);
            let size = out.len() as u32;
            out[..4].copy_from_slice(&size.to_be_bytes());
        });
    }

    /// Takes up to `bytes_max` from the socket. Returns whether there was anything.
    pub fn read(&mut self, bytes_max: usize) -> bool {
        let mut input = std::mem::take(&mut self.input);
        let count = bytes_max.min(self.wire().to_peer.len());
        input.extend(self.wire().to_peer.drain(..count));
        let mut rest = &input[..];
        while rest.len() >= 8 {
            if rest.starts_with(b"AMQP") {
                rest = &rest[8..];
            } else if let Some(frame) = parse_frame(rest, self.frame_bytes_max).unwrap() {
                self.handle(frame);
                rest = &rest[frame.bytes..];
            } else {
                break;
            }
        }
        self.input = rest.to_vec();
        count > 0
    }

    fn handle(&mut self, frame: Frame<'_>) {
        assert_eq!(self.closed, None, "a frame after close");
        if frame.body.is_empty() {
            self.heartbeats += 1;
            return;
        }
        if frame.kind == FrameKind::Sasl {
            if let Sasl::Outcome(outcome) = Sasl::decode(frame.body).unwrap() {
                self.sasl_outcome = Some(outcome.code);
            }
            return;
        }
        match Performative::decode(frame.body).unwrap() {
            (Performative::Attach(attach), _) => {
                self.attached = attach.source.is_some() && attach.target.is_some();
            }
            (Performative::Flow(flow), _) if self.is_sender => {
                self.credit_limit = flow.delivery_count.unwrap() + flow.link_credit.unwrap();
            }
            (Performative::Flow(flow), _) => {
                assert!(self.arriving.is_none());
                self.delivery_count = flow.delivery_count.unwrap();
                self.drains_answered += usize::from(flow.drain && flow.link_credit == Some(0));
            }
            (Performative::Transfer(transfer), payload) => self.receive(&transfer, payload),
            (Performative::Disposition(disposition), _) => {
                let ids = disposition.first..=disposition.last.unwrap_or(disposition.first);
                let outcome = match disposition.state {
                    _ if !self.is_sender => return self.settled_by_broker.extend(ids),
                    Some(DeliveryState::Accepted) => "accepted".to_owned(),
                    Some(DeliveryState::Rejected(rejected)) => text(rejected.error),
                    other => panic!("{other:?}"),
                };
                self.outcomes.extend(ids.map(|id| (id, outcome.clone())));
            }
            (Performative::Detach(detach), _) => self.detached = Some(text(detach.error)),
            (Performative::Close(close), _) => self.closed = Some(text(close.error)),
            _ => {}
        }
    }

    fn receive(&mut self, transfer: &Transfer<'_>, payload: &[u8]) {
        assert!(self.attached && self.detached.is_none());
        assert!(self.frames_received < self.frames_limit, "past the window");
        self.frames_received += 1;
        let arriving = self.arriving.take();
        let (id, mut encoded) = arriving.unwrap_or_else(|| {
            self.start_delivery();
            (transfer.delivery_id.unwrap(), Vec::new())
        });
        encoded.extend_from_slice(payload);
        if transfer.more {
            self.arriving = Some((id, encoded));
            return;
        }
        let sections = scan(&encoded).unwrap();
        let label = match bodies(&encoded[sections.body.clone()]).next() {
            Some(Ok(Body::Value(Value::String(text)))) => text.trim_end().to_owned(),
            _ => String::new(),
        };
        self.received.push(Received {
            label,
            id,
            header: sections.header,
            encoded,
        });
    }
}

fn text(error: Option<Error<'_>>) -> String {
    error.map_or(String::new(), |error| {
        format!("{}: {}", error.condition.0, error.description.unwrap_or(""))
    })
}

//! One link of a client that does only what a test tells it to. It records what the broker says,
//! and holds the broker to its credit, window and frame size.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;

use freshmq::codec::amqp::*;

use super::connection::{Connection, Session};
use super::pipe::Wire;
use super::{Price, Received, Want, transcript};

pub type TransactionId = [u8; 8];

pub struct Peer {
    connection: Rc<Connection>,
    pub channel: u16,
    pub handle: u32,
    /// Whether `Sim::run` has it read its socket.
    pub reads: bool,
    pub frame_bytes_max: u32,
    /// Transfer frames that it lets the broker send after each flow.
    pub window: u32,
    delivery_count: u32,
    /// The delivery count at which the link's credit runs out.
    credit_limit: u32,
    is_sender: bool,
    arriving: Option<(u32, Vec<u8>, Vec<u8>)>,
    /// The ids of the deliveries that it has sent, in order.
    sent: Vec<u32>,
    presettled: usize,
    /// How many of `received` the test has been shown.
    shown: usize,

    pub opened: bool,
    pub attached: bool,
    /// The broker's end of the link, as its attach names it.
    pub address: Option<String>,
    pub received: Vec<Received>,
    pub declared: Vec<TransactionId>,
    /// The outcome of each message sent: `accepted`, or the error.
    pub outcomes: Vec<(u32, String)>,
    pub drains_answered: usize,
    pub settled_by_broker: Vec<u32>,
    /// The error of each of those that it would not settle as asked.
    pub settlement_errors: Vec<(u32, String)>,
    /// The state that the broker last settled one of its own deliveries with.
    pub last_settlement: String,
    pub heartbeats: usize,
    pub sasl_outcome: Option<SaslCode>,
    /// Each as `condition: description`, or empty.
    pub detached: Option<String>,
    pub ended: bool,
    pub closed: Option<String>,
}

impl Peer {
    pub(super) fn new(wire: Rc<RefCell<Wire>>) -> Self {
        Self::on(Rc::new(Connection::new(wire)), 0, 0)
    }

    /// Another link of the same session, not yet attached.
    pub(super) fn sibling(&self) -> Self {
        let handle = self.connection.add_handle(self.handle);
        Self {
            reads: self.reads,
            frame_bytes_max: self.frame_bytes_max,
            window: self.window,
            ..Self::on(self.connection.clone(), self.channel, handle)
        }
    }

    /// The same, in a session that it begins.
    pub(super) fn cousin(&self) -> Self {
        let mut cousin = self.sibling();
        cousin.channel = self.connection.add_channel();
        cousin.begin();
        cousin
    }

    fn on(connection: Rc<Connection>, channel: u16, handle: u32) -> Self {
        Self {
            connection,
            channel,
            handle,
            reads: true,
            frame_bytes_max: u32::MAX,
            window: 1 << 30,
            delivery_count: 0,
            credit_limit: 0,
            is_sender: false,
            arriving: None,
            sent: Vec::new(),
            presettled: 0,
            shown: 0,
            opened: false,
            attached: false,
            address: None,
            declared: Vec::new(),
            received: Vec::new(),
            outcomes: Vec::new(),
            drains_answered: 0,
            settled_by_broker: Vec::new(),
            settlement_errors: Vec::new(),
            last_settlement: String::new(),
            heartbeats: 0,
            sasl_outcome: None,
            detached: None,
            ended: false,
            closed: None,
        }
    }

    pub fn wire(&self) -> RefMut<'_, Wire> {
        self.connection.wire.borrow_mut()
    }

    fn session(&self) -> RefMut<'_, Session> {
        self.connection.session(self.channel)
    }

    pub(super) fn shared_wire(&self) -> Rc<RefCell<Wire>> {
        self.connection.wire.clone()
    }

    /// Whether the broker has let go of the socket.
    pub fn is_dropped(&self) -> bool {
        Rc::strong_count(&self.connection.wire) == 1
    }

    pub fn labels(&self) -> Vec<&str> {
        self.received.iter().map(|one| &*one.label).collect()
    }

    /// What has arrived since this was last called.
    pub fn news(&mut self) -> &[Received] {
        let shown = std::mem::replace(&mut self.shown, self.received.len());
        &self.received[shown..]
    }

    /// The latest delivery of a message.
    #[track_caller]
    pub fn delivery(&self, label: &str) -> &Received {
        let found = self.received.iter().rfind(|one| one.label == label);
        found.expect("that message never came")
    }

    /// The delivery id of the last message sent.
    pub fn last_sent(&self) -> u32 {
        *self.sent.last().expect("it has sent nothing")
    }

    /// The broker's answer to the last message sent.
    pub fn last_outcome(&self) -> Option<String> {
        let mut outcomes = self.outcomes.iter();
        let found = outcomes.rfind(|(id, _)| Some(id) == self.sent.last());
        found.map(|(_, outcome)| outcome.clone())
    }

    /// Messages that it sent unsettled, and that have had no outcome.
    pub fn unanswered(&self) -> usize {
        self.sent.len() - self.presettled - self.outcomes.len()
    }

    #[allow(dead_code, reason = "only `tests/system` uses it")]
    pub fn has_part_of_a_message(&self) -> bool {
        self.arriving.is_some()
    }

    /// Of a sender, what the broker has granted; of a receiver, what it has.
    pub fn credit(&self) -> u32 {
        self.credit_limit - self.delivery_count
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let mut wire = self.wire();
        transcript::wrote(&wire, bytes);
        wire.to_broker.extend(bytes);
        wire.became_readable = true;
    }

    pub fn write_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = Vec::new();
        write(&mut bytes);
        self.write(&bytes);
    }

    /// `write` is given the channel.
    fn say(&mut self, write: impl FnOnce(&mut Vec<u8>, u16)) {
        let channel = self.channel;
        self.write_with(|out| write(out, channel));
    }

    pub fn unplug(&mut self) {
        self.wire().unplugged = true;
        self.write(&[]);
    }

    pub fn open(&mut self, idle_timeout_ms: Option<u32>) {
        self.open_with(Open {
            container_id: "sim",
            idle_timeout_ms,
            ..Open::default()
        });
    }

    pub fn open_as(&mut self, container_id: &str, is_sole: bool) {
        let desired = is_sole.then_some("sole-connection-for-container");
        self.open_with(Open {
            container_id,
            desired_capabilities: Symbols::Slice(desired.as_slice()),
            ..Open::default()
        });
    }

    pub fn open_with(&mut self, mut open: Open<'_>) {
        open.frame_bytes_max = self.frame_bytes_max;
        self.write(&AMQP_HEADER);
        self.write_with(|out| write_frame(out, 0, &open));
        self.begin();
    }

    fn begin(&mut self) {
        let begin = Begin {
            incoming_window: self.window,
            ..Begin::default()
        };
        self.session().frames_limit = self.window;
        self.say(|out, channel| write_frame(out, channel, &begin));
    }

    pub fn attach(&mut self, attach: &Attach<'_>) {
        self.is_sender = attach.role == Role::Sender;
        (self.delivery_count, self.credit_limit) = (0, 0);
        (self.attached, self.detached) = (false, None);
        let handle = self.handle;
        self.say(|out, channel| write_frame(out, channel, &Attach { handle, ..*attach }));
    }

    pub fn consume<'a>(&mut self, want: impl Into<Want<'a>>) {
        want.into().as_attach(|attach| self.attach(attach));
    }

    /// Leaves a durable subscription in place.
    pub fn detach(&mut self) {
        self.detach_with(false);
    }

    /// Deletes it.
    pub fn close_link(&mut self) {
        self.detach_with(true);
    }

    fn detach_with(&mut self, closed: bool) {
        let detach = Detach {
            handle: self.handle,
            closed,
            error: None,
        };
        self.say(|out, channel| write_frame(out, channel, &detach));
    }

    pub fn end(&mut self) {
        self.say(|out, channel| write_frame(out, channel, &End::default()));
    }

    pub fn close(&mut self) {
        self.write_with(|out| write_frame(out, 0, &Close::default()));
    }

    /// Adds credit, and opens the session's window again.
    pub fn grant(&mut self, credit: u32) {
        self.flow(credit, false);
    }

    pub fn take_credit_back(&mut self) {
        self.credit_limit = self.delivery_count;
        self.flow(0, false);
    }

    pub fn flow(&mut self, credit: u32, drain: bool) {
        self.credit_limit += credit;
        let mut session = self.session();
        // A window that shrinks cannot stop what is on its way.
        session.frames_limit = (session.frames_limit).max(session.frames_received + self.window);
        let flow = Flow {
            next_incoming_id: Some(session.frames_received),
            incoming_window: self.window,
            next_outgoing_id: session.frames_sent,
            handle: Some(self.handle),
            delivery_count: Some(self.delivery_count),
            link_credit: Some(self.credit()),
            drain,
            ..Flow::default()
        };
        drop(session);
        self.say(|out, channel| write_frame(out, channel, &flow));
    }

    pub fn settle_in(&mut self, id: &TransactionId, delivery: u32, outcome: DeliveryState<'_>) {
        let mut buffer = Vec::new();
        let outcome = Some(outcome.to_described(&mut buffer));
        let state = DeliveryState::Transactional(TransactionalState { id, outcome });
        self.settle(delivery, delivery, state);
    }

    pub fn settle(&mut self, first: u32, last: u32, state: DeliveryState<'_>) {
        self.dispose(first, last, state, true);
    }

    /// Gives an outcome, and leaves it to the broker to settle.
    pub fn settle_second(&mut self, delivery: u32, state: DeliveryState<'_>) {
        self.dispose(delivery, delivery, state, false);
    }

    pub fn dispose(&mut self, first: u32, last: u32, state: DeliveryState<'_>, settled: bool) {
        let disposition = Disposition {
            role: Role::Receiver,
            first,
            last: Some(last),
            settled,
            state: Some(state),
            batchable: false,
        };
        self.say(|out, channel| write_frame(out, channel, &disposition));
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

    pub fn send_in(&mut self, id: &TransactionId, price: &Price<'_>) {
        let mut buffer = Vec::new();
        let state = DeliveryState::Transactional(TransactionalState { id, outcome: None });
        let state = state.to_described(&mut buffer);
        self.deliver(&price.encode(), price.settled, Some(state));
    }

    /// On a link to the coordinator.
    pub fn declare(&mut self) {
        self.control(Control::Declare(Declare::default()));
    }

    pub fn discharge(&mut self, id: &TransactionId, commits: bool) {
        self.control(Control::Discharge(Discharge { id, fail: !commits }));
    }

    pub fn control(&mut self, control: Control<'_>) {
        let mut encoded = Vec::new();
        control.write(&mut encoded);
        self.send_encoded(&encoded, false);
    }

    pub fn send_encoded(&mut self, encoded: &[u8], settled: bool) {
        self.deliver(encoded, settled, None);
    }

    fn deliver(&mut self, encoded: &[u8], settled: bool, state: Option<Described<'_>>) {
        let delivery_id = self.start_delivery();
        self.presettled += usize::from(settled);
        let mut parts = encoded.chunks(60_000).peekable();
        while let Some(part) = parts.next() {
            let transfer = Transfer {
                delivery_id: Some(delivery_id),
                settled,
                state,
                more: parts.peek().is_some(),
                ..Transfer::default()
            };
            self.transfer(&transfer, part);
        }
    }

    /// Uses one credit, and returns the delivery's id.
    pub fn start_delivery(&mut self) -> u32 {
        self.use_credit();
        let id = self.session().deliveries_sent;
        self.session().deliveries_sent += 1;
        self.sent.push(id);
        id
    }

    fn use_credit(&mut self) {
        assert!(self.credit() > 0, "a delivery without credit");
        self.delivery_count += 1;
    }

    pub fn transfer(&mut self, transfer: &Transfer<'_>, payload: &[u8]) {
        self.session().frames_sent += 1;
        let handle = self.handle;
        self.say(|out, channel| {
            write_frame(
                out,
                channel,
                &Transfer {
                    handle,
                    ..*transfer
                },
            );
            out.extend_from_slice(payload);
            let size = out.len() as u32;
            out[..4].copy_from_slice(&size.to_be_bytes());
        });
    }

    /// Takes up to `bytes_max` from the socket. Returns whether there was anything.
    pub fn read(&mut self, bytes_max: usize) -> bool {
        let has_read = self.connection.read(bytes_max);
        if self.connection.input(self.handle).is_empty() {
            return has_read;
        }
        let input = std::mem::take(&mut *self.connection.input(self.handle));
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
        *self.connection.input(self.handle) = rest.to_vec();
        has_read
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
        let (performative, payload) = Performative::decode(frame.body).unwrap();
        let handle = match performative {
            Performative::Open(_) => return self.opened = true,
            Performative::Close(close) => return self.closed = Some(text(close.error)),
            _ if frame.channel != self.channel => return,
            _ if self.ended => panic!("a frame after the session's end"),
            Performative::Begin(_) => return,
            Performative::End(_) => return self.ended = true,
            Performative::Disposition(disposition) => return self.note_outcome(&disposition),
            Performative::Attach(attach) => Some(attach.handle),
            Performative::Flow(flow) => flow.handle,
            Performative::Transfer(transfer) => Some(transfer.handle),
            Performative::Detach(detach) => Some(detach.handle),
        };
        if handle == Some(self.handle) {
            assert_eq!(self.detached, None, "a frame after the link's end");
            self.handle_own(performative, payload);
        }
    }

    fn handle_own(&mut self, performative: Performative<'_>, payload: &[u8]) {
        match performative {
            Performative::Attach(attach) => {
                self.attached = attach.source.is_some() && attach.target.is_some();
                let address = match attach.target {
                    Some(TargetKind::Node(target)) if self.is_sender => target.address,
                    _ => attach.source.and_then(|source| source.address),
                };
                self.address = address.map(str::to_owned);
            }
            Performative::Flow(flow) if self.is_sender => {
                self.credit_limit = flow.delivery_count.unwrap() + flow.link_credit.unwrap();
            }
            Performative::Flow(flow) => {
                assert!(self.arriving.is_none());
                self.delivery_count = flow.delivery_count.unwrap();
                self.drains_answered += usize::from(flow.drain && flow.link_credit == Some(0));
            }
            Performative::Transfer(transfer) => self.receive(&transfer, payload),
            Performative::Detach(detach) => self.detached = Some(text(detach.error)),
            _ => unreachable!("no other has a handle"),
        }
    }

    fn note_outcome(&mut self, disposition: &Disposition<'_>) {
        let ids = disposition.first..=disposition.last.unwrap_or(disposition.first);
        if disposition.role == Role::Sender {
            if let Some(DeliveryState::Rejected(Rejected {
                error: error @ Some(_),
            })) = disposition.state
            {
                (self.settlement_errors).extend(ids.clone().map(|id| (id, text(error))));
            }
            self.last_settlement = format!("{:?}", disposition.state);
            return self.settled_by_broker.extend(ids);
        }
        for id in ids.filter(|id| self.sent.binary_search(id).is_ok()) {
            let outcome = match disposition.state {
                Some(DeliveryState::Accepted) => "accepted".to_owned(),
                Some(DeliveryState::Transactional(_)) => "enlisted".to_owned(),
                Some(DeliveryState::Rejected(rejected)) => text(rejected.error),
                Some(DeliveryState::Declared(declared)) => {
                    self.declared.push(declared.id.try_into().unwrap());
                    "declared".to_owned()
                }
                other => panic!("{other:?}"),
            };
            self.outcomes.push((id, outcome));
        }
    }

    fn receive(&mut self, transfer: &Transfer<'_>, payload: &[u8]) {
        assert!(self.attached);
        let mut session = self.session();
        assert!(
            session.frames_received < session.frames_limit,
            "past the window"
        );
        session.frames_received += 1;
        drop(session);
        let arriving = self.arriving.take();
        let (id, tag, mut encoded) = arriving.unwrap_or_else(|| {
            self.use_credit();
            (
                transfer.delivery_id.unwrap(),
                transfer.delivery_tag.unwrap().to_vec(),
                Vec::new(),
            )
        });
        encoded.extend_from_slice(payload);
        match transfer.more {
            true => self.arriving = Some((id, tag, encoded)),
            false => self.received.push(Received::new(id, tag, encoded)),
        }
    }
}

fn text(error: Option<Error<'_>>) -> String {
    error.map_or(String::new(), |error| {
        format!("{}: {}", error.condition.0, error.description.unwrap_or(""))
    })
}

//! The broker's side of an AMQP 1.0 connection: frames in, engine commands out, and back.
//! Section numbers refer to the OASIS standard.

mod answer;
mod consumer;
mod coordinator;
mod deliveries;
mod fault;
mod link;
mod login;
mod opening;
mod producer;
mod route;
mod service_bus;
mod session;
mod sessions;
mod transfers;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use fault::Fault;
use login::{LOGIN_FRAME_BYTES_MAX, Login, Progress};
use sessions::Sessions;
use smol_str::SmolStr;
use tracing::{Span, warn, warn_span};

use super::client::LINK_PROPERTY;
use crate::codec::amqp::{
    Close, DecodeError, EMPTY_FRAME, Frame, FrameKind, Performative, Transfer, Value, condition,
    parse_frame, write_frame,
};
use crate::config::Listener;
use crate::engine::{ClientId, Engine, Event, Leaving, LinkId, Owner, Tick};
use crate::protocol::gather::Gather;

pub struct Connection {
    id: ClientId,
    peer: SocketAddr,
    /// Of the listener that it came by.
    listener: Option<Listener>,
    /// Puts the client's name and address on each line of the log.
    span: Span,
    state: State,
    /// Every frame but transfers. These go first, so they are never behind a backlog.
    control: Vec<u8>,
    /// A reply that waits for other shards. Nothing is read meanwhile, so that what the peer does
    /// next, on this connection or another, finds in force what it has been told of.
    deferred: Option<Vec<u8>>,
    client_id: Option<SmolStr>,
    /// Whether the frame in hand waits for `LoginMoved`.
    awaits_login: bool,
    /// One that has not logged in must have put a token by then.
    token_deadline: Option<Tick>,
    /// When the peer will have been silent for too long.
    deadline: Option<Tick>,
    last_write: Tick,
    heartbeat: Option<Duration>,
}

enum State {
    Login(Login),
    /// Its client id is being looked up.
    Claiming(Box<Sessions>),
    Open(Box<Sessions>),
    /// The peer has closed, and our close is deferred.
    Closing,
    Closed,
    /// The peer is another freshmq broker. This is the body of its `open`.
    Linking(Bytes),
}

/// A connection that is to go on as a link between brokers.
pub struct Handover {
    pub open: Bytes,
    pub unsent: Vec<u8>,
    pub peer: SocketAddr,
    pub listener: Option<Listener>,
}

impl Connection {
    pub fn new(
        engine: &Engine,
        id: ClientId,
        peer: SocketAddr,
        listener: Option<Listener>,
    ) -> Self {
        let now = engine.now().tick;
        Self {
            id,
            peer,
            listener,
            span: warn_span!("client", %peer),
            state: State::Login(Login::FirstHeader),
            control: Vec::new(),
            deferred: None,
            client_id: None,
            awaits_login: false,
            token_deadline: None,
            deadline: Some(now + engine.limits().login_timeout),
            last_write: now,
            heartbeat: None,
        }
    }

    /// For a socket that was accepted some time before its protocol was known.
    pub fn with_login_deadline(mut self, deadline: Tick) -> Self {
        self.deadline = Some(deadline);
        self
    }

    pub fn has_logged_in(&self) -> bool {
        !matches!(self.state, State::Login(_))
    }

    /// Returns the bytes consumed. A partial frame stays with the caller, and so does all that
    /// comes after a frame that pauses the connection.
    pub fn handle_bytes(&mut self, engine: &mut Engine, input: &Bytes) -> usize {
        let _span = self.span.clone().entered();
        let mut consumed = 0;
        while !self.is_closed() {
            match self.step(engine, input, &input[consumed..]) {
                Ok(Some(bytes)) => consumed += bytes,
                Ok(None) => {
                    self.note_life(engine);
                    return consumed;
                }
                Err(fault) => self.fail(engine, &fault),
            }
        }
        input.len()
    }

    pub fn note_life(&mut self, engine: &Engine) {
        if let State::Open(_) = self.state {
            let timeout = engine.limits().idle_timeout;
            self.deadline = (!timeout.is_zero()).then(|| engine.now().tick + timeout);
        }
    }

    #[inline]
    pub fn unfinished_bytes(&mut self) -> usize {
        match &mut self.state {
            State::Open(sessions) => sessions.count_unfinished(),
            _ => 0,
        }
    }

    /// Takes one header or frame from `rest`, which is the end of `input`.
    #[inline]
    fn step(
        &mut self,
        engine: &mut Engine,
        input: &Bytes,
        rest: &[u8],
    ) -> Result<Option<usize>, Fault> {
        let frame_bytes_max = match &mut self.state {
            _ if self.deferred.is_some() || self.awaits_login => return Ok(None),
            State::Open(_) => engine.limits().frame_bytes_max,
            State::Login(Login::Open) => LOGIN_FRAME_BYTES_MAX,
            State::Login(login) => {
                let progress = login.step((engine, self.id), rest, &mut self.control)?;
                self.awaits_login = matches!(progress, Progress::Waits);
                return Ok(match progress {
                    Progress::Taken(bytes) => Some(bytes),
                    Progress::Partial | Progress::Waits => None,
                });
            }
            State::Claiming(_) | State::Closing | State::Closed | State::Linking(_) => {
                return Ok(None);
            }
        };
        let Some(frame) = parse_frame(rest, frame_bytes_max)? else {
            return Ok(None);
        };
        if frame.kind != FrameKind::Amqp {
            return Err(DecodeError::FrameType(frame.kind as u8).into());
        }
        if let State::Open(sessions) = &mut self.state
            && let Some((transfer, payload)) = Transfer::decode_usual(frame.body)
        {
            let payload = input.slice_ref(payload);
            sessions.transfer(engine, &mut self.control, frame.channel, &transfer, payload)?;
        } else if !frame.body.is_empty() {
            self.performative(engine, input, frame)?;
            if self.awaits_login {
                return Ok(None);
            }
        }
        Ok(Some(frame.bytes))
    }

    #[inline(never)]
    fn performative(
        &mut self,
        engine: &mut Engine,
        input: &Bytes,
        frame: Frame<'_>,
    ) -> Result<(), Fault> {
        let (performative, payload) = Performative::decode(frame.body)?;
        if let (State::Login(_), Performative::Open(_)) = (&self.state, &performative) {
            engine.authenticate_or_await_token(self.id)?;
            let listener = self.listener.get_or_insert_default();
            self.awaits_login = engine.enter(self.id, listener)?.is_pending();
            if self.awaits_login {
                return Ok(());
            }
        }
        let (owner, reply_start) = (self.owner(), self.control.len());
        let out = &mut self.control;
        match (&mut self.state, performative) {
            (State::Login(_), Performative::Open(open))
                if open.properties.get(LINK_PROPERTY.0) == Some(LINK_PROPERTY.1) =>
            {
                if engine.needs_token(self.id) {
                    return Err(link::no_key());
                }
                self.state = State::Linking(input.slice_ref(frame.body));
                Ok(())
            }
            (State::Login(_), Performative::Open(open)) => self.open(engine, &open),
            (State::Open(_), Performative::Close(close)) => {
                if let Some(error) = close.error {
                    let (condition, description) = (error.condition.0, error.description);
                    warn!(condition, description, "the client closed with an error");
                }
                write_frame(out, 0, &Close::default());
                self.deferred = Some(out.split_off(reply_start));
                let leaving = close.error.map_or(Leaving::Closed, |_| Leaving::Lost);
                if !self.release(engine, State::Closing, leaving) {
                    engine.sync(owner);
                }
                Ok(())
            }
            (State::Open(sessions), Performative::Transfer(transfer)) => {
                let payload = input.slice_ref(payload);
                sessions.transfer(engine, out, frame.channel, &transfer, payload)
            }
            (State::Open(sessions), _) => {
                if sessions.handle(engine, out, frame.channel, &performative)? {
                    self.deferred = Some(out.split_off(reply_start));
                    engine.sync(owner);
                }
                Ok(())
            }
            _ => {
                let text = format_args!("{} came before open", performative.name());
                Err(Fault::new(condition::ILLEGAL_STATE, text))
            }
        }
    }

    /// Looked for after each `handle_bytes`. The connection is then of no more use.
    #[inline]
    pub fn hand_over(&mut self) -> Option<Handover> {
        let State::Linking(open) = &mut self.state else {
            return None;
        };
        Some(Handover {
            open: std::mem::take(open),
            unsent: std::mem::take(&mut self.control),
            peer: self.peer,
            listener: self.listener.take(),
        })
    }

    fn owner(&self) -> Owner {
        Owner::Link(self.id, LinkId::default())
    }

    /// Who it is, while it is logged in.
    pub fn client(&self) -> Option<&crate::engine::Client> {
        match &self.state {
            State::Open(sessions) => Some(sessions.client()),
            _ => None,
        }
    }

    pub fn handle_event(&mut self, engine: &mut Engine, link: LinkId, event: Event) {
        match (&mut self.state, event) {
            (State::Claiming(_), Event::Closed(reason))
            | (State::Claiming(_) | State::Open(_), Event::Expelled(reason)) => {
                let _span = self.span.clone().entered();
                self.fail(engine, &reason.into());
            }
            (_, Event::LoginMoved) => self.awaits_login = false,
            (State::Claiming(_), Event::Opened) | (_, Event::Synced) => self.resume(),
            (State::Open(sessions), _) => {
                let is_quiet = matches!(event, Event::Ready | Event::Behind | Event::Taken { .. });
                let _span = (!is_quiet).then(|| self.span.enter());
                sessions.handle_event(engine, &mut self.control, link, event);
            }
            _ => {}
        }
    }

    fn resume(&mut self) {
        self.control
            .extend(self.deferred.take().unwrap_or_default());
        self.state = match std::mem::replace(&mut self.state, State::Closed) {
            State::Claiming(sessions) => State::Open(sessions),
            State::Closing => State::Closed,
            other => other,
        };
    }

    /// Whether it takes no bytes until an event has come.
    pub fn is_paused(&self) -> bool {
        self.deferred.is_some() || self.awaits_login
    }

    /// When `handle_timeout` next has something to do.
    pub fn poll_timeout(&self) -> Option<Tick> {
        let heartbeat = self.heartbeat.map(|period| self.last_write + period);
        let token_end = match &self.state {
            State::Open(sessions) => sessions.next_token_end(),
            _ => None,
        };
        [heartbeat, self.deadline, self.token_deadline, token_end]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn handle_timeout(&mut self, engine: &mut Engine) {
        if let State::Open(sessions) = &mut self.state {
            let _span = self.span.clone().entered();
            sessions.expire_tokens(engine, &mut self.control);
            let is_due = |end: &mut Tick| *end <= engine.now().tick;
            if self.token_deadline.take_if(is_due).is_some() && sessions.lacks_token(engine) {
                return self.fail(engine, &link::no_key());
            }
        }
        let (now, limits) = (engine.now().tick, engine.limits());
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            let (what, timeout) = match self.state {
                State::Login(_) => ("no login within `login-timeout`", limits.login_timeout),
                _ => ("no frame within `idle-timeout`", limits.idle_timeout),
            };
            let text = format_args!("{what} of {timeout:?}");
            let _span = self.span.clone().entered();
            self.fail(
                engine,
                &Fault::new(condition::RESOURCE_LIMIT_EXCEEDED, text),
            );
        } else if (self.heartbeat).is_some_and(|period| self.last_write + period <= now) {
            self.last_write = now;
            if self.control.is_empty() && matches!(self.state, State::Open(_)) {
                self.control.extend_from_slice(&EMPTY_FRAME);
            }
        }
    }

    /// The socket has ended or failed.
    pub fn handle_loss(&mut self, engine: &mut Engine, error: Option<io::Error>) {
        let _span = self.span.clone().entered();
        if let State::Open(_) = self.state {
            crate::protocol::log_loss(error);
        }
        self.release(engine, State::Closed, Leaving::Lost);
    }

    /// The broker is shutting down.
    pub fn stop(&mut self, engine: &mut Engine) {
        let _span = self.span.clone().entered();
        let fault = Fault::new(condition::CONNECTION_FORCED, "the broker is shutting down");
        self.close(engine, &fault, Leaving::Interrupted);
    }

    #[cold]
    fn fail(&mut self, engine: &mut Engine, fault: &Fault) {
        match self.state {
            State::Login(_) => engine.complain(format_args!("closing the connection: {fault}")),
            _ => warn!("closing the connection: {fault}"),
        }
        self.close(engine, fault, Leaving::Lost);
    }

    fn close(&mut self, engine: &mut Engine, fault: &Fault, leaving: Leaving) {
        let close = Close {
            error: fault.error(),
        };
        // A deferred reply would tell the peer of something that is not yet so.
        (self.deferred, self.awaits_login) = (None, false);
        let refuses = match self.state {
            State::Open(_) | State::Closing => false,
            State::Login(login) => login.refuse(fault, &mut self.control),
            State::Claiming(_) => true,
            State::Closed | State::Linking(_) => false,
        };
        if refuses {
            let refusal = [("amqp:connection-establishment-failed", Value::Bool(true))];
            self.write_open(engine, &refusal);
        }
        if refuses || matches!(self.state, State::Open(_) | State::Closing) {
            write_frame(&mut self.control, 0, &close);
        }
        self.release(engine, State::Closed, leaving);
    }

    /// Returns whether it had a client id, whose release the engine answers with `Synced`.
    fn release(&mut self, engine: &mut Engine, next: State, leaving: Leaving) -> bool {
        (self.deadline, self.token_deadline, self.heartbeat) = (None, None, None);
        if let State::Open(sessions) = std::mem::replace(&mut self.state, next) {
            sessions.release(engine, leaving);
        }
        engine.log_out(self.id);
        let (owner, client_id) = (self.owner(), self.client_id.take());
        (client_id.map(|id| engine.release_client_id(owner, &id))).is_some()
    }

    /// Appends whole frames until `out` has `room` bytes or nothing more is ready.
    pub fn poll_transmit(&mut self, engine: &mut Engine, out: &mut Gather, room: usize) {
        // What is there already is a WebSocket's own, which the peer takes for no heartbeat.
        let start = out.len();
        if !self.control.is_empty() {
            out.own.append(&mut self.control);
            self.control.shrink_to(1024);
        }
        if let State::Open(sessions) = &mut self.state {
            sessions.transmit(engine, out, room, &self.span);
        }
        if out.len() > start {
            self.last_write = engine.now().tick;
        }
    }

    pub fn has_output(&self) -> bool {
        !self.control.is_empty() || matches!(&self.state, State::Open(open) if open.has_output())
    }

    /// Nothing more will be read, and nothing written but what is already due.
    pub fn is_closed(&self) -> bool {
        matches!(self.state, State::Closed)
    }

    pub fn publishes(&self) -> bool {
        matches!(&self.state, State::Open(sessions) if sessions.publishes())
    }

    pub fn owed_bytes(&self) -> usize {
        self.control.len()
    }
}

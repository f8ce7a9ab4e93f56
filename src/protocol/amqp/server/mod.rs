//! The broker's side of an AMQP 1.0 connection: frames in, engine commands out, and back.
//! Section numbers refer to the OASIS standard.

mod consumer;
mod deliveries;
mod fault;
mod link;
mod login;
mod producer;
mod route;
mod session;
mod sessions;

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use fault::Fault;
use login::{LOGIN_FRAME_BYTES_MAX, Login};
use sessions::Sessions;
use tracing::{Span, debug, warn, warn_span};

use crate::codec::amqp::{
    Close, DecodeError, EMPTY_FRAME, FRAME_BYTES_MIN, Fields, Frame, FrameKind, Open, Performative,
    Symbols, Transfer, Value, condition, parse_frame, write_frame,
};
use crate::engine::{ClientId, Engine, Event, LinkId, Tick};

/// Replies that may wait for a client before it is no longer read.
const OWED_BYTES_MAX: usize = 1 << 20;

/// However short a timeout the peer names.
const HEARTBEAT_MIN: Duration = Duration::from_millis(10);

/// Of a client's name, in the log.
const NAME_BYTES_MAX: usize = 128;

pub struct Connection {
    id: ClientId,
    peer: SocketAddr,
    /// Puts the client's name and address on each line of the log.
    span: Span,
    state: State,
    /// Every frame but transfers. These go first, so they are never behind a backlog.
    control: Vec<u8>,
    /// When the peer will have been silent for too long.
    deadline: Option<Tick>,
    last_write: Tick,
    heartbeat: Option<Duration>,
}

enum State {
    Login(Login),
    Open(Box<Sessions>),
    Closed,
}

impl Connection {
    pub fn new(engine: &Engine, id: ClientId, peer: SocketAddr) -> Self {
        let now = engine.now().tick;
        Self {
            id,
            peer,
            span: warn_span!("client", %peer),
            state: State::Login(Login::FirstHeader),
            control: Vec::new(),
            deadline: Some(now + engine.limits().login_timeout),
            last_write: now,
            heartbeat: None,
        }
    }

    /// Returns the bytes consumed. A partial frame stays with the caller.
    pub fn handle_bytes(&mut self, engine: &mut Engine, input: &Bytes) -> usize {
        let _span = self.span.clone().entered();
        let mut consumed = 0;
        while !self.is_closed() {
            match self.step(engine, input, &input[consumed..]) {
                Ok(Some(bytes)) => consumed += bytes,
                Ok(None) => {
                    if let State::Open(_) = self.state {
                        let timeout = engine.limits().idle_timeout;
                        self.deadline = (!timeout.is_zero()).then(|| engine.now().tick + timeout);
                    }
                    return consumed;
                }
                Err(fault) => self.fail(engine, &fault),
            }
        }
        input.len()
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
            State::Open(_) => engine.limits().frame_bytes_max,
            State::Login(Login::Open) => LOGIN_FRAME_BYTES_MAX,
            State::Login(login) => return login.step(rest, &mut self.control),
            State::Closed => return Ok(None),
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
        let out = &mut self.control;
        match (&mut self.state, performative) {
            (State::Login(_), Performative::Open(open)) => self.open(engine, &open),
            (State::Open(_), Performative::Close(close)) => {
                if let Some(error) = close.error {
                    let (condition, description) = (error.condition.0, error.description);
                    warn!(condition, description, "the client closed with an error");
                }
                write_frame(out, 0, &Close::default());
                self.release(engine);
                Ok(())
            }
            (State::Open(sessions), Performative::Transfer(transfer)) => {
                let payload = input.slice_ref(payload);
                sessions.transfer(engine, out, frame.channel, &transfer, payload)
            }
            (State::Open(sessions), _) => sessions.handle(engine, out, frame.channel, performative),
            _ => {
                let text = format_args!("{} came before open", performative.name());
                Err(Fault::new(condition::ILLEGAL_STATE, text))
            }
        }
    }

    fn open(&mut self, engine: &Engine, open: &Open<'_>) -> Result<(), Fault> {
        let name = open.container_id;
        let name = &name[..name.floor_char_boundary(NAME_BYTES_MAX)];
        self.span = warn_span!(parent: None, "client", name, peer = %self.peer);
        if open.frame_bytes_max < FRAME_BYTES_MIN {
            let text = format_args!("max-frame-size must be at least {FRAME_BYTES_MIN}");
            return Err(Fault::new(condition::INVALID_FIELD, text));
        }
        debug!(parent: &self.span, "connected");
        let timeout_ms = open.idle_timeout_ms.filter(|&ms| ms > 0);
        self.heartbeat = timeout_ms.map(|ms| Duration::from_millis(ms.into()) / 2);
        self.heartbeat = self.heartbeat.map(|period| period.max(HEARTBEAT_MIN));
        let properties = [
            ("product", Value::String("freshmq")),
            ("version", Value::String(env!("CARGO_PKG_VERSION"))),
        ];
        self.write_open(engine, &properties);
        self.state = State::Open(Box::new(Sessions::new(self.id, open.frame_bytes_max)));
        Ok(())
    }

    fn write_open(&mut self, engine: &Engine, properties: &[(&str, Value<'_>)]) {
        let limits = engine.limits();
        // Half the real timeout, so that a late heartbeat is not fatal (2.4.5).
        let idle_ms = u32::try_from(limits.idle_timeout.as_millis().div_ceil(2));
        let open = Open {
            container_id: "freshmq",
            frame_bytes_max: limits.frame_bytes_max,
            idle_timeout_ms: Some(idle_ms.unwrap_or(u32::MAX)).filter(|&ms| ms > 0),
            offered_capabilities: Symbols::Slice(&["ANONYMOUS-RELAY"]),
            properties: Fields::Slice(properties),
            ..Open::default()
        };
        write_frame(&mut self.control, 0, &open);
    }

    pub fn handle_event(&mut self, engine: &mut Engine, link: LinkId, event: Event) {
        if let State::Open(sessions) = &mut self.state {
            let _span = (event != Event::Ready).then(|| self.span.enter());
            sessions.handle_event(engine, &mut self.control, link, event);
        }
    }

    /// When `handle_timeout` next has something to do.
    pub fn poll_timeout(&self) -> Option<Tick> {
        let heartbeat = self.heartbeat.map(|period| self.last_write + period);
        heartbeat.into_iter().chain(self.deadline).min()
    }

    pub fn handle_timeout(&mut self, engine: &mut Engine) {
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
            if self.control.is_empty() {
                self.control.extend_from_slice(&EMPTY_FRAME);
            }
        }
    }

    /// The socket has ended or failed.
    pub fn handle_loss(&mut self, engine: &mut Engine, error: Option<io::Error>) {
        let _span = self.span.clone().entered();
        if let State::Open(_) = self.state {
            let error = error.unwrap_or_else(|| io::ErrorKind::UnexpectedEof.into());
            debug!("the connection was lost: {error}");
        }
        self.release(engine);
    }

    /// The broker is shutting down.
    pub fn stop(&mut self, engine: &mut Engine) {
        let _span = self.span.clone().entered();
        let fault = Fault::new(condition::CONNECTION_FORCED, "the broker is shutting down");
        self.close(engine, &fault);
    }

    #[cold]
    fn fail(&mut self, engine: &mut Engine, fault: &Fault) {
        warn!("closing the connection: {fault}");
        self.close(engine, fault);
    }

    fn close(&mut self, engine: &mut Engine, fault: &Fault) {
        let close = Close {
            error: fault.error(),
        };
        match self.state {
            State::Open(_) => write_frame(&mut self.control, 0, &close),
            State::Login(login) if login.refuse(fault, &mut self.control) => {
                let refusal = [("amqp:connection-establishment-failed", Value::Bool(true))];
                self.write_open(engine, &refusal);
                write_frame(&mut self.control, 0, &close);
            }
            State::Login(_) | State::Closed => {}
        }
        self.release(engine);
    }

    fn release(&mut self, engine: &mut Engine) {
        (self.deadline, self.heartbeat) = (None, None);
        if let State::Open(sessions) = std::mem::replace(&mut self.state, State::Closed) {
            sessions.release(engine);
        }
    }

    /// Appends whole frames until `out` has `room` bytes or nothing more is ready.
    pub fn poll_transmit(&mut self, engine: &mut Engine, out: &mut Vec<u8>, room: usize) {
        if !self.control.is_empty() {
            out.append(&mut self.control);
            self.control.shrink_to(1024);
        }
        if let State::Open(sessions) = &mut self.state {
            sessions.transmit(engine, out, room, &self.span);
        }
        if !out.is_empty() {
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

    /// Whether it asks for replies faster than it reads them.
    pub fn is_owed_too_much(&self) -> bool {
        self.control.len() > OWED_BYTES_MAX
    }
}

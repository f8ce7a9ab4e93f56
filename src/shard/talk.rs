//! What is spoken on a socket: a client's protocol, or a link to another broker.

use std::io;

use bytes::Bytes;
use tracing::warn;

use super::tunnel::Tunnel;
use crate::config::Protocol;
use crate::engine::{Client, ClientId, Engine, Event, LinkId, Tick};
use crate::federation::{Ending, Link};
use crate::protocol::amqp::server as amqp;
use crate::protocol::detection::{Arrival, Detected, Detector};
use crate::protocol::gather::Gather;
use crate::protocol::{openwire, stomp};

/// Replies that may wait for a client before it is no longer read.
const OWED_BYTES_MAX: usize = 1 << 20;

pub enum Talk {
    Unknown(Box<Detector>),
    Amqp(amqp::Connection),
    OpenWire(openwire::Connection),
    Stomp(stomp::Connection),
    WebSocket(Box<Tunnel>),
    Link(Box<Link>),
}

/// Calls a method that every client's protocol has, or else takes one of the further arms.
macro_rules! clients {
    ($talk:expr, $own:ident => $call:expr, $($arms:tt)*) => {
        match $talk {
            Talk::Amqp($own) => $call,
            Talk::OpenWire($own) => $call,
            Talk::Stomp($own) => $call,
            $($arms)*
        }
    };
}

/// Calls a method that all have.
macro_rules! all {
    ($talk:expr, $own:ident => $call:expr) => {
        clients!($talk, $own => $call,
            Talk::Unknown($own) => $call,
            Talk::WebSocket($own) => $call,
            Talk::Link($own) => $call,
        )
    };
}

impl Talk {
    fn start(engine: &mut Engine, id: ClientId, protocol: Protocol, arrival: Arrival) -> Self {
        match protocol {
            Protocol::Amqp | Protocol::AmqpWebSocket => Self::Amqp(
                amqp::Connection::new(engine, id, arrival.peer, Some(arrival.listener))
                    .with_login_deadline(arrival.login_deadline),
            ),
            Protocol::OpenWire => Self::OpenWire(openwire::Connection::new(engine, id, arrival)),
            Protocol::Stomp | Protocol::StompWebSocket => {
                Self::Stomp(stomp::Connection::new(engine, id, arrival))
            }
        }
    }

    /// Returns the bytes consumed.
    #[inline]
    pub fn handle_bytes(
        &mut self,
        engine: &mut Engine,
        id: ClientId,
        input: &Bytes,
    ) -> io::Result<usize> {
        let consumed = clients!(self, own => own.handle_bytes(engine, input),
            Self::Link(link) => link.handle_bytes(engine, input),
            Self::WebSocket(tunnel) => tunnel.handle_bytes(engine, id, input)?,
            Self::Unknown(detector) => match detector.detect(engine, input) {
                Detected::Nothing(consumed) => consumed,
                Detected::Protocol(protocol) => {
                    *self = Self::start(engine, id, protocol, detector.arrival.clone());
                    return self.go_on(engine, id, input, 0);
                }
                Detected::WebSocket { request_bytes, response, inside } => {
                    *self = Self::WebSocket(Box::new(Tunnel::new(response, inside)));
                    return self.go_on(engine, id, input, request_bytes);
                }
            },
        );
        if let Self::Amqp(connection) = self
            && let Some(handover) = connection.hand_over()
        {
            let (peer, link) = (handover.peer, Link::accepted(engine, id, handover));
            let link = link.inspect_err(|cause| warn!(%peer, "refusing a link: {cause}"));
            *self = Self::Link(Box::new(link.map_err(io::Error::other)?));
            return self.go_on(engine, id, input, consumed);
        }
        Ok(consumed)
    }

    /// Gives the rest of the input to what the connection has become.
    #[cold]
    fn go_on(
        &mut self,
        engine: &mut Engine,
        id: ClientId,
        input: &Bytes,
        consumed: usize,
    ) -> io::Result<usize> {
        Ok(consumed + self.handle_bytes(engine, id, &input.slice(consumed..))?)
    }

    #[inline]
    pub fn handle_event(&mut self, engine: &mut Engine, link: LinkId, event: Event) {
        all!(self, own => own.handle_event(engine, link, event))
    }

    #[inline]
    pub fn poll_timeout(&self) -> Option<Tick> {
        all!(self, own => own.poll_timeout())
    }

    pub fn handle_timeout(&mut self, engine: &mut Engine) {
        all!(self, own => own.handle_timeout(engine))
    }

    pub fn handle_loss(&mut self, engine: &mut Engine, error: Option<io::Error>) -> Option<Ending> {
        clients!(self, own => own.handle_loss(engine, error),
            Self::Unknown(detector) => detector.handle_loss(engine, error),
            Self::WebSocket(tunnel) => tunnel.handle_loss(engine, error),
            Self::Link(link) => return link.handle_loss(engine, error),
        );
        None
    }

    pub fn stop(&mut self, engine: &mut Engine) {
        all!(self, own => own.stop(engine))
    }

    #[inline]
    pub fn poll_transmit(&mut self, engine: &mut Engine, out: &mut Gather, room: usize) {
        match self {
            Self::Amqp(own) => own.poll_transmit(engine, out, room),
            Self::WebSocket(own) => own.poll_transmit(engine, out, room),
            Self::OpenWire(own) => own.poll_transmit(engine, &mut out.own, room),
            Self::Stomp(own) => own.poll_transmit(engine, &mut out.own, room),
            Self::Link(own) => own.poll_transmit(engine, &mut out.own, room),
            Self::Unknown(own) => own.poll_transmit(engine, &mut out.own, room),
        }
    }

    #[inline]
    pub fn has_output(&self) -> bool {
        all!(self, own => own.has_output())
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        all!(self, own => own.is_closed())
    }

    /// Who it is, while it is logged in.
    pub fn client(&self) -> Option<&Client> {
        clients!(self, own => own.client(),
            Self::WebSocket(tunnel) => tunnel.inside.client(),
            Self::Unknown(_) | Self::Link(_) => None,
        )
    }

    pub fn protocol(&self) -> Option<Protocol> {
        match self {
            Self::Amqp(_) => Some(Protocol::Amqp),
            Self::OpenWire(_) => Some(Protocol::OpenWire),
            Self::Stomp(_) => Some(Protocol::Stomp),
            Self::WebSocket(tunnel) => tunnel.inside.protocol()?.over_websocket(),
            Self::Unknown(_) | Self::Link(_) => None,
        }
    }

    pub fn link(&self) -> Option<&Link> {
        match self {
            Self::Link(link) => Some(link),
            _ => None,
        }
    }

    /// Of those that can be inside a WebSocket.
    pub fn has_logged_in(&self) -> bool {
        match self {
            Self::Amqp(connection) => connection.has_logged_in(),
            Self::Stomp(connection) => connection.has_logged_in(),
            _ => false,
        }
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        clients!(self, own => own.is_paused(),
            Self::WebSocket(tunnel) => tunnel.inside.is_paused(),
            Self::Unknown(_) | Self::Link(_) => false,
        )
    }

    /// Replies that wait to be serialised.
    #[inline]
    pub fn owed_bytes(&self) -> usize {
        clients!(self, own => own.owed_bytes(),
            Self::WebSocket(tunnel) => tunnel.owed_bytes(),
            Self::Unknown(_) | Self::Link(_) => 0,
        )
    }

    /// Whether it asks for replies faster than it reads them.
    #[inline]
    pub fn is_owed_too_much(&self) -> bool {
        match self {
            Self::WebSocket(tunnel) => tunnel.is_owed_too_much(),
            _ => self.owed_bytes() > OWED_BYTES_MAX,
        }
    }

    /// What it has consumed of messages that are not yet whole.
    #[inline]
    pub fn unfinished_bytes(&mut self) -> usize {
        match self {
            Self::Amqp(connection) => connection.unfinished_bytes(),
            Self::WebSocket(tunnel) => tunnel.unfinished_bytes(),
            _ => 0,
        }
    }

    /// Once it takes no more frames.
    pub fn forget_input(&mut self) {
        if let Self::WebSocket(tunnel) = self {
            tunnel.forget_input();
        }
    }

    /// The peer has sent something, which has yet to be read.
    pub fn note_life(&mut self, engine: &Engine) {
        clients!(self, own => own.note_life(engine),
            Self::WebSocket(tunnel) => tunnel.inside.note_life(engine),
            Self::Link(link) => link.note_life(engine),
            Self::Unknown(_) => {}
        )
    }

    #[inline]
    pub fn publishes(&self) -> bool {
        clients!(self, own => own.publishes(),
            Self::WebSocket(tunnel) => tunnel.inside.publishes(),
            Self::Unknown(_) => false,
            Self::Link(_) => true,
        )
    }
}

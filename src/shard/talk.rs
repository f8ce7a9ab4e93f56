//! What is spoken on a socket: a client's protocol, or a link to another broker.

use std::io;

use bytes::Bytes;
use tracing::warn;

use crate::engine::{ClientId, Engine, Event, LinkId, Tick};
use crate::federation::{Ending, Link};
use crate::protocol::amqp::server::Connection;

#[expect(
    clippy::large_enum_variant,
    reason = "nearly all are clients, and those are the hot path"
)]
pub enum Talk {
    Amqp(Connection),
    Link(Box<Link>),
}

/// Calls the method that both have.
macro_rules! either {
    ($talk:expr, $own:ident => $call:expr) => {
        match $talk {
            Talk::Amqp($own) => $call,
            Talk::Link($own) => $call,
        }
    };
}

impl Talk {
    /// Returns the bytes consumed.
    #[inline]
    pub fn handle_bytes(
        &mut self,
        engine: &mut Engine,
        id: ClientId,
        input: &Bytes,
    ) -> io::Result<usize> {
        let mut consumed = 0;
        if let Self::Amqp(connection) = self {
            consumed = connection.handle_bytes(engine, input);
            if let Some(handover) = connection.hand_over() {
                let (peer, link) = (handover.peer, Link::accepted(engine, id, handover));
                let link = link.inspect_err(|cause| warn!(%peer, "refusing a link: {cause}"));
                *self = Self::Link(Box::new(link.map_err(io::Error::other)?));
            }
        }
        if let Self::Link(link) = self {
            consumed += link.handle_bytes(engine, &input[consumed..]);
        }
        Ok(consumed)
    }

    #[inline]
    pub fn handle_event(&mut self, engine: &mut Engine, link: LinkId, event: Event) {
        either!(self, own => own.handle_event(engine, link, event))
    }

    #[inline]
    pub fn poll_timeout(&self) -> Option<Tick> {
        either!(self, own => own.poll_timeout())
    }

    pub fn handle_timeout(&mut self, engine: &mut Engine) {
        either!(self, own => own.handle_timeout(engine))
    }

    pub fn handle_loss(&mut self, engine: &mut Engine, error: Option<io::Error>) -> Option<Ending> {
        match self {
            Self::Amqp(connection) => connection.handle_loss(engine, error),
            Self::Link(link) => return link.handle_loss(engine, error),
        }
        None
    }

    pub fn stop(&mut self, engine: &mut Engine) {
        either!(self, own => own.stop(engine))
    }

    #[inline]
    pub fn poll_transmit(&mut self, engine: &mut Engine, out: &mut Vec<u8>, room: usize) {
        either!(self, own => own.poll_transmit(engine, out, room))
    }

    #[inline]
    pub fn has_output(&self) -> bool {
        either!(self, own => own.has_output())
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        either!(self, own => own.is_closed())
    }

    #[inline]
    pub fn is_paused(&self) -> bool {
        matches!(self, Self::Amqp(connection) if connection.is_paused())
    }

    #[inline]
    pub fn is_owed_too_much(&self) -> bool {
        matches!(self, Self::Amqp(connection) if connection.is_owed_too_much())
    }

    #[inline]
    pub fn publishes(&self) -> bool {
        !matches!(self, Self::Amqp(connection) if !connection.publishes())
    }
}

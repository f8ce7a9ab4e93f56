//! A WebSocket joined to the protocol that is spoken inside it. To that, its messages are one
//! stream of bytes.

use std::io;
use std::net::SocketAddr;

use bytes::{Buf, Bytes, BytesMut};
use tracing::warn;

use super::input::leftover;
use super::talk::Talk;
use crate::codec::amqp::{AMQP_HEADER, SASL_HEADER};
use crate::engine::{ClientId, Engine, Event, LinkId, Tick};
use crate::protocol::detection::Detector;
use crate::protocol::gather::Gather;
use crate::protocol::websocket::{Ended, WebSocket, write_binary};

/// The largest WebSocket message before a login.
const LOGIN_BYTES_MAX: usize = 64 << 10;

/// Pongs that may wait for a client before it is no longer read.
const OWED_BYTES_MAX: usize = 64 << 10;

pub struct Tunnel {
    peer: SocketAddr,
    socket: WebSocket,
    pub inside: Talk,
    /// Payload that the protocol has not taken.
    partial: Bytes,
    /// After its close, a WebSocket carries nothing.
    has_ended: bool,
}

impl Tunnel {
    pub fn new(response: Vec<u8>, inside: Box<Detector>) -> Self {
        Self {
            peer: inside.arrival.peer,
            socket: WebSocket::new(response),
            inside: Talk::Unknown(inside),
            partial: Bytes::new(),
            has_ended: false,
        }
    }

    /// Returns the bytes consumed.
    pub fn handle_bytes(
        &mut self,
        engine: &mut Engine,
        id: ClientId,
        input: &[u8],
    ) -> io::Result<usize> {
        // Even without a whole message, the protocol may have resumed, and its peer is alive.
        self.pass_on(engine, id, Bytes::new())?;
        let mut rest = input;
        while !self.is_closed() {
            if self.inside.is_paused() {
                return Ok(input.len() - rest.len());
            }
            let bytes_max = self.message_bytes_max(engine);
            match self.socket.read(&mut rest, bytes_max) {
                Ok(Some(payload)) => self.pass_on(engine, id, payload)?,
                Ok(None) => return Ok(input.len() - rest.len()),
                Err(ended) => {
                    if let Ended::Broken(cause) = ended {
                        warn!(peer = %self.peer, "closing a WebSocket: {cause}");
                    }
                    self.has_ended = true;
                    self.inside.handle_loss(engine, None);
                }
            }
        }
        Ok(input.len())
    }

    /// Enough for the largest message, with the frames and headers around it.
    fn message_bytes_max(&self, engine: &Engine) -> usize {
        let bytes = engine.limits().message_bytes_max;
        match self.inside.has_logged_in() {
            true => bytes + bytes / 8 + 2 * LOGIN_BYTES_MAX,
            false => LOGIN_BYTES_MAX,
        }
    }

    fn pass_on(&mut self, engine: &mut Engine, id: ClientId, payload: Bytes) -> io::Result<()> {
        let mut bytes = std::mem::take(&mut self.partial);
        if bytes.is_empty() {
            bytes = payload;
        } else if !payload.is_empty() {
            let mut joined = BytesMut::from(bytes);
            joined.extend_from_slice(&payload);
            bytes = joined.freeze();
        }
        let consumed = self.inside.handle_bytes(engine, id, &bytes)?;
        self.partial = leftover(bytes, consumed).freeze();
        if let Talk::Link(_) = self.inside {
            let cause = "a link between brokers cannot use a WebSocket";
            warn!(peer = %self.peer, "refusing a link: {cause}");
            return Err(io::Error::other(cause));
        }
        Ok(())
    }

    pub fn handle_event(&mut self, engine: &mut Engine, link: LinkId, event: Event) {
        self.inside.handle_event(engine, link, event);
    }

    pub fn poll_timeout(&self) -> Option<Tick> {
        self.inside.poll_timeout()
    }

    pub fn handle_timeout(&mut self, engine: &mut Engine) {
        self.inside.handle_timeout(engine);
    }

    pub fn handle_loss(&mut self, engine: &mut Engine, error: Option<io::Error>) {
        self.inside.handle_loss(engine, error);
    }

    pub fn stop(&mut self, engine: &mut Engine) {
        self.inside.stop(engine);
    }

    pub fn poll_transmit(&mut self, engine: &mut Engine, out: &mut Gather, room: usize) {
        out.keep_flat();
        self.socket.poll_transmit(&mut out.own);
        if self.has_ended {
            return;
        }
        let start = out.len();
        self.inside.poll_transmit(engine, out, room);
        let out = &mut out.own;
        if let Talk::Amqp(_) = self.inside {
            write_amqp(&out.split_off(start), out);
        }
        if self.inside.is_closed() {
            self.has_ended = true;
            self.socket.close();
            self.socket.poll_transmit(out);
        }
    }

    pub fn has_output(&self) -> bool {
        self.socket.owed_bytes() > 0 || self.inside.has_output() || self.is_closed()
    }

    pub fn is_closed(&self) -> bool {
        self.has_ended || self.inside.is_closed()
    }

    pub fn unfinished_bytes(&mut self) -> usize {
        self.socket.unfinished_bytes() + self.partial.len() + self.inside.unfinished_bytes()
    }

    pub fn forget_input(&mut self) {
        self.socket.forget_input();
        self.partial = Bytes::new();
    }

    pub fn owed_bytes(&self) -> usize {
        self.socket.owed_bytes() + self.inside.owed_bytes()
    }

    pub fn is_owed_too_much(&self) -> bool {
        self.socket.owed_bytes() > OWED_BYTES_MAX || self.inside.is_owed_too_much()
    }
}

/// A message for each header and frame, since Qpid JMS takes none that is larger than its frames.
fn write_amqp(mut frames: &[u8], out: &mut Vec<u8>) {
    while let Some(head) = frames.first_chunk() {
        let bytes = match *head {
            AMQP_HEADER | SASL_HEADER => head.len(),
            _ => (&head[..]).get_u32() as usize,
        };
        write_binary(out, &frames[..bytes]);
        frames = &frames[bytes..];
    }
}

//! A socket joined to its protocol's state machine.

use std::io::{self, ErrorKind, Read, Write};
use std::net::SocketAddr;
use std::time::Duration;

use bytes::BytesMut;

use super::buffers::{Budget, Holding};
use super::input::{Input, leftover};
use super::output::{Output, Unsent};
use super::talk::Talk;
use crate::engine::{ClientId, Engine, Event, LinkId, LinkNews, Owner, Refusal, Tick, Timer};
use crate::federation::Ending;

/// A stream that never blocks. After `WouldBlock`, its driver tells the shard when to try again,
/// and a write then starts with the same bytes.
pub trait Socket: Read + Write {
    /// Ends the outgoing half.
    fn finish(&mut self);

    /// Whether bytes have come that are yet to be read, even if the driver has not said so.
    fn has_input(&self) -> bool {
        false
    }

    /// What has been read since the last call, besides what the reads gave. It counts against the
    /// socket's share of a turn, or tiny TLS records could take many times that.
    fn take_overhead_bytes(&mut self) -> usize {
        0
    }
}

/// How much is serialised for one write. What the socket then refuses can no longer be evicted,
/// so a client that has refused starts again from the least.
const WRITE_BYTES_MIN: usize = 16 << 10;
const WRITE_BYTES_MAX: usize = 512 << 10;

/// How long a closed connection is kept for its last words to be read. Closing a socket that has
/// unread input resets it, which can destroy an error that is still on its way.
const LINGER: Duration = Duration::from_secs(1);

pub struct Client<S> {
    id: ClientId,
    pub socket: S,
    pub connection: Talk,
    pub traffic: Traffic,
    /// Read and not yet taken: part of a frame, or whatever came behind one that paused.
    partial: BytesMut,
    /// Whether `partial`, or a WebSocket's own buffer, may have whole frames.
    has_resumed: bool,
    /// What the socket refused. While there is any, nothing more is serialised.
    unsent: Option<Unsent>,
    /// What it holds of messages that are arriving, and of replies that are not yet serialised.
    incoming: Holding,
    outgoing: Holding,
    write_bytes: usize,
    timer: Timer,
    linger_until: Option<Tick>,
    pub input: InputState,
    pub output: OutputState,
    /// Whether its next write is of a backlog, and so comes after the others.
    pub is_behind: bool,
}

/// What an operator is told of any connection. The bytes are those inside TLS.
pub struct Traffic {
    pub peer: SocketAddr,
    pub is_tls: bool,
    pub since: Tick,
    pub received_bytes: u64,
    pub sent_bytes: u64,
}

impl Traffic {
    pub fn new(since: Tick, peer: SocketAddr, is_tls: bool) -> Self {
        Self {
            peer,
            is_tls,
            since,
            received_bytes: 0,
            sent_bytes: 0,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InputState {
    Drained,
    /// In one of the shard's lists of sockets to read.
    Listed,
    /// Not read until it has taken the replies that it is owed.
    Owing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputState {
    Idle,
    /// In the shard's list of sockets to write.
    Listed,
    /// Waiting for the driver to say that the socket has room.
    Refused,
    Finished,
}

/// The connection is over, and its client should be removed.
pub struct Gone(pub Option<io::Error>);

impl From<io::Error> for Gone {
    fn from(error: io::Error) -> Self {
        Self(Some(error))
    }
}

impl<S: Socket> Client<S> {
    pub fn new(
        engine: &mut Engine,
        id: ClientId,
        (socket, traffic): (S, Traffic),
        (input, output): (&Budget, &Budget),
        connection: Talk,
    ) -> Self {
        let mut client = Self {
            id,
            socket,
            connection,
            traffic,
            partial: BytesMut::new(),
            has_resumed: false,
            unsent: None,
            incoming: Holding::new(input, engine.now().tick),
            outgoing: Holding::new(output, engine.now().tick),
            write_bytes: WRITE_BYTES_MAX,
            timer: Timer::default(),
            linger_until: None,
            input: InputState::Drained,
            output: OutputState::Idle,
            is_behind: false,
        };
        client.arm(engine);
        client
    }

    /// Reads once, and returns how much. Zero means that the socket is drained, or that the
    /// connection has paused.
    pub fn read(&mut self, engine: &mut Engine, input: &mut Input) -> Result<usize, Gone> {
        if self.connection.is_paused() {
            return Ok(0);
        }
        let partial_bytes = self.partial.len();
        let (count, bytes) = if std::mem::take(&mut self.has_resumed) {
            // The socket has yet to be tried.
            let count = partial_bytes.max(1);
            (count, std::mem::take(&mut self.partial).freeze())
        } else {
            match input.read(&mut self.socket, &mut self.partial) {
                Ok(Some(bytes)) => {
                    let overhead = self.socket.take_overhead_bytes();
                    (bytes.len() - partial_bytes + overhead, bytes)
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(0),
                end => return Err(Gone(end.err())),
            }
        };
        self.traffic.received_bytes += (bytes.len() - partial_bytes) as u64;
        let consumed = self.connection.handle_bytes(engine, self.id, &bytes);
        self.partial = leftover(bytes, consumed?);
        self.count_buffers(engine.now().tick);
        self.arm(engine);
        Ok(count)
    }

    #[inline]
    fn count_buffers(&mut self, now: Tick) {
        let unfinished_bytes = self.connection.unfinished_bytes();
        (self.incoming).update(now, self.partial.len() + unfinished_bytes);
        self.outgoing.update(now, self.connection.owed_bytes());
    }

    pub fn input_burden(&self, now: Tick) -> u128 {
        self.incoming.burden(now, 0)
    }

    pub fn output_burden(&self, now: Tick) -> u128 {
        let shared_bytes = self.unsent.as_ref().map_or(0, Unsent::shared_bytes);
        self.outgoing.burden(now, shared_bytes)
    }

    /// Closes a connection that has logged in, and forgets what it had begun to send.
    pub fn expel(&mut self, engine: &mut Engine, reason: Refusal) -> Result<(), Gone> {
        self.handle(engine, LinkId::default(), Event::Expelled(reason))?;
        self.partial = BytesMut::new();
        self.connection.forget_input();
        self.count_buffers(engine.now().tick);
        Ok(())
    }

    /// Writes until nothing is ready or the socket refuses. Most turns that is one write.
    pub fn write(&mut self, engine: &mut Engine, output: &mut Output) -> Result<(), Gone> {
        (self.output, self.is_behind) = (OutputState::Refused, true);
        let now = engine.now().tick;
        if let Some(unsent) = &mut self.unsent {
            let bytes = unsent.bytes();
            unsent.send(&mut self.socket)?;
            if unsent.bytes() < bytes {
                self.outgoing.since = now;
            }
            if unsent.bytes() > 0 {
                return Ok(());
            }
            self.unsent = None;
        }
        loop {
            if output.budget.is_tight() {
                self.write_bytes = self.write_bytes.min(2 * WRITE_BYTES_MIN);
            }
            if self.traffic.is_tls {
                output.scratch.keep_flat();
            }
            (self.connection).poll_transmit(engine, &mut output.scratch, self.write_bytes);
            // That has taken every reply.
            self.outgoing.update(now, 0);
            let sent = output.scratch.len();
            self.traffic.sent_bytes += sent as u64;
            if let Some(unsent) = output.send(&mut self.socket)? {
                (self.unsent, self.outgoing.since) = (Some(unsent), now);
                self.write_bytes = WRITE_BYTES_MIN;
                return Ok(());
            }
            if sent < self.write_bytes {
                break;
            }
            self.write_bytes = WRITE_BYTES_MAX.min(2 * self.write_bytes);
        }
        (self.output, self.is_behind) = (OutputState::Idle, false);
        if self.connection.is_closed() {
            self.socket.finish();
            self.output = OutputState::Finished;
        }
        Ok(())
    }

    /// Returns whether the connection has resumed, and so should be read again.
    pub fn handle(
        &mut self,
        engine: &mut Engine,
        link: LinkId,
        event: Event,
    ) -> Result<bool, Gone> {
        let was_paused = self.connection.is_paused();
        if event != Event::Timeout {
            self.is_behind |= event == Event::Behind;
            self.connection.handle_event(engine, link, event);
        } else if (self.linger_until).is_some_and(|until| until <= engine.now().tick) {
            return Err(Gone(None));
        } else {
            // The shard may have been suspended, or have put off reading. That is not the peer's
            // silence, unless it is because the peer does not read.
            if self.input != InputState::Owing && self.socket.has_input() {
                self.connection.note_life(engine);
            }
            self.connection.handle_timeout(engine);
        }
        let resumes = was_paused && !self.connection.is_paused();
        self.has_resumed |= resumes;
        if resumes || event == Event::Timeout || self.connection.is_closed() {
            self.arm(engine);
        }
        Ok(resumes)
    }

    pub fn handle_news(&mut self, engine: &mut Engine, news: LinkNews) {
        if let Talk::Link(link) = &mut self.connection {
            link.handle_news(engine, news);
            self.arm(engine);
        }
    }

    pub fn stop(&mut self, engine: &mut Engine) {
        self.connection.stop(engine);
        self.arm(engine);
    }

    fn arm(&mut self, engine: &mut Engine) {
        let deadline = match self.connection.is_closed() {
            true => Some(*self.linger_until.get_or_insert(engine.now().tick + LINGER)),
            false => self.connection.poll_timeout(),
        };
        if let Some(deadline) = deadline {
            engine.arm(
                &mut self.timer,
                deadline,
                Owner::Link(self.id, LinkId::default()),
            );
        }
    }

    pub fn remove(mut self, engine: &mut Engine, Gone(error): Gone) -> Option<Ending> {
        engine.cancel(&self.timer);
        let ending = self.connection.handle_loss(engine, error);
        engine.depart(self.id);
        ending
    }
}

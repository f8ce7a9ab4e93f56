//! The connecting end of an AMQP 1.0 connection, with one session and any number of links.
//!
//! The caller owns the socket and the clock. It passes what it reads to [`Client::handle_bytes`],
//! writes what [`Client::poll_transmit`] gives it, and calls [`Client::handle_timeout`] when
//! [`Client::poll_timeout`] is due. `now` is the time since any fixed moment. Links may be asked
//! for at once: they attach when the connection has opened.

mod accept;
mod address;
mod error;
mod event;
mod handshake;
mod input;
mod link;
mod options;
mod output;
mod receive;
mod send;
mod terminus;
#[cfg(test)]
mod tests;
mod transaction;

use std::collections::VecDeque;
use std::time::Duration;

use slotmap::SlotMap;

pub use address::Address;
pub use error::{ClientError, PeerError, SendError};
pub use event::{DeliveryId, Event, Link, Outcome};
pub use handshake::LINK_PROPERTY;
pub use options::{Credentials, Options, Settle};
pub use terminus::{Mode, Reading, SubscriptionName};

use super::window::SessionWindow;
use crate::codec::amqp::{Close, EMPTY_FRAME, Error, SASL_HEADER, write_frame};
use handshake::{Peer, Phase};
use link::{Handles, LinkState};
use output::Output;
use send::Remainder;

/// The channel of the one session.
const CHANNEL: u16 = 0;

pub struct Client {
    options: Options,
    phase: Phase,
    peer: Peer,
    output: Output,
    window: SessionWindow,
    links: SlotMap<Link, LinkState>,
    handles: Handles,
    next_delivery_id: u32,
    /// What we sent and the peer has not settled, oldest first.
    unsettled: VecDeque<(DeliveryId, Link)>,
    remainder: Option<Remainder>,
    /// The link whose message has come in part.
    joining: Option<Link>,
    last_heard: Duration,
    last_spoke: Duration,
}

impl Client {
    pub fn new(options: Options, now: Duration) -> Self {
        let mut client = Self::silent(options, now);
        client.output.frames().extend_from_slice(&SASL_HEADER);
        client
    }

    fn silent(options: Options, now: Duration) -> Self {
        Self {
            phase: Phase::SaslHeader,
            peer: Peer::default(),
            output: Output::default(),
            joining: None,
            window: SessionWindow::new(options.first_id, options.incoming_window_frames),
            links: SlotMap::with_key(),
            handles: Handles::default(),
            next_delivery_id: options.first_id,
            unsettled: VecDeque::new(),
            remainder: None,
            last_heard: now,
            last_spoke: now,
            options,
        }
    }

    /// The bytes to write. They stay until [`Client::transmitted`] is told of them.
    #[inline]
    pub fn poll_transmit(&mut self) -> &[u8] {
        self.output.unsent()
    }

    pub fn has_output(&self) -> bool {
        !self.output.is_empty()
    }

    pub fn transmitted(&mut self, now: Duration, bytes: usize) {
        if bytes > 0 {
            self.output.advance(bytes);
            self.last_spoke = now;
        }
    }

    pub fn poll_timeout(&self) -> Option<Duration> {
        [self.heartbeat_due(), self.silence_due()]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn handle_timeout(&mut self, now: Duration) -> Result<(), ClientError> {
        if self.silence_due().is_some_and(|due| due <= now) {
            return Err(self.fail(ClientError::Silent(now - self.last_heard)));
        }
        if self.heartbeat_due().is_some_and(|due| due <= now) {
            // Behind bytes that the socket will not take, a heartbeat would only pile up.
            if self.output.unsent().is_empty() {
                self.output.frames().extend_from_slice(&EMPTY_FRAME);
            }
            self.last_spoke = now;
        }
        Ok(())
    }

    /// Starts to close. [`Event::Closed`] follows, unless [`Client::is_closed`] already.
    pub fn close(&mut self) {
        self.phase = if self.write_close(None) || self.phase == Phase::Closing {
            Phase::Closing
        } else {
            Phase::Closed
        };
    }

    /// Ends the connection at once, and tells the peer why.
    pub fn abandon(&mut self, condition: &'static str, description: &str) {
        self.write_close(Some(Error::new(condition, description)));
        self.phase = Phase::Closed;
    }

    /// Whether the connection has ended, in order or not. There may still be bytes to write.
    pub fn is_closed(&self) -> bool {
        self.phase == Phase::Closed
    }

    fn heartbeat_due(&self) -> Option<Duration> {
        let interval = self
            .peer
            .heartbeat_interval
            .filter(|_| self.phase.may_send())?;
        Some(self.last_spoke + interval)
    }

    fn silence_due(&self) -> Option<Duration> {
        let timeout = self.options.idle_timeout.filter(|_| !self.is_closed())?;
        Some(self.last_heard.saturating_add(timeout))
    }

    /// Ends the connection, and tells the peer why if the fault is its own.
    #[cold]
    fn fail(&mut self, error: ClientError) -> ClientError {
        let description = error.to_string();
        self.write_close(
            error
                .condition()
                .map(|condition| Error::new(condition, &description)),
        );
        self.phase = Phase::Closed;
        error
    }

    /// Returns false if a close cannot be sent: before our open, or after our close.
    fn write_close(&mut self, error: Option<Error<'_>>) -> bool {
        let may_send = self.phase.may_send();
        if may_send {
            write_frame(self.output.frames(), CHANNEL, &Close { error });
        }
        may_send
    }
}

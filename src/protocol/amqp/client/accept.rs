//! The same machine at the listening end. Once two brokers have opened a link's connection they are
//! equals, and each attaches senders to the other.

use std::time::Duration;

use super::handshake::Phase;
use super::link::Stage;
use super::terminus::Terminus;
use super::{Address, Client, ClientError, Event, Options, Settle};
use crate::codec::amqp::{Attach, Open, Role, SenderSettleMode, TargetKind};

impl Client {
    /// Takes over a connection whose peer has logged in and sent `open`. `unsent` is what it has
    /// been answered so far and has not been written.
    pub fn accept(
        options: Options,
        now: Duration,
        open: &Open<'_>,
        unsent: &[u8],
    ) -> Result<Self, ClientError> {
        let mut client = Self::silent(options, now);
        client.output.frames().extend_from_slice(unsent);
        client.write_open();
        client.note_peer(open)?;
        client.phase = Phase::PeersBegin;
        Ok(client)
    }

    pub(super) fn handle_offer(
        &mut self,
        attach: &Attach<'_>,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), ClientError> {
        let (Role::Sender, Some(TargetKind::Node(target))) = (attach.role, attach.target) else {
            return Err(ClientError::Protocol("it attached a link of its own"));
        };
        if self.links.len() >= self.options.links_max {
            return Err(ClientError::Protocol(
                "it attached more links than `handles-max` allows",
            ));
        }
        let name = target.address.unwrap_or_default().to_owned();
        let address = match target.capabilities.contains("topic") {
            true => Address::Topic(name),
            false => Address::Queue(name),
        };
        let settle = match attach.sender_settle_mode {
            SenderSettleMode::Settled => Settle::Presettled,
            _ => Settle::Acknowledged,
        };
        let link = self.add_link(
            Terminus::Offered(attach.name.to_owned(), address.clone()),
            settle,
        );
        if !self.handles.note_peers(attach.handle, link) {
            return Err(ClientError::Protocol("it used a handle twice"));
        }
        let state = &mut self.links[link];
        state.stage = Stage::Attached;
        state.delivery_count = attach.initial_delivery_count.unwrap_or(0);
        on_event(Event::Offered(link, &address));
        Ok(())
    }
}

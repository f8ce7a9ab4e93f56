//! The life of a link, from attach (2.6.3) to detach (2.6.6).

use foldhash::HashMap;

use super::handshake::Phase;
use super::terminus::Terminus;
use super::{
    Address, CHANNEL, Client, ClientError, Event, Link, PeerError, Reading, Settle,
    SubscriptionName,
};
use crate::codec::amqp::{Attach, Detach, Error, Flow, Role, SenderSettleMode, write_frame};
use crate::protocol::amqp::join::Joiner;

pub(super) struct LinkState {
    pub role: Role,
    pub stage: Stage,
    pub settle: Settle,
    pub handle: u32,
    pub delivery_count: u32,
    pub credit: u32,
    /// Of a receiver: what may still come under any grant, since one that is lowered may be in use.
    pub credit_max: u32,
    pub draining: bool,
    /// The peer's limit on what a sender sends.
    pub message_bytes_max: u64,
    pub joiner: Joiner,
    /// Encoded, for each transfer of a sender that is in a transaction.
    pub transactional_state: Option<Vec<u8>>,
    name: String,
    terminus: Terminus,
    ignored: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    /// Until the peer's attach, and after one that refuses.
    Attaching,
    Attached,
    Detaching,
}

/// Each end numbers the links in its own way.
#[derive(Default)]
pub(super) struct Handles {
    /// Ours that are free again. Peers limit how high a handle may be.
    free: Vec<u32>,
    links_made: u64,
    peers: HashMap<u32, Link>,
    /// Transfers come in runs on one link, so most lookups end here.
    latest: Option<(u32, Link)>,
}

impl Handles {
    #[inline(always)]
    pub fn link(&mut self, peer_handle: u32) -> Option<Link> {
        if self.latest.is_none_or(|(handle, _)| handle != peer_handle) {
            self.look_up(peer_handle);
        }
        self.latest.map(|(_, link)| link)
    }

    /// Returns false if the peer already uses that handle.
    pub fn note_peers(&mut self, peer_handle: u32, link: Link) -> bool {
        self.peers.insert(peer_handle, link).is_none()
    }

    #[inline(never)]
    fn look_up(&mut self, peer_handle: u32) {
        self.latest = self
            .peers
            .get(&peer_handle)
            .map(|&link| (peer_handle, link));
    }
}

impl Client {
    /// Without an address the link is anonymous, and each message names its own destination.
    pub fn attach_sender(&mut self, address: Option<Address>, settle: Settle) -> Link {
        self.add_link(Terminus::Target(address), settle)
    }

    /// Nothing arrives until [`Client::set_credit`] is called.
    pub fn attach_receiver(&mut self, address: Address, settle: Settle) -> Link {
        self.attach_reader(address, settle, Reading::default())
    }

    /// As [`Client::attach_receiver`]. Look at [`Client::ignored`] before giving it credit.
    pub fn attach_reader(&mut self, address: Address, settle: Settle, reading: Reading) -> Link {
        self.add_link(Terminus::Source(address, reading), settle)
    }

    /// A receiver for a durable subscription that exists already. [`Client::detach`] deletes it.
    pub fn attach_subscription(&mut self, name: SubscriptionName) -> Link {
        self.add_link(Terminus::Existing(name), Settle::Acknowledged)
    }

    /// What the peer has left out of the [`Reading`] of an attached link, in words.
    pub fn ignored(&self, link: Link) -> Option<&'static str> {
        self.links.get(link)?.ignored
    }

    /// Closes a link. [`Event::Detached`] follows, and until then its messages are dropped.
    pub fn detach(&mut self, link: Link) {
        self.end_link(link, None);
    }

    /// The same with a reason, and without closing it: a durable subscription stays.
    pub fn refuse(&mut self, link: Link, error: Error<'_>) {
        self.end_link(link, Some(error));
    }

    fn end_link(&mut self, link: Link, error: Option<Error<'_>>) {
        let Some(state) = self
            .links
            .get_mut(link)
            .filter(|state| state.stage != Stage::Detaching)
        else {
            return;
        };
        state.stage = Stage::Detaching;
        if self.phase == Phase::Ready {
            self.write_detach(link, error.is_none(), error);
        }
    }

    /// How many more messages the link's sender may send.
    #[inline]
    pub fn credit(&self, link: Link) -> u32 {
        self.links.get(link).map_or(0, |state| state.credit)
    }

    pub(super) fn add_link(&mut self, terminus: Terminus, settle: Settle) -> Link {
        self.handles.links_made += 1;
        let handle = self.handles.free.pop().unwrap_or(self.links.len() as u32);
        let link = self.links.insert(LinkState {
            role: terminus.role(),
            stage: Stage::Attaching,
            settle,
            handle,
            delivery_count: self.options.first_id,
            credit: 0,
            credit_max: 0,
            draining: false,
            message_bytes_max: u64::MAX,
            joiner: Joiner::default(),
            transactional_state: None,
            name: terminus.link_name().unwrap_or_else(|| {
                format!("{}-{}", self.options.container_id, self.handles.links_made)
            }),
            terminus,
            ignored: None,
        });
        if self.phase == Phase::Ready {
            self.write_attach(link);
        }
        link
    }

    /// Also sends what was asked of the link before the session began.
    pub(super) fn write_attach(&mut self, link: Link) {
        let state = &self.links[link];
        let mut attach = Attach {
            name: &state.name,
            handle: state.handle,
            role: state.role,
            sender_settle_mode: match state.settle {
                Settle::Presettled => SenderSettleMode::Settled,
                Settle::Acknowledged => SenderSettleMode::Unsettled,
            },
            ..Attach::default()
        };
        match state.role {
            Role::Sender => attach.initial_delivery_count = Some(state.delivery_count),
            Role::Receiver => {
                attach.message_bytes_max = Some(self.options.message_bytes_max as u64)
            }
        }
        (state.terminus).write_attach(self.output.frames(), attach, &self.peer.prefixes);
        if state.stage == Stage::Detaching {
            self.write_detach(link, true, None);
        } else if state.credit > 0 || state.draining {
            self.write_link_flow(link);
        }
    }

    pub(super) fn write_link_flow(&mut self, link: Link) {
        let state = &self.links[link];
        if self.phase != Phase::Ready || state.stage == Stage::Detaching {
            return;
        }
        // A receiver learns the count from the sender's attach (2.7.4).
        let count_is_known = state.role == Role::Sender || state.stage == Stage::Attached;
        let flow = Flow {
            handle: Some(state.handle),
            delivery_count: count_is_known.then_some(state.delivery_count),
            link_credit: Some(state.credit),
            drain: state.draining,
            ..self.window.flow()
        };
        write_frame(self.output.frames(), CHANNEL, &flow);
    }

    fn write_detach(&mut self, link: Link, closed: bool, error: Option<Error<'_>>) {
        self.joining.take_if(|own| *own == link);
        self.remainder.take_if(|remainder| remainder.link == link);
        let detach = Detach {
            handle: self.links[link].handle,
            closed,
            error,
        };
        write_frame(self.output.frames(), CHANNEL, &detach);
    }

    pub(super) fn handle_attach(
        &mut self,
        attach: &Attach<'_>,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), ClientError> {
        let ours = self
            .links
            .iter_mut()
            .find(|(_, state)| state.name == attach.name && state.role != attach.role);
        let (link, state) = ours.ok_or(ClientError::Protocol("it attached a link of its own"))?;
        if self.handles.peers.values().any(|&known| known == link)
            || !self.handles.note_peers(attach.handle, link)
        {
            return Err(ClientError::Protocol(
                "it attached a link or used a handle twice",
            ));
        }
        // Without the terminus that we asked for it is a refusal, and a detach gives the reason.
        let granted = match state.role {
            Role::Sender => attach.target.is_some(),
            Role::Receiver => attach.source.is_some(),
        };
        if granted && state.stage == Stage::Attaching {
            state.stage = Stage::Attached;
            match state.role {
                Role::Sender => {
                    state.message_bytes_max = attach
                        .message_bytes_max
                        .filter(|&max| max > 0)
                        .unwrap_or(u64::MAX)
                }
                Role::Receiver => {
                    state.delivery_count = attach.initial_delivery_count.unwrap_or(0);
                    state.ignored = (attach.source.as_ref())
                        .and_then(|source| state.terminus.ignored_in(source));
                }
            }
            on_event(Event::Attached(link));
        }
        Ok(())
    }

    pub(super) fn handle_detach(
        &mut self,
        detach: &Detach<'_>,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), ClientError> {
        let link = self
            .handles
            .peers
            .remove(&detach.handle)
            .ok_or(ClientError::Protocol("it detached an unknown link"))?;
        self.handles.latest = None;
        let asked = self.links[link].stage == Stage::Detaching;
        if !asked {
            self.write_detach(link, detach.closed, None);
        }
        self.handles
            .free
            .extend(self.links.remove(link).map(|state| state.handle));
        self.unsettled.retain(|&(_, owner)| owner != link);
        let error = (!asked || detach.error.is_some()).then(|| PeerError::from(detach.error));
        on_event(Event::Detached {
            link,
            error: error.as_ref(),
        });
        Ok(())
    }
}

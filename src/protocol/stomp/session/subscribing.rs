//! SUBSCRIBE and UNSUBSCRIBE, and the turns that subscriptions take at the socket.

use smol_str::SmolStr;

use super::{Progress, Session, Wait, check_count};
use crate::codec::stomp::Headers;
use crate::engine::{
    Engine, Freshness, Leaving, LinkId, Owner, Refusal, Selection, Settlement, Snapshot, Source,
    SubscriptionName, Terms,
};
use crate::message::{Kind, Pattern};
use crate::protocol::address::split_options;
use crate::protocol::stomp::destination::{Part, Parts, Unresolved, stated_kind};
use crate::protocol::stomp::fault::Fault;
use crate::protocol::stomp::receipts::Proof;
use crate::protocol::stomp::subscription::{AckMode, Leg, Subscription};
use crate::protocol::stomp::window::Window;
use crate::protocol::stomp::wishes::{Wishes, durable_name};

/// Of a subscription's id or name, or a transaction's.
pub const ID_BYTES_MAX: usize = 1024;

impl Session {
    pub(super) fn subscribe(
        &mut self,
        engine: &mut Engine,
        headers: Headers<'_>,
    ) -> Result<Progress, Unresolved> {
        // Its own receipt must come before its first message.
        if self.receipt.is_some() && !self.receipts.is_empty() {
            return Ok(self.again(Wait::Receipts));
        }
        let [destination, kind, id] = headers.pick(["destination", "subscription-type", "id"]);
        let destination = destination.ok_or_else(|| Fault::missing("destination"))?;
        let (list, options) = split_options(&destination);
        let wishes = Wishes::read(headers, options, self.origin)?;
        let kind = stated_kind("subscription-type", kind.as_deref())?;
        let kind = kind.or(wishes.terms.browses.then_some(Kind::Queue));
        let parts = self.names.resolve(engine, (list, kind), Pattern::new)?;
        let key = SmolStr::new(id.as_deref().unwrap_or(list));
        self.check(engine, &key, &wishes, &parts)?;
        let name = (wishes.durable_name.as_deref()).map(|name| self.subscription_name(name));
        let name = name.transpose()?;
        let retains = || parts.iter().any(|own| engine.retains(&own.route.name));
        let remark = if wishes.freshness.snapshot == Snapshot::IfAny && !retains() {
            Some("asks to be retroactive, but its topic retains nothing")
        } else {
            (wishes.wants_transformation)
                .then_some("asks for a `transformation`, but gets maps and streams as plain JSON")
        };
        if let Some(remark) = remark {
            engine.complain_about(list, format_args!("a subscription {remark}"));
        }

        let subscription = Subscription::new(key.clone(), list, wishes.mode);
        let link = self.subscriptions.insert(subscription);
        self.by_key.insert(key, link);
        let subscription = &mut self.subscriptions[link];
        let is_topic = parts.iter().all(|own| own.route.kind == Some(Kind::Topic));
        let window_bytes = wishes.window_bytes.filter(|_| wishes.mode != AckMode::Auto);
        subscription.window = Window::new(wishes.prefetch(is_topic), window_bytes);
        subscription.durable_name = name.as_ref().map(|own| own.name.clone());
        subscription.browses = wishes.terms.browses;
        for Part { written, route } in parts {
            let (pattern, filter) = (route.name.clone(), wishes.filter.clone());
            let selection = Selection { route, filter };
            let source = match name.clone() {
                None => Source::Plain(selection),
                Some(name) => Source::Named {
                    name,
                    selection,
                    is_shared: false,
                },
            };
            let (owner, client) = (Owner::Link(self.id, link), self.client.clone());
            let (terms, freshness) = (wishes.terms, wishes.freshness.clone());
            let consumer = engine.open_consumer(owner, client, source, terms, freshness);
            if wishes.terms.settlement == Settlement::OnOutcome {
                engine.extend_prefetch(consumer);
            }
            wishes
                .pending_max
                .inspect(|&max| engine.limit_pending(consumer, max));
            let lead = (self.framing.version, id.as_deref());
            (subscription.legs).push(Leg::new(consumer, lead, (written, &pattern)));
        }
        subscription.width = subscription.legs.len();
        self.leg_count += subscription.width;
        self.wait = Wait::Subscription(link, subscription.width);
        Ok(Progress::Done)
    }

    fn check(
        &self,
        engine: &Engine,
        key: &str,
        wishes: &Wishes<'_>,
        parts: &Parts<'_, Pattern>,
    ) -> Result<(), Fault> {
        check_count(engine, self.leg_count + parts.len(), "subscriptions")?;
        let has = |kind| parts.iter().any(|own| own.route.kind == Some(kind));
        let name = wishes.durable_name.as_deref();
        let text = if key.len().max(name.map_or(0, str::len)) > ID_BYTES_MAX {
            format!("a subscription's id or name can have at most {ID_BYTES_MAX} bytes")
        } else if self.by_key.contains_key(key) {
            format!("there is already a subscription {key:?}; give each its own `id`")
        } else if wishes.terms.browses && (has(Kind::Topic) || name.is_some()) {
            "only a queue can be browsed".to_owned()
        } else if name.is_some() && (has(Kind::Queue) || parts.len() > 1) {
            "a durable subscription is to one topic, or one pattern of topics".to_owned()
        } else {
            return Ok(());
        };
        Err(Fault::new(text))
    }

    fn subscription_name(&self, name: &str) -> Result<SubscriptionName, Fault> {
        let lacking = || Fault::new("a durable subscription needs a `client-id` in CONNECT");
        Ok(SubscriptionName {
            client_id: Some(self.client_id.clone().ok_or_else(lacking)?),
            name: name.into(),
            is_durable: true,
        })
    }

    /// All its legs have opened.
    pub(super) fn start(&mut self, engine: &mut Engine, link: LinkId) {
        self.confirm(Proof::None);
        self.subscriptions[link].renew(engine);
    }

    /// The engine has refused or ended a subscription. Its client must not go on without knowing.
    pub(super) fn note_ended(&mut self, link: LinkId, reason: Refusal) -> Result<(), Fault> {
        let Some(subscription) = self.subscriptions.get(link) else {
            return Ok(());
        };
        if !matches!(self.wait, Wait::Subscription(own, _) if own == link) {
            self.receipt = None;
        }
        let (key, reason) = (&subscription.key, Fault::from(reason));
        let key = &key[..key.floor_char_boundary(128)];
        Err(Fault::new(format_args!(
            "subscription {key:?}: {}",
            reason.text()
        )))
    }

    /// What does not exist is as the client wants it, which is no reason to close its connection.
    pub(super) fn unsubscribe(
        &mut self,
        engine: &mut Engine,
        headers: Headers<'_>,
    ) -> Result<(), Fault> {
        let [id, destination] = headers.pick(["id", "destination"]);
        let name = durable_name(headers).map(|name| self.subscription_name(&name));
        let name = name.transpose()?;
        let find = |fits: &dyn Fn(&Subscription) -> bool| {
            (self.subscriptions.iter()).find_map(|(link, own)| fits(own).then_some(link))
        };
        let named = (name.as_ref())
            .and_then(|name| find(&|own| own.durable_name.as_ref() == Some(&name.name)));
        let meant = match (id, destination) {
            (Some(id), _) => self.by_key.get(&*id).copied(),
            (None, Some(written)) => find(&|own| own.destination == split_options(&written).0),
            (None, None) if name.is_some() => None,
            (None, None) => return Err(Fault::missing("id")),
        };
        let mut has_home = self.close(engine, named, Leaving::Unsubscribed);
        has_home |= self.close(engine, meant, Leaving::Interrupted);
        match name.filter(|_| named.is_none()) {
            Some(name) => {
                let (client, source) = (self.client.clone(), Source::Existing(name));
                let consumer = engine.open_consumer(
                    self.owner(),
                    client,
                    source,
                    Terms::default(),
                    Freshness::default(),
                );
                self.wait = Wait::Deletion(consumer);
            }
            None if has_home => self.sync(engine),
            None => self.confirm(Proof::None),
        }
        Ok(())
    }

    /// Returns whether its messages go back to a home.
    fn close(&mut self, engine: &mut Engine, link: Option<LinkId>, leaving: Leaving) -> bool {
        let Some(subscription) = link.and_then(|link| self.subscriptions.remove(link)) else {
            return false;
        };
        self.by_key.remove(&subscription.key);
        self.leg_count -= subscription.width;
        if subscription.is_listed {
            self.ready.retain(|&own| Some(own) != link);
        }
        subscription.close(engine, &mut self.tickets, leaving)
    }

    /// Gives new credit for a whole read's acknowledgements at once.
    pub fn renew(&mut self, engine: &mut Engine) {
        for link in self.stale.drain(..) {
            if let Some(subscription) = self.subscriptions.get_mut(link) {
                subscription.is_stale = false;
                subscription.renew(engine);
            }
        }
    }

    #[inline]
    pub fn list(&mut self, link: LinkId) {
        if let Some(subscription) = self.subscriptions.get_mut(link)
            && !std::mem::replace(&mut subscription.is_listed, true)
        {
            self.ready.push_back(link);
        }
    }

    #[inline]
    pub fn transmit(&mut self, engine: &mut Engine, out: &mut Vec<u8>, room: usize) {
        while out.len() < room
            && let Some(link) = self.ready.pop_front()
        {
            let (subscription, own) = (&mut self.subscriptions[link], &mut self.tickets);
            subscription.is_listed =
                subscription.transmit(engine, (link, own, self.framing), (out, room));
            if subscription.is_listed {
                self.ready.push_back(link);
            }
        }
    }

    #[inline]
    pub fn has_output(&self) -> bool {
        !self.ready.is_empty()
    }
}

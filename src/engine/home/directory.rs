//! The client ids and subscription names whose home is this shard. Everything about one name passes
//! through here, which is what keeps it unique without a lock.

use std::collections::HashMap;

use smol_str::SmolStr;

use crate::config::Right;
use crate::engine::context::Context;
use crate::engine::definition::Definition;
use crate::engine::envelope::Joining;
use crate::engine::{
    Envelope, Event, Owner, Refusal, Selection, ShardId, Source, SubscriptionName,
};
use crate::message::Kind;

struct Listing {
    selection: Selection,
    is_shared: bool,
    /// Where its messages are: at its topic's home, or for a wildcard here.
    home: ShardId,
    /// Admitted, and not yet known to have left.
    consumers: usize,
}

type Claimant = (ShardId, Owner);

/// Who has a client id.
struct Tenure {
    holder: Claimant,
    lineage: Option<u64>,
    /// A later connection of the same client, which waits for the holder to let go.
    heir: Option<Claimant>,
}

#[derive(Default)]
pub struct Directory {
    clients: HashMap<SmolStr, Tenure>,
    subscriptions: HashMap<SubscriptionName, Listing>,
}

impl Directory {
    pub fn claim_client_id(
        &mut self,
        cx: &mut Context,
        claimant: Claimant,
        id: SmolStr,
        lineage: Option<u64>,
    ) {
        let tenure = self.clients.entry(id).or_insert(Tenure {
            holder: claimant,
            lineage,
            heir: None,
        });
        if tenure.holder == claimant {
            tell(cx, claimant, Event::Opened);
        } else if lineage.is_none() || lineage != tenure.lineage {
            tell(cx, claimant, Event::Closed(Refusal::ClientIdInUse));
        } else {
            let earlier = tenure.heir.replace(claimant).unwrap_or(tenure.holder);
            tell(cx, earlier, Event::Expelled(Refusal::Reconnected));
        }
    }

    pub fn release_client_id(&mut self, cx: &mut Context, claimant: Claimant, id: &SmolStr) {
        let Some(tenure) = self.clients.get_mut(id) else {
            return;
        };
        if tenure.holder != claimant {
            tenure.heir.take_if(|heir| *heir == claimant);
        } else if let Some(heir) = tenure.heir.take() {
            tenure.holder = heir;
            tell(cx, heir, Event::Opened);
        } else {
            self.clients.remove(id);
        }
    }

    pub fn restore(&mut self, home: ShardId, definition: Definition) {
        let listing = Listing {
            selection: definition.selection,
            is_shared: definition.is_shared,
            home,
            consumers: 0,
        };
        self.subscriptions.insert(definition.name, listing);
    }

    pub fn join(&mut self, cx: &mut Context, mut joining: Box<Joining>) {
        let allowed = self.check_rights(cx, &joining);
        match allowed.and_then(|()| self.admit(cx, &mut joining.source)) {
            Ok(home) => cx.pass_on(home, Envelope::Admit(joining)),
            Err(reason) => joining.refuse(cx, reason),
        }
    }

    /// To resume, replace or delete a subscription takes the right to consume what it has.
    fn check_rights(&self, cx: &Context, joining: &Joining) -> Result<(), Refusal> {
        joining.permit.to_use(Kind::Topic)?;
        let (Source::Named { name, .. } | Source::Existing(name)) = &joining.source else {
            unreachable!("a plain consumer has no name to look up");
        };
        let topics = (self.subscriptions.get(name)).map(|own| &own.selection.route.name);
        let may =
            |topics| (joining.caller).may(&cx.config.access, Right::Consume, Kind::Topic, topics);
        (topics.is_none_or(may).then_some(())).ok_or(Refusal::Denied(Right::Consume))
    }

    /// Counts the consumer in, and leaves `source` saying what the subscription is.
    fn admit(&mut self, cx: &mut Context, source: &mut Source) -> Result<ShardId, Refusal> {
        if let Source::Existing(name) = source {
            let listing = self
                .subscriptions
                .get(name)
                .ok_or(Refusal::NoSubscription)?;
            if listing.consumers > 0 {
                return Err(Refusal::SubscriptionInUse);
            }
            *source = Source::Named {
                name: name.clone(),
                selection: listing.selection.clone(),
                is_shared: listing.is_shared,
            };
        }
        let Source::Named {
            name,
            selection,
            is_shared,
        } = &*source
        else {
            unreachable!("a plain consumer has no name to look up");
        };
        let topic = selection.route.name.exact();
        if topic.as_ref().is_some_and(|topic| topic.is_temporary()) {
            return Err(Refusal::NamedOnTemporary);
        }
        if let Some(listing) = self.subscriptions.get(name) {
            let differs = listing.selection != *selection;
            if listing.is_shared != *is_shared {
                return Err(Refusal::SharingDiffers);
            } else if listing.consumers > 0 && (differs || !is_shared) {
                return Err(Refusal::SubscriptionInUse);
            } else if differs {
                self.abolish(cx, name);
            }
        }
        let listing = self
            .subscriptions
            .entry(name.clone())
            .or_insert_with(|| Listing {
                selection: selection.clone(),
                is_shared: *is_shared,
                home: topic.map_or(cx.shard, |topic| cx.home_of(Some(Kind::Topic), &topic)),
                consumers: 0,
            });
        listing.consumers += 1;
        Ok(listing.home)
    }

    pub fn left(&mut self, cx: &mut Context, name: &SubscriptionName, unsubscribes: bool) {
        let listing = self.subscriptions.get_mut(name).expect("it has a consumer");
        listing.consumers -= 1;
        if listing.consumers == 0 && (unsubscribes || !name.is_durable) {
            self.abolish(cx, name);
        }
    }

    /// Deletes a subscription for an operator.
    pub fn dissolve(&mut self, cx: &mut Context, name: &SubscriptionName) -> Result<(), Refusal> {
        match (self.subscriptions.get(name))
            .ok_or(Refusal::NoSubscription)?
            .consumers
        {
            0 => self.abolish(cx, name),
            _ => return Err(Refusal::SubscriptionInUse),
        }
        Ok(())
    }

    fn abolish(&mut self, cx: &mut Context, name: &SubscriptionName) {
        let (name, listing) = self
            .subscriptions
            .remove_entry(name)
            .expect("the caller found it");
        cx.pass_on(listing.home, Envelope::Abolish(Box::new(name)));
    }
}

fn tell(cx: &mut Context, (shard, owner): Claimant, event: Event) {
    cx.post.send(shard, Envelope::Tell(owner, event));
}

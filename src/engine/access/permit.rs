//! The one place where rights are looked up. That happens when a producer or consumer names its
//! destination, and what comes of it goes to the home, which knows the kind and whether it exists.
//! A producer that is denied is bound to nothing, so no message pays for a check.

use smol_str::SmolStr;

use super::Pass;
use crate::config::{Access, Principal, Right, Selected};
use crate::engine::context::Context;
use crate::engine::forwarding::is_topic_only;
use crate::engine::network::names::Internal;
use crate::engine::{ClientId, Engine, Owner, Refusal, Route, Scope, Source, Terms};
use crate::message::{Kind, Name, Pattern};

/// Destinations whose permits one connection keeps.
const PERMITS_MAX: usize = 1024;

#[derive(Clone, Debug)]
pub enum Caller {
    /// A program that embeds it, or a link that it has made.
    Broker,
    User(Principal),
    Nobody,
}

/// What a client may do with one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permit {
    right: Right,
    queue: Reach,
    topic: Reach,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reach {
    None,
    Existing,
    Any,
}

impl Permit {
    pub const ALL: Self = Self::uniform(Right::Send, Reach::Any);

    const fn uniform(right: Right, reach: Reach) -> Self {
        let (queue, topic) = (reach, reach);
        Self {
            right,
            queue,
            topic,
        }
    }

    pub fn withdrawn(self) -> Self {
        Self::uniform(self.right, Reach::None)
    }

    fn reach(self, kind: Kind) -> Reach {
        match kind {
            Kind::Queue => self.queue,
            Kind::Topic => self.topic,
        }
    }

    pub fn to_use(self, kind: Kind) -> Result<(), Refusal> {
        match self.reach(kind) {
            Reach::None => Err(Refusal::Denied(self.right)),
            Reach::Existing | Reach::Any => Ok(()),
        }
    }

    pub fn to_create(self, kind: Kind) -> Result<(), Refusal> {
        match self.reach(kind) {
            Reach::Existing => Err(Refusal::Denied(Right::Create)),
            Reach::None | Reach::Any => self.to_use(kind),
        }
    }
}

impl Caller {
    pub fn user(&self) -> Option<&Principal> {
        match self {
            Self::User(user) => Some(user),
            Self::Broker | Self::Nobody => None,
        }
    }

    /// `None` for an anonymous client too.
    pub fn name(&self) -> Option<&SmolStr> {
        (self.user().filter(|own| !own.is_anonymous())).map(|own| &own.name)
    }

    pub fn may(&self, access: &Access, right: Right, kind: Kind, name: &Pattern) -> bool {
        match self {
            Self::Broker => true,
            Self::User(user) => access.allows(user, right, kind, name),
            Self::Nobody => !access.is_guarded(),
        }
    }

    pub(super) fn lack_among<'a>(
        &self,
        access: &Access,
        needs: &'a [(Right, Selected)],
    ) -> Option<&'a (Right, Selected)> {
        needs.iter().find(|(right, Selected { kind, pattern })| {
            let mut kinds = [Kind::Queue, Kind::Topic].into_iter();
            kinds.any(|own| kind.unwrap_or(own) == own && !self.may(access, *right, own, pattern))
        })
    }
}

impl Context {
    pub(in crate::engine) fn caller(&self, owner: Owner) -> Caller {
        match owner {
            Owner::Link(id, _) => {
                (self.passes.passes.get(id)).map_or(Caller::Nobody, |own| own.caller.clone())
            }
            Owner::Handle(_) => Caller::Broker,
        }
    }

    pub(in crate::engine) fn permit(
        &mut self,
        owner: Owner,
        right: Right,
        (kind, name): (Option<Kind>, &Pattern),
    ) -> Permit {
        let (caller, access) = (self.caller(owner), &self.config.access);
        let reach = |kind| match caller.may(access, right, kind, name) {
            false => Reach::None,
            true if caller.may(access, Right::Create, kind, name) => Reach::Any,
            true => Reach::Existing,
        };
        let (queue, topic) = (reach(Kind::Queue), reach(Kind::Topic));
        let permit = Permit {
            right,
            queue,
            topic,
        };
        let is_topic = (name.exact()).is_some_and(|own| is_topic_only(&self.placement, &own));
        let kind = if is_topic { Some(Kind::Topic) } else { kind };
        if kind.map_or(permit == permit.withdrawn(), |own| {
            permit.to_use(own).is_err()
        }) {
            self.log_denial(&caller, right, name);
        }
        permit
    }

    fn log_denial(&mut self, caller: &Caller, right: Right, name: &Pattern) {
        let who = match caller.name() {
            Some(name) => format!("the user {name:?}"),
            None => "an anonymous client".to_owned(),
        };
        self.complain(
            Some(name.as_str()),
            format_args!("{who} lacks the right `{right}`"),
        );
    }

    #[inline]
    pub(in crate::engine) fn permit_to_send(
        &mut self,
        owner: Owner,
        route: &Route<Name>,
    ) -> Permit {
        if !self.config.access.is_guarded() {
            return Permit::ALL;
        }
        let known = |pass: &mut Pass| pass.permits.get(&route.name).copied();
        if let Some(permit) = self.pass_of(owner).and_then(known) {
            return permit;
        }
        let permit = self.permit(owner, Right::Send, (route.kind, &route.name));
        if let Some(pass) = self.pass_of(owner) {
            if pass.permits.len() == PERMITS_MAX {
                pass.permits.clear();
            }
            pass.permits.insert(route.name.clone(), permit);
        }
        permit
    }

    /// A subscription that is known only by its name is judged where that name has its home.
    pub(in crate::engine) fn permit_to_consume(
        &mut self,
        owner: Owner,
        source: &Source,
        terms: &Terms,
    ) -> Permit {
        let Some(route) = source.route().filter(|_| self.config.access.is_guarded()) else {
            return Permit::ALL;
        };
        let name = route.name.exact();
        if let Some(Internal::Outbox(_, topic)) = name.as_ref().and_then(Internal::of) {
            let permit = self.permit(owner, Right::Consume, (Some(Kind::Topic), &topic));
            return Permit::uniform(Right::Consume, permit.topic);
        }
        let mut permit = self.permit(owner, Right::Consume, (route.kind, &route.name));
        // Every OpenWire client is told the name of each temporary destination.
        if let Some(name) = name.filter(|own| own.is_temporary() && terms.carrier.is_none())
            && let Some(pass) = self.pass_of(owner)
        {
            for (kind, reach) in [
                (Kind::Queue, &mut permit.queue),
                (Kind::Topic, &mut permit.topic),
            ] {
                if !pass.temporaries.contains(&(kind, name.clone())) {
                    *reach = Reach::None;
                }
            }
        }
        permit
    }

    /// For a source whose kind is known.
    pub(in crate::engine) fn check_consumer(
        &mut self,
        owner: Owner,
        source: &Source,
        terms: &Terms,
    ) -> Result<(), Refusal> {
        let kind = source.route().and_then(|own| own.kind);
        (self.permit_to_consume(owner, source, terms)).to_use(kind.unwrap_or(Kind::Topic))
    }

    pub(in crate::engine) fn check_temporary(
        &mut self,
        owner: Owner,
        kind: Kind,
        name: &Name,
    ) -> Result<(), Refusal> {
        (self.permit(owner, Right::Create, (Some(kind), name))).to_use(kind)
    }

    pub(in crate::engine) fn note_temporary(
        &mut self,
        owner: Owner,
        key: (Kind, Name),
        is_own: bool,
    ) {
        match (self.pass_of(owner), is_own) {
            (Some(pass), true) => drop(pass.temporaries.insert(key)),
            (Some(pass), false) => drop(pass.temporaries.remove(&key)),
            (None, _) => {}
        }
    }
}

impl Engine {
    /// Another broker's link is judged as a whole, like a wildcard subscription, since messages are
    /// put aside for it before it asks for them. An error says what its user lacks.
    pub fn admit_link(&mut self, id: ClientId, takes: &Scope, sends: &Scope) -> Result<(), String> {
        let needs = [(Right::Send, takes), (Right::Consume, sends)].into_iter();
        let needs = needs.flat_map(|(right, scope)| {
            let all = scope.on_demand.iter().chain(&scope.always);
            all.map(move |own| (right, own.clone()))
        });
        let pass = &mut self.cx.passes.passes[id];
        pass.link_needs = needs.collect();
        match pass
            .caller
            .lack_among(&self.cx.config.access, &pass.link_needs)
        {
            None => Ok(()),
            Some((right, Selected { pattern, .. })) => Err(format!(
                "the link's user lacks the right `{right}` on {:?}; grant it, or narrow the link's \
                 `on-demand`, `send` and `receive`",
                pattern.as_str()
            )),
        }
    }
}

//! Where the forward rules take a message. The whole chain is worked out where the message is sent,
//! so each copy meets its destination's limits as if it had been sent there. So holds, transactions
//! and confirmations know nothing of forwards, and no message counts its hops.

use super::Route;
use super::network::names::is_reserved;
use crate::config::{Config, Forward};
use crate::message::{Kind, Message, Name};

/// Destinations that one message may come to. Any beyond are entered, but forward nothing.
const VISITS_MAX: usize = 256;

pub fn has_rules(config: &Config, name: &Name) -> bool {
    config.forwards.iter().any(|rule| rule.from.matches(name))
}

/// Whether a rule takes messages from `address` straight to the queue, or a virtual topic does.
/// Artemis also puts each source's own queue of dead or expired letters under one address.
pub fn feeds(config: &Config, address: &Name, queue: &Name) -> bool {
    let rules = (config.forwards.iter()).filter(|rule| rule.from.matches(address));
    let mut targets = rules.flat_map(|rule| &rule.to);
    targets.any(|target| target.address.fill(address.as_str()) == (Kind::Queue, queue.clone()))
        || virtual_topic(config, queue).is_some_and(|(topic, _)| topic == *address)
        || config.handlings().any(|handling| {
            let addresses = [&handling.dead_letters.address, &handling.expiry.address];
            (addresses.into_iter().flatten()).any(|own| own.is_one_for_each(queue))
        })
}

/// The topic that feeds a queue, and whether only with what a consumer selects.
pub fn virtual_topic(config: &Config, queue: &Name) -> Option<(Name, bool)> {
    let mut rules = config.virtual_topics.iter();
    let mut by_rule = || rules.find_map(|own| Some((own.topic_of(queue)?, own.is_selector_aware)));
    match queue.subscribed_topic() {
        Some(topic) => Some((topic, false)),
        None if queue.dead_letters_of().is_some() => None,
        None => by_rule(),
    }
}

/// Whether the topic of this name serves those who ask for its queue. A queue that the broker makes
/// for some other purpose stays one.
pub fn is_topic_only(config: &Config, name: &Name) -> bool {
    config.queues.lookup(name).is_topic
        && !name.is_temporary()
        && !is_reserved(name)
        && name.dead_letters_of().is_none()
        && virtual_topic(config, name).is_none()
}

/// Each destination that the message enters, once. Without a message, each that any might enter.
pub fn destinations(
    config: &Config,
    route: Route<Name>,
    message: Option<&Message>,
) -> Vec<Route<Name>> {
    let mut walk = Walk {
        config,
        message,
        path: Vec::new(),
        visited: Vec::new(),
        entered: Vec::new(),
    };
    walk.visit(route);
    walk.entered
}

/// What an unstated kind is taken for, where no home can be asked.
pub fn likely_kind(config: &Config, route: &Route<Name>) -> Kind {
    let is_declared =
        |kind| (config.declared.iter()).any(|own| own.0 == kind && own.1 == route.name);
    (route.kind).unwrap_or_else(
        || match is_declared(Kind::Topic) && !is_declared(Kind::Queue) {
            true => Kind::Topic,
            false => Kind::Queue,
        },
    )
}

struct Walk<'a> {
    config: &'a Config,
    message: Option<&'a Message>,
    /// How the message has come to where it is. No rule takes it twice, so it cannot circle.
    path: Vec<(Route<Name>, &'a Forward)>,
    visited: Vec<Route<Name>>,
    entered: Vec<Route<Name>>,
}

impl Walk<'_> {
    fn visit(&mut self, route: Route<Name>) {
        let is_back = self.path.iter().any(|(own, _)| is_same(own, &route));
        if is_back || self.visited.len() >= VISITS_MAX {
            return self.enter(route);
        }
        if self.visited.iter().any(|own| is_same(own, &route)) {
            return;
        }
        self.visited.push(route.clone());
        let takes = |rule: &&Forward| {
            rule.from.matches(&route.name)
                && (rule.kind).is_none_or(|kind| kind == likely_kind(self.config, &route))
                && !self.path.iter().any(|(_, own)| std::ptr::eq(*own, *rule))
                && (rule.selector.as_ref().zip(self.message))
                    .is_none_or(|(own, message)| own.matches(message, 0))
        };
        let mut rules: Vec<_> = self.config.forwards.iter().filter(takes).collect();
        match self.message.is_some() && rules.iter().any(|rule| rule.is_exclusive) {
            true => rules.retain(|rule| rule.is_exclusive),
            false => self.enter(route.clone()),
        }
        for rule in rules {
            self.path.push((route.clone(), rule));
            for target in &rule.to {
                let (kind, name) = target.address.fill(route.name.as_str());
                let kind = target.is_kind_stated.then_some(kind);
                self.visit(Route { name, kind });
            }
            self.path.pop();
        }
    }

    fn enter(&mut self, route: Route<Name>) {
        let is_one = |own: &Route<Name>| {
            own.name == route.name
                && (is_same(own, &route) || is_topic_only(self.config, &own.name))
        };
        if !self.entered.iter().any(is_one) {
            self.entered.push(route);
        }
    }
}

fn is_same(one: &Route<Name>, other: &Route<Name>) -> bool {
    one.name == other.name && (one.kind.zip(other.kind)).is_none_or(|(one, other)| one == other)
}

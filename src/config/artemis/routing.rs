//! Turns diverts, and the queues that an address feeds, into forwards.
//!
//! In Artemis an address holds nothing itself: it hands each message to its queues and diverts.
//! Here an anycast address is a queue, so one that feeds others forwards all that it gets, by
//! exclusive rules.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::addresses::{Addresses, Queue};
use super::layers::Layers;
use super::syntax::Syntax;
use super::value;
use crate::config::entries::Entries;
use crate::config::xml::Node;
use crate::config::{Forward, ForwardTarget, Template, Verdict};
use crate::message::{Kind, Name};
use crate::selector::Selector;

const ROUTING_TYPES: [(&str, Option<Kind>); 4] = [
    ("STRIP", None),
    ("PASS", None),
    ("ANYCAST", Some(Kind::Queue)),
    ("MULTICAST", Some(Kind::Topic)),
];

pub struct Router<'r, 'a> {
    pub syntax: &'r Syntax,
    pub layers: &'r Layers<'a>,
    pub addresses: &'r Addresses<'a>,
}

type Rule<'a> = (Node<'a>, Forward);

impl<'a> Router<'_, 'a> {
    pub fn apply(&self, diverts: impl Iterator<Item = Node<'a>>, entries: &mut Entries) {
        let diverts: Vec<_> = diverts.filter_map(|divert| self.divert(divert)).collect();
        let mut anycast = BTreeMap::<_, Vec<_>>::new();
        let mut rules = Vec::new();
        for queue in &self.addresses.queues {
            match queue.kind {
                Kind::Queue => anycast
                    .entry(queue.address.as_str())
                    .or_default()
                    .push(queue),
                Kind::Topic => rules.push(feed(queue)),
            }
        }
        for queues in anycast.values() {
            rules.extend(beside_diverts(
                &queues[0].address,
                share_out(queues),
                &diverts,
            ));
        }
        for (node, forward) in diverts.into_iter().chain(rules) {
            entries.add_forward(Some(node.origin().clone()), forward);
        }
    }

    fn divert(&self, divert: Node<'a>) -> Option<Rule<'a>> {
        let part = |name| {
            (divert.child(name)).or_else(|| divert.refuse(format!("{divert} needs <{name}>")))
        };
        let source = part("address").and_then(|node| self.syntax.matching(node));
        let routing_type = divert.child("routing-type");
        let kind = routing_type.and_then(|node| value::choice(node, &ROUTING_TYPES)?);
        let to = part("forwarding-address").and_then(|node| self.targets(node, kind));
        let is_exclusive = divert.child("exclusive").and_then(Node::flag) == Some(true);
        let selector = value::filter(divert);

        let Some(source) = source else {
            let text = format!("{divert} has no effect, since its address cannot be used");
            divert.dismiss(Verdict::Unsupported, text);
            return None;
        };
        let forward = Forward {
            kind: source.kind,
            from: source.pattern,
            selector: selector?,
            to: to?,
            is_exclusive,
        };
        Some((divert, forward))
    }

    fn targets(&self, node: Node, routing_type: Option<Kind>) -> Option<Vec<ForwardTarget>> {
        let mut targets = Vec::new();
        for written in node.text()?.split(',') {
            let (stated, name) = self.syntax.address(node, written.trim())?;
            let mut kinds: Vec<_> = match routing_type.or(stated) {
                Some(kind) => vec![kind],
                None => self.addresses.kinds(&name).collect(),
            };
            if kinds.is_empty() {
                kinds.extend(self.layers.merge(Kind::Queue, &name).0.routing_type.value());
            }
            if kinds.is_empty() {
                targets.push(target(None, &name));
            }
            targets.extend(kinds.into_iter().map(|kind| target(Some(kind), &name)));
        }
        Some(targets)
    }
}

fn target(kind: Option<Kind>, name: &Name) -> ForwardTarget {
    let address = format!("{}://{name}", kind.unwrap_or(Kind::Queue));
    ForwardTarget {
        address: Template::new(&address).expect("it is a name"),
        is_kind_stated: kind.is_some(),
    }
}

fn feed<'a>(queue: &Queue<'a>) -> Rule<'a> {
    let forward = Forward {
        kind: Some(queue.kind),
        from: (*queue.address).clone(),
        selector: queue.selector.clone(),
        to: vec![target(Some(Kind::Queue), &queue.name)],
        is_exclusive: queue.kind == Kind::Queue,
    };
    (queue.node, forward)
}

/// The rules for the queues of one anycast address. Artemis deals each message to one of those that
/// select it, in turn. Forwards cannot take turns, so only one queue without a filter is fed.
fn share_out<'a>(queues: &[&Queue<'a>]) -> Vec<Rule<'a>> {
    let address = &queues[0].address;
    let unfiltered = || queues.iter().filter(|queue| queue.selector.is_none());
    let main = unfiltered()
        .find(|queue| queue.is_plain())
        .or(unfiltered().next());
    let mut rules = Vec::new();
    for queue in queues {
        match main {
            Some(main) if queue.selector.is_none() && queue.name != main.name => {
                let text = format!(
                    "`{}` gets no share of what is sent to `{address}`, since queues do not take \
                     turns here; have its consumers read `{}`",
                    queue.name, main.name
                );
                queue.node.note(Verdict::Unsupported, text);
            }
            _ if queue.is_plain() => {}
            _ => rules.push(feed(queue)),
        }
    }
    if let [_, (second, _), ..] = rules[..] {
        let text = format!(
            "a message that several queues of `{address}` select goes to each, and not to one of them"
        );
        second.note(Verdict::Adjusted, text);
    }
    if main.is_none() {
        let (node, mut discard) = feed(queues[0]);
        (discard.selector, discard.to) = (None, Vec::new());
        rules.push((node, discard));
    }
    rules
}

/// Makes the exclusive rules that feed an address's queues get along with its diverts.
fn beside_diverts<'a>(address: &Name, feeds: Vec<Rule<'a>>, diverts: &[Rule<'a>]) -> Vec<Rule<'a>> {
    if feeds.is_empty() {
        return feeds;
    }
    let filters = feeds
        .iter()
        .map(|(_, feed)| Some(format!("({})", feed.selector.as_ref()?.as_str())));
    let fed = filters
        .collect::<Option<Vec<_>>>()
        .map(|filters| filters.join(" OR "));
    let applies =
        |(_, divert): &&Rule| divert.kind != Some(Kind::Topic) && divert.from.matches(address);
    let mut rules = feeds;
    for &(node, ref divert) in diverts.iter().filter(applies) {
        let own = divert.selector.as_deref().map(Selector::as_str);
        if !divert.is_exclusive {
            // A feed silences this divert, so a twin that is exclusive too takes what the feeds do.
            let text = match (&fed, own) {
                (Some(fed), Some(own)) => Some(format!("({fed}) AND ({own})")),
                (fed, own) => fed.as_deref().or(own).map(str::to_owned),
            };
            match text.as_deref().map(Selector::parse).transpose() {
                Ok(selector) => {
                    let twin = Forward {
                        kind: Some(Kind::Queue),
                        from: (**address).clone(),
                        selector: selector.map(Arc::new),
                        to: divert.to.clone(),
                        is_exclusive: true,
                    };
                    rules.push((node, twin));
                }
                Err(cause) => {
                    let text = format!("the filters of `{address}` and {node} together: {cause}");
                    node.note(Verdict::Refused, text);
                }
            }
        } else if own.is_some() {
            let text = format!(
                "{node} is not exclusive of the queues that `{address}` feeds; \
                 give them a filter that leaves out what it takes"
            );
            node.note(Verdict::Unsupported, text);
        } else {
            return Vec::new();
        }
    }
    rules
}

//! Reads what takes a message to other destinations: virtual topics, composites and mirrors.

use std::sync::Arc;

use super::attribute::{flag, note_idle};
use super::destinations::{name_of, named_by};
use crate::config::entries::{Entries, template};
use crate::config::xml::Node;
use crate::config::{Forward, ForwardTarget, Template, Verdict, VirtualTopic};
use crate::message::{Kind, Pattern};
use crate::selector::Selector;

const CONSUMER_PREFIX: &str = "Consumer.*";
const MIRROR_PREFIX: &str = "VirtualTopic.Mirror.";

pub(super) fn read(broker: Option<Node>, entries: &mut Entries) {
    let Some((broker, interceptors)) =
        broker.and_then(|own| Some((own, own.child("destinationInterceptors")?)))
    else {
        return read_defaults(broker, entries);
    };
    let switches = ["useVirtualTopics", "useMirroredQueues"];
    note_idle(
        broker,
        &switches,
        "beside <destinationInterceptors>, as in ActiveMQ",
    );
    for mirror in interceptors.children_named("mirroredQueue") {
        let text = |name| mirror.attribute(name)?.text();
        let prefix = text("prefix").unwrap_or(MIRROR_PREFIX.to_owned());
        add_mirror(
            mirror,
            &prefix,
            &text("postfix").unwrap_or_default(),
            entries,
        );
    }
    let lists = (interceptors.children_named("virtualDestinationInterceptor"))
        .flat_map(|own| own.children_named("virtualDestinations"));
    for element in lists.flat_map(Node::children) {
        match element.name() {
            "virtualTopic" => read_virtual_topic(element.take(), entries),
            "compositeQueue" => read_composite(element.take(), Kind::Queue, entries),
            "compositeTopic" => read_composite(element.take(), Kind::Topic, entries),
            _ => None,
        };
    }
}

fn read_defaults(broker: Option<Node>, entries: &mut Entries) {
    let attribute = |name| broker?.attribute(name);
    let switch = attribute("useVirtualTopics");
    if switch.and_then(Node::flag) != Some(false) {
        let topic = VirtualTopic {
            topics: pattern("VirtualTopic.>"),
            prefix: pattern(CONSUMER_PREFIX),
            suffix: None,
            is_selector_aware: false,
        };
        entries.add_virtual_topic(switch.map(|own| own.origin().clone()), topic);
    }
    if let Some(switch) = attribute("useMirroredQueues").filter(|own| own.flag() == Some(true)) {
        add_mirror(switch, MIRROR_PREFIX, "", entries);
    }
}

fn add_mirror(at: Node, prefix: &str, suffix: &str, entries: &mut Entries) {
    let topic = format!("{prefix}{}{suffix}", Template::PLACEHOLDER);
    if let Some(target) = target(at, Kind::Topic, &topic) {
        let mirror = Forward {
            kind: Some(Kind::Queue),
            from: pattern(">"),
            selector: None,
            to: vec![target],
            is_exclusive: false,
        };
        entries.add_forward(Some(at.origin().clone()), mirror);
    }
}

fn read_virtual_topic(element: Node, entries: &mut Entries) -> Option<()> {
    let text = |name, default: &str| {
        element
            .attribute(name)
            .map_or(Some(default.to_owned()), Node::text)
    };
    let is_selector_aware = flag(element, "selectorAware") == Some(true);
    let (names, prefix, suffix) = (
        text("name", ">"),
        text("prefix", &format!("{CONSUMER_PREFIX}.")),
        text("postfix", ""),
    );
    let (names, prefix, suffix) = (names?, prefix?, suffix?);
    let words = |text: &str| {
        let is_word = |word| !matches!(word, "" | ">" | "#");
        Pattern::new(text)
            .ok()
            .filter(|_| text.split('.').all(is_word))
    };
    let suffix = match &*suffix {
        "" => Some(None),
        suffix => suffix.strip_prefix('.').and_then(words).map(Some),
    };
    let (Some(prefix), Some(suffix)) = (prefix.strip_suffix('.').and_then(words), suffix) else {
        let text = format!(
            "{element} feeds no queue, as its `prefix` and `postfix` must be whole words; \
             write them like \"Consumer.*.\" and \".Copy\""
        );
        element.dismiss(Verdict::Unsupported, text);
        return None;
    };
    for written in names.split(',') {
        let topic = VirtualTopic {
            topics: entries.pattern(Kind::Topic, element.origin(), written)?,
            prefix: prefix.clone(),
            suffix: suffix.clone(),
            is_selector_aware,
        };
        entries.add_virtual_topic(Some(element.origin().clone()), topic);
    }
    Some(())
}

fn read_composite(element: Node, kind: Kind, entries: &mut Entries) -> Option<()> {
    let keeps_unmatched = flag(element, "sendWhenNotMatched") == Some(true);
    let is_exclusive = flag(element, "forwardOnly") != Some(false) || keeps_unmatched;

    let (mut always, mut rules) = (Vec::new(), Vec::new());
    for part in element.children_named("forwardTo").flat_map(Node::children) {
        if part.name() == "filteredDestination" {
            rules.extend(
                read_filtered(part.take()).map(|(selector, to)| (part, Some(selector), to)),
            );
        } else if let Some((kind, names)) = name_of(part) {
            always.extend(targets(kind, names));
        }
    }
    if always.is_empty() && rules.is_empty() && is_exclusive && !keeps_unmatched {
        let text = format!("{element} forwards to nothing, so it discards every message");
        element.note(Verdict::Adjusted, text);
    }
    // Without targets this rule discards what no selector takes.
    if !always.is_empty() || is_exclusive && !keeps_unmatched {
        rules.push((element, None, always));
    }

    let names = element.required("name", "ORDERS")?;
    for written in names.text()?.split(',') {
        let from = entries.pattern(kind, names.origin(), written)?;
        for (at, selector, to) in &rules {
            let forward = Forward {
                kind: Some(kind),
                from: from.clone(),
                selector: selector.clone(),
                to: to.clone(),
                is_exclusive,
            };
            entries.add_forward(Some(at.origin().clone()), forward);
        }
    }
    Some(())
}

fn read_filtered(element: Node) -> Option<(Arc<Selector>, Vec<ForwardTarget>)> {
    let to = match named_by(element)[..] {
        [(kind, names)] => targets(kind, names),
        _ => element.refuse(format!("{element} needs one `queue` or one `topic`"))?,
    };
    let attribute = element.required("selector", "region = 'EU'")?;
    match Selector::parse(&attribute.text()?) {
        Ok(selector) => (!to.is_empty()).then(|| (Arc::new(selector), to)),
        Err(cause) => attribute.refuse(format!("{attribute} is wrong: {cause}")),
    }
}

fn targets(kind: Kind, names: Node) -> Vec<ForwardTarget> {
    let list = names.text();
    let each = list.iter().flat_map(|list| list.split(','));
    each.filter_map(|written| {
        let (stated, name) = Kind::split(written.trim());
        target(names, stated.unwrap_or(kind), name)
    })
    .collect()
}

fn target(at: Node, kind: Kind, name: &str) -> Option<ForwardTarget> {
    match template(&format!("{kind}://{name}")) {
        Ok(address) => Some(ForwardTarget {
            address,
            is_kind_stated: true,
        }),
        Err(cause) => at.refuse(format!("messages cannot be forwarded to `{name}`: {cause}")),
    }
}

fn pattern(text: &str) -> Pattern {
    Pattern::new(text).expect("it is a pattern")
}

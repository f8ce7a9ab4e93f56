//! From an AMQP terminus, or a message's `to`, to the engine's route.
//!
//! What the engine cannot do is refused here. Attaching without it would deliver messages that the
//! client has asked not to get, or lose ones that it believes are kept.

use super::fault::Fault;
use crate::codec::amqp::{
    Durability, Filter, Sections, Source, Symbols, TargetKind, Value, condition, find_property,
};
use crate::engine::{Kind, Refusal, Route};
use crate::message::{Name, NameError, Pattern};

pub fn of_source(source: Option<&Source<'_>>) -> Result<Route<Pattern>, Fault> {
    // JMS asks for a durable subscription this way, in order to delete it.
    let missing = || Fault::new(condition::NOT_FOUND, "there is no such subscription");
    let source = source.ok_or_else(missing)?;
    if source.dynamic {
        return Err(Fault::unsupported("temporary destinations"));
    }
    if source.capabilities.contains("shared") {
        return Err(Fault::unsupported("shared subscriptions"));
    }
    if source.durable != Durability::None {
        return Err(Fault::unsupported("durable subscriptions"));
    }
    for (name, filter) in source.filters.iter() {
        match filter {
            Filter::Selector(text) if text.trim().is_empty() => {}
            Filter::Selector(_) => return Err(Fault::unsupported("selectors")),
            Filter::NoLocal => return Err(Fault::unsupported("no-local subscriptions")),
            Filter::Other(_) => return Err(Fault::unsupported(&format!("the filter {name:?}"))),
        }
    }
    let address = source.address.unwrap_or_default();
    resolve(address, stated(source.capabilities), Pattern::new)
}

/// `None` is the anonymous relay, where each message names its own topic.
pub fn of_target(target: Option<&TargetKind<'_>>) -> Result<Option<Route<Name>>, Fault> {
    let target = match target {
        Some(TargetKind::Node(target)) => target,
        Some(TargetKind::Coordinator(_)) => return Err(Fault::unsupported("transactions")),
        None => return Ok(None),
    };
    if target.dynamic {
        return Err(Fault::unsupported("temporary destinations"));
    }
    let address = target.address.filter(|address| !address.is_empty());
    let stated = stated(target.capabilities);
    (address.map(|address| resolve(address, stated, Name::new))).transpose()
}

pub fn of_message(message: &[u8], sections: &Sections) -> Result<Route<Name>, Fault> {
    let missing = "a message on a link without a target address must have `to`";
    let to = sections.decode_properties(message)?.to;
    let to = to.ok_or_else(|| Fault::new(condition::PRECONDITION_FAILED, missing))?;
    let annotations = &message[sections.message_annotations.clone()];
    let stated = match find_property(annotations, "x-opt-jms-dest") {
        Some(Value::Byte(1)) => Stated::Topic,
        Some(Value::Byte(_)) => Stated::Other,
        _ => Stated::Nothing,
    };
    resolve(to, stated, Name::new)
}

/// What a capability or an annotation says that the destination is.
#[derive(Clone, Copy)]
enum Stated {
    Topic,
    Other,
    Nothing,
}

fn stated(capabilities: Symbols<'_>) -> Stated {
    let kind = capabilities.iter().find_map(|name| match name {
        "topic" => Some(Stated::Topic),
        "queue" | "temporary-queue" | "temporary-topic" => Some(Stated::Other),
        _ => None,
    });
    kind.unwrap_or(Stated::Nothing)
}

/// The address's own form counts for more than what is stated beside it.
fn resolve<N>(
    address: &str,
    stated: Stated,
    parse: fn(&str) -> Result<N, NameError>,
) -> Result<Route<N>, Fault> {
    // Artemis writes one queue of an address as `address::queue`.
    if address.contains("::") || address.starts_with("queue://") {
        return Err(Refusal::Queue.into());
    }
    let (name, kind) = match (address.strip_prefix("topic://"), stated) {
        (Some(name), _) => (name, Kind::Topic),
        (None, Stated::Topic) => (address, Kind::Topic),
        (None, Stated::Nothing) => (address, Kind::Unstated),
        (None, Stated::Other) => return Err(Refusal::Queue.into()),
    };
    let name = parse(name).map_err(|error| Fault::new(condition::INVALID_FIELD, error))?;
    Ok(Route { name, kind })
}

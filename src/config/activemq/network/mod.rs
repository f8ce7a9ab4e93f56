//! Turns each `networkConnector` into links.

mod uri;

use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::attribute::{flag, note_idle, setting};
use super::destinations::name_of;
use crate::config::entries::Entries;
use crate::config::xml::{Node, links};
use crate::config::{EntryOrigins, Link, Selected, Threshold, ValueOrigins, Verdict};

const PREFETCH: u32 = 1000;

pub(super) fn read_all(broker: Node, entries: &mut Entries) {
    let lists = broker.children_named("networkConnectors");
    for connector in lists.flat_map(|list| list.children_named("networkConnector")) {
        read(connector, entries);
    }
}

fn read(connector: Node, entries: &mut Entries) -> Option<()> {
    if flag(connector, "autoStart") == Some(false) {
        let text = "there is no link for a connector with autoStart=\"false\"";
        connector.dismiss(Verdict::Applied, text);
        return None;
    }
    let mut origins = EntryOrigins::at(connector.origin().clone());
    let values = &mut origins.values;
    let uri = connector.required("uri", "static:(tcp://mq.example.com:61616)")?;
    let peers = uri::read(connector, uri.sets(values, "address"));

    let mut shared = Link::new(String::new(), Vec::new());
    let label = setting(connector, "name", values, "name").and_then(Node::text);
    let [user, password] = ["userName", "password"].map(|name| connector.attribute(name));
    shared.login = links::login(user, password, values);
    shared.is_duplex =
        setting(connector, "duplex", values, "duplex").and_then(Node::flag) == Some(true);
    shared.prefetch = (setting(connector, "prefetchSize", values, "prefetch"))
        .and_then(|own| Some(own.clamp(own.number(1..=u32::MAX)?, 1..=Link::PREFETCH_MAX)))
        .unwrap_or(PREFETCH);
    shared.threshold = threshold(connector, values);
    read_destinations(connector, &mut shared, values, entries);
    shared.hops_max = hops(connector, &shared, values);

    for peer in peers {
        let link = Link {
            name: name(label.as_deref().unwrap_or_default(), &peer.addresses),
            addresses: peer.addresses,
            tls: peer.tls,
            retry_delay: peer.retry_delay,
            retry_delay_max: peer.retry_delay_max,
            ..shared.clone()
        };
        entries.add_link(link, origins.clone());
    }
    Some(())
}

/// What waits for a link is kept under its name, so that depends neither on the connector's other
/// links nor on any order.
fn name(label: &str, addresses: &[String]) -> String {
    let address = addresses.iter().min().expect("a peer has an address");
    let mut name = match label {
        "" => address.clone(),
        _ => format!("{label}/{address}"),
    };
    if name.len() > Link::NAME_BYTES_MAX {
        let end = format!("~{:016x}", xxh3_64(name.as_bytes()));
        name.truncate(name.floor_char_boundary(Link::NAME_BYTES_MAX - end.len()));
        name += &end;
    }
    name
}

/// The `expiryThreshold` of a connector of either kind.
pub(super) fn threshold(connector: Node, origins: &mut ValueOrigins) -> Option<Threshold> {
    let max = Threshold::FIXED_MAX;
    let wanted = format!(
        "adaptive, or a whole number of milliseconds up to {}",
        max.as_millis()
    );
    setting(connector, "expiryThreshold", origins, "expiry-threshold")?.parsed(&wanted, |text| {
        if text.eq_ignore_ascii_case("adaptive") {
            return Some(Threshold::Adaptive);
        }
        let time = Duration::from_millis(text.parse().ok()?);
        (time <= max).then_some(Threshold::Fixed(time))
    })
}

fn read_destinations(
    connector: Node,
    link: &mut Link,
    origins: &mut ValueOrigins,
    entries: &mut Entries,
) {
    let mut list = |name, key| {
        let list = connector.child(name)?;
        list.children().next()?;
        Some(selection(list.sets(origins, key), entries))
    };
    link.exclude = list("excludedDestinations", "exclude").unwrap_or_default();
    link.send = list("staticallyIncludedDestinations", "send").unwrap_or_default();
    if flag(connector, "staticBridge") == Some(true) {
        setting(connector, "staticBridge", origins, "on-demand");
        link.on_demand.clear();
    } else if let Some(only) = list("dynamicallyIncludedDestinations", "on-demand") {
        link.on_demand = only;
    }
    if link.is_duplex
        && let Some(origin) = origins.get("send").cloned()
    {
        origins.insert("receive", origin);
        link.receive = link.send.clone();
    }
}

fn selection(list: Node, entries: &mut Entries) -> Vec<Selected> {
    let mut selection = Vec::new();
    for (kind, names) in list.children().filter_map(name_of) {
        for written in names.text().iter().flat_map(|list| list.split(',')) {
            let (written, options) = written.split_once('?').unwrap_or((written, ""));
            if !options.is_empty() {
                let text = format!("the options after `{written}` have no effect");
                names.note(Verdict::Unsupported, text);
            }
            if let Some(pattern) = entries.pattern(kind, names.origin(), written) {
                selection.push(Selected {
                    kind: Some(kind),
                    pattern,
                });
            }
        }
    }
    selection
}

/// ActiveMQ has a limit for messages and one for demand, and a message on demand needs both.
fn hops(connector: Node, link: &Link, origins: &mut ValueOrigins) -> u8 {
    let read = |name| {
        let attribute = connector.attribute(name)?;
        let hops = attribute.parsed("a number of hops from 1, or -1", |text| match text {
            "-1" => Some(Link::HOPS_MAX.into()),
            _ => text.parse().ok().filter(|&hops: &u32| hops > 0),
        })?;
        Some((
            attribute.clamp::<u32>(hops, 1..=Link::HOPS_MAX.into()) as u8,
            Some(attribute),
        ))
    };
    let both = read("networkTTL").unwrap_or((1, None));
    let [messages, demand] = ["messageTTL", "consumerTTL"].map(|name| read(name).unwrap_or(both));
    let (hops, origin) = if link.on_demand.is_empty() {
        note_idle(
            connector,
            &["consumerTTL"],
            "while nothing is forwarded on demand",
        );
        messages
    } else {
        let lower = if demand.0 < messages.0 {
            demand
        } else {
            messages
        };
        if messages.0 != demand.0 {
            let text = format!(
                "`hops-max` is {}, the lower of `messageTTL` and `consumerTTL`",
                lower.0
            );
            connector.note(Verdict::Adjusted, text);
        }
        lower
    };
    if let Some(origin) = origin {
        origin.sets(origins, "hops-max");
    }
    hops
}

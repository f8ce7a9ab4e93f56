//! A row for each consumer, connection and link.

use std::collections::HashMap;
use std::time::Duration;

use slotmap::{Key, KeyData};

use super::destinations::{kind_and_name, topics_of};
use super::ms;
use crate::admin::model::{Cause, Connection, Consumer, Destination, Kind, Link, LinkState, Slow};
use crate::engine::{ClientId, Hindrance, Holder};
use crate::shard::Clientele;

/// Its shard, its slot, and how many have had that slot before.
fn id(shard: usize, key: impl Key) -> String {
    let key = key.data().as_ffi();
    format!("{shard}-{}-{}", key as u32, key >> 33)
}

pub fn parse_connection_id(text: &str) -> Option<(usize, ClientId)> {
    let numbers: Option<Vec<u32>> = text.split('-').map(|own| own.parse().ok()).collect();
    let [shard, slot, earlier] = numbers?.try_into().ok()?;
    let key = KeyData::from_ffi(u64::from(earlier) << 33 | u64::from(slot));
    Some((shard as usize, key.into()))
}

pub fn consumers<'a>(
    clienteles: &[Clientele],
    destination_of: impl Fn(&Holder) -> Option<&'a Destination>,
) -> Vec<Consumer> {
    let mut all = Vec::new();
    for (shard, clientele) in clienteles.iter().enumerate() {
        for row in &clientele.consumers {
            let (kind, name) = kind_and_name(&row.source);
            let is_plain = matches!(kind, Kind::Topic | Kind::Wildcard);
            let shared = destination_of(&row.source).filter(|_| !is_plain && row.left_at.is_none());
            let skipped = match shared.filter(|_| kind == Kind::Subscription) {
                Some(own) => own.messages.evicted + own.messages.expired,
                None => row.counters.map_or(0, |own| own.evicted + own.expired),
            };
            let age = row.oldest_pending.max(row.starved);
            let age = age.max(row.oldest_unsettled).map(ms);
            all.push(Consumer {
                id: id(shard, row.id),
                connection: row.connection.map(|own| id(shard, own)),
                client: row.client.to_string(),
                user: row.user.as_deref().map(String::from),
                address: row.address.map(|own| own.to_string()),
                kind,
                name,
                topics: topics_of(&row.source),
                selector: row.selector.as_ref().map(|own| own.as_str().to_owned()),
                shard: shard as u64,
                credit: row.credit.into(),
                delivered: row.delivered,
                unsettled: row.unacknowledged as u64,
                pending: row.waiting + shared.map_or(0, |own| own.messages.pending),
                skipped,
                price_age_ms: age.max(shared.and_then(|own| own.oldest_pending_ms)),
                slow: row.slow.map(slow),
                gone_ms: row.left_at.map(|at| ms(clientele.at.since(at))),
            });
        }
    }
    all
}

fn slow((hindrance, time): (Hindrance, Duration)) -> Slow {
    let cause = match hindrance {
        Hindrance::NoCredit => Cause::NoCredit,
        Hindrance::SocketFull => Cause::SocketFull,
        Hindrance::NotAcknowledging => Cause::NotAcknowledging,
        Hindrance::ReadingSlowly => Cause::ReadingSlowly,
        Hindrance::RateLimit => Cause::RateLimit,
    };
    let for_ms = ms(time);
    Slow { cause, for_ms }
}

pub fn connections(clienteles: &[Clientele], consumers: &[Consumer]) -> Vec<Connection> {
    let mut counts = HashMap::<_, (u64, u64)>::new();
    for row in consumers.iter().filter(|row| row.gone_ms.is_none()) {
        let own = counts.entry(row.connection.as_deref()).or_default();
        *own = (own.0 + 1, own.1 + u64::from(row.is_slow()));
    }
    let mut all = Vec::new();
    for (shard, clientele) in clienteles.iter().enumerate() {
        for row in &clientele.connections {
            let id = id(shard, row.id);
            let (consumers, slow_consumers) = counts.get(&Some(&*id)).copied().unwrap_or_default();
            let protocol = match row.protocol {
                Some(protocol) => protocol.word(),
                None if row.is_link => "link",
                None => "unknown",
            };
            all.push(Connection {
                id,
                client: row.client.as_deref().map(String::from),
                user: row.user.as_deref().map(String::from),
                address: row.address.to_string(),
                protocol: protocol.to_owned(),
                is_tls: row.is_tls,
                shard: shard as u64,
                age_ms: ms(row.age),
                consumers,
                slow_consumers,
                received_bytes: row.received_bytes,
                sent_bytes: row.sent_bytes,
                is_socket_full: row.is_socket_full,
            });
        }
    }
    all
}

pub fn links(clienteles: &[Clientele]) -> Vec<Link> {
    let mut all = Vec::new();
    for (shard, clientele) in clienteles.iter().enumerate() {
        // One that has come in has no name until it is up, and is no longer ours once it is down.
        for row in (clientele.links.iter()).filter(|row| row.dialled.is_some() || row.up.is_some())
        {
            let fractional_ms = |time: Duration| time.as_secs_f64() * 1e3;
            all.push(Link {
                name: row.tally.name.clone(),
                state: match row.up {
                    Some(_) => LinkState::Up,
                    None if row.is_down => LinkState::Down,
                    None => LinkState::Connecting,
                },
                is_dialled: row.dialled.is_some(),
                address: row.address.clone(),
                connection: row.connection.map(|own| id(shard, own)),
                error: row.failure.clone(),
                sent: row.tally.sent,
                received: row.tally.received,
                skipped: row.tally.skipped,
                delay_ms: row.up.map(|own| fractional_ms(own.0)),
                expiry_threshold_ms: row.up.map(|own| fractional_ms(own.1)),
            });
        }
    }
    all
}

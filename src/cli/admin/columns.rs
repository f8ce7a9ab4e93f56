//! The columns of each listing, which `stat` and `top` share.

use super::figures::{count, listed, rate, short_time, size, time};
use super::table::{Cell, Column, number, text};
use crate::admin::model::{
    Connection, Consumer, Counts, Destination, Hour, Job, LastValue, Link, LinkState, Shard,
    TopicCounts,
};
use crate::cli::text::{counted, grouped, instant};

pub const DESTINATIONS: &[Column<Destination>] = &[
    text("KIND", |own| own.kind.as_str().into()),
    text("NAME", |own| (&own.name).into()),
    number("CONSUMERS", |own| count(own.consumers)),
    number("PENDING", |own| count(own.messages.pending)),
    number("OLDEST", |own| maybe(own.oldest_pending_ms.map(time))),
    number("IN/S", |own: &Destination| rate(own.rates.incoming).into()),
    number("OUT/S", |own: &Destination| rate(own.rates.outgoing).into()).minor(),
    number("IN FLIGHT", |own: &Destination| {
        count(own.messages.in_flight)
    })
    .minor(),
    number("ENTERED", |own: &Destination| count(own.messages.entered)).minor(),
    number("SETTLED", |own: &Destination| count(own.messages.settled)).minor(),
    number("MEMORY", |own: &Destination| size(own.memory_bytes).into()).minor(),
    text("HOLDS BACK", |own| {
        let producers = (own.blocked_producers > 0).then_some(own.blocked_producers);
        maybe(producers.map(|count| counted(count, "producer"))).alarm()
    }),
    text("DROPPED", |own| {
        let topic = own.topic.unwrap_or_default();
        Cell::from(dropped(&own.messages, &topic, own.refused)).warning()
    }),
];

pub const CONSUMERS: &[Column<Consumer>] = &[
    text("CLIENT", |own| by_state(own, (&own.client).into())),
    text("READS", |own| (&own.name).into()),
    text("SLOW", |own| {
        let text = own
            .slow
            .map(|slow| format!("{} {}", slow.cause, time(slow.for_ms)));
        by_state(own, maybe(text))
    }),
    number("LEFT", |own| maybe(own.gone_ms.map(|ms| time(ms) + " ago"))),
    number("PENDING", |own| count(own.pending)),
    number("AGE", |own| maybe(own.price_age_ms.map(time))),
    number("SKIPPED", |own| count(own.skipped)),
    text("ADDRESS", |own: &Consumer| maybe(own.address.as_ref())).minor(),
    text("USER", |own: &Consumer| maybe(own.user.as_ref())).minor(),
    number("UNSETTLED", |own: &Consumer| count(own.unsettled)).minor(),
    number("CREDIT", |own: &Consumer| count(own.credit)).minor(),
    number("DELIVERED", |own: &Consumer| count(own.delivered)).minor(),
    text("SELECTOR", |own: &Consumer| maybe(own.selector.as_ref())).minor(),
];

pub const CONNECTIONS: &[Column<Connection>] = &[
    text("ID", |own| (&own.id).into()),
    text("CLIENT", |own| maybe(own.client.as_ref())),
    text("USER", |own| maybe(own.user.as_ref())),
    text("ADDRESS", |own| (&own.address).into()),
    text("PROTOCOL", |own| {
        format!("{}{}", own.protocol, if own.is_tls { "+tls" } else { "" }).into()
    }),
    number("AGE", |own: &Connection| time(own.age_ms).into()).minor(),
    number("CONSUMERS", |own: &Connection| count(own.consumers)).minor(),
    number("FROM IT", |own: &Connection| {
        size(own.received_bytes).into()
    })
    .minor(),
    number("TO IT", |own: &Connection| size(own.sent_bytes).into()).minor(),
    text("TROUBLE", |own| match own.is_socket_full {
        true => Cell::from("socket full").alarm(),
        false => Cell::from(listed(&[(own.slow_consumers, "slow")])).alarm(),
    }),
];

pub const LINKS: &[Column<Link>] = &[
    text("LINK", |own| (&own.name).into()),
    text("STATE", |own| match own.state {
        LinkState::Up => "up".into(),
        LinkState::Connecting => Cell::from("connecting").warning(),
        LinkState::Down => Cell::from("down").alarm(),
    }),
    text("ADDRESS", |own: &Link| (&own.address).into()).minor(),
    number("SENT", |own| count(own.sent)),
    number("RECEIVED", |own| count(own.received)),
    number("SKIPPED", |own| count(own.skipped)),
    number("DELAY", |own: &Link| millis(own.delay_ms)).minor(),
    number("THRESHOLD", |own: &Link| millis(own.expiry_threshold_ms)).minor(),
    text("ERROR", |own| maybe(own.error.as_ref())),
];

pub const SHARDS: &[Column<Shard>] = &[
    number("SHARD", |own| own.shard.to_string().into()),
    number("CPU", |own| own.cpu.to_string().into()),
    number("LOAD", |own| load(own).into()),
    number("CONNECTIONS", |own| count(own.connections)),
    number("DESTINATIONS", |own| count(own.destinations)),
    number("CONSUMERS", |own| count(own.consumers)),
    number("MEMORY", |own| size(own.memory_bytes).into()),
    number("OUTBOX", |own| count(own.outbox_envelopes)),
];

pub const JOBS: &[Column<Job>] = &[
    text("ID", |own| (&own.id).into()),
    text("ACTION", |own| own.action.to_string().into()),
    text("NAME", |own| (&own.name).into()),
    text("TO", |own| maybe(own.to.as_ref())),
    text("USER", |own| maybe(own.user.as_ref())),
    text("STATE", |own| {
        format!("{:?}", own.state).to_lowercase().into()
    }),
    number("DONE", |own| count(own.done)),
    number("EXAMINED", |own| {
        format!("{} of {}", grouped(own.examined), grouped(own.total)).into()
    }),
    number("TOOK", |own| time(own.elapsed_ms).into()),
    text("ERROR", |own| maybe(own.error.as_ref())),
];

pub const LAST_VALUES: &[Column<LastValue>] = &[
    text("KEY", |own| maybe(own.key.as_ref())),
    number("AGE", |own| time(own.age_ms).into()),
    text("BODY", |own| (&own.content.body).into()),
];

pub const HOURS: &[Column<Hour>] = &[
    text("HOUR", |own| instant(own.start_ms as i64).into()),
    number("ENTERED", |own| count(own.entered)),
    number("SETTLED", |own| count(own.settled)),
    number("MOST PENDING", |own| count(own.pending_max)),
    text("DROPPED", |own| {
        let messages = Counts {
            evicted: own.evicted,
            expired: own.expired,
            dead_lettered: own.dead_lettered,
            discarded: own.discarded,
            ..Counts::default()
        };
        Cell::from(dropped(&messages, &TopicCounts::default(), own.refused)).warning()
    }),
];

pub fn load(shard: &Shard) -> String {
    format!("{:.0}%", shard.load * 100.0)
}

/// Every way in which messages did not get through.
pub fn dropped(messages: &Counts, topic: &TopicCounts, refused: u64) -> String {
    listed(&[
        (messages.evicted, "evicted"),
        (messages.expired + topic.expired, "expired"),
        (messages.dead_lettered, "dead-lettered"),
        (messages.discarded, "discarded"),
        (refused, "refused"),
        (topic.unrouted, "unrouted"),
    ])
}

fn maybe(text: Option<impl AsRef<str>>) -> Cell {
    text.map(Cell::from).unwrap_or_default()
}

fn millis(ms: Option<f64>) -> Cell {
    maybe(ms.map(|ms| short_time(ms * 1e3)))
}

fn by_state(consumer: &Consumer, cell: Cell) -> Cell {
    match consumer.gone_ms {
        Some(_) => cell.warning(),
        None if consumer.is_slow() => cell.alarm(),
        None => cell,
    }
}

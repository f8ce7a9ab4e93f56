//! What the broker publishes about its own clients, on the topics and with the property names
//! that ActiveMQ's and Artemis's users already listen for.

use std::time::Duration;

use slotmap::Key as _;

use super::consumers::Vitals;
use super::context::Context;
use super::{Client, ConsumerId, Envelope};
use crate::codec::amqp::{self, Properties, Value};
use crate::config::SlowNotice;
use crate::message::{Kind, Message, Name, Pattern, Storage};

const ADVISORY_PREFIX: &str = "ActiveMQ.Advisory.";

pub struct Slow<'a> {
    pub client: &'a Client,
    pub consumer: ConsumerId,
    pub destination: (Kind, &'a Pattern),
    pub lag: Duration,
    pub vitals: &'a Vitals,
}

pub fn slow_consumer(cx: &mut Context, notice: SlowNotice, slow: &Slow<'_>) {
    let (client, (kind, name)) = (slow.client, slow.destination);
    let number = consumer_number(cx, slow.consumer);
    let address = client.address.map(|address| address.to_string());
    let address = Value::String(address.as_deref().unwrap_or_default());
    let lag = [
        ("lagMillis", long(slow.lag.as_millis())),
        ("unsettledCount", long(slow.vitals.unacknowledged)),
        ("waitingCount", long(slow.vitals.waiting())),
    ];
    match notice {
        SlowNotice::None => {}
        SlowNotice::Advisory => {
            let id = format!("{}:{number}", client.name);
            let own = [
                ("consumerId", Value::String(&id)),
                ("clientId", Value::String(&client.name)),
                ("remoteAddress", address),
            ];
            advise(cx, "SlowConsumer", (kind, name), &[own, lag].concat());
        }
        SlowNotice::Notification => {
            let own = [
                ("_AMQ_NotifType", Value::String("CONSUMER_SLOW")),
                ("_AMQ_NotifTimestamp", long(cx.now.wall.0)),
                ("_AMQ_Address", Value::String(name.as_str())),
                ("_AMQ_RemoteAddress", address),
                ("_AMQ_ConnectionName", Value::String(&client.name)),
                ("_AMQ_ConsumerName", long(number)),
            ];
            let topic = cx.config.notification_topic.clone();
            publish(cx, topic, None, &[&own[..], &lag].concat());
        }
    }
}

/// `last` is the last message that was discarded, where that is known.
pub fn discarded(
    cx: &mut Context,
    (client, consumer): (&Client, ConsumerId),
    topic: &Name,
    total: u64,
    last: Option<&Message>,
) {
    let id = format!("{}:{}", client.name, consumer_number(cx, consumer));
    let destination = format!("topic://{topic}");
    let count = Value::Int(total.try_into().unwrap_or(i32::MAX));
    // The misspelling is ActiveMQ's, and its listeners depend on it.
    let mut properties = vec![
        ("consumerId", Value::String(&id)),
        ("discardedCount", count),
        ("orignalDestination", Value::String(&destination)),
    ];
    let head = last.map(Message::head).unwrap_or_default();
    let last_id = head.id();
    properties.extend((last_id.as_str()).map(|id| ("orignalMessageId", Value::String(id))));
    advise(cx, "MessageDiscarded", (Kind::Topic, topic), &properties);
}

/// No two consumers that exist at the same time share one.
fn consumer_number(cx: &Context, id: ConsumerId) -> u64 {
    (id.data().as_ffi() & u64::from(u32::MAX)) * cx.shards as u64 + cx.shard.index() as u64
}

fn long(number: impl TryInto<i64>) -> Value<'static> {
    Value::Long(number.try_into().unwrap_or(i64::MAX))
}

/// There are none about advisories, or a slow listener would feed itself.
fn advise(
    cx: &mut Context,
    what: &str,
    (kind, about): (Kind, &Pattern),
    properties: &[(&str, Value<'_>)],
) {
    let kind = match kind {
        Kind::Queue => "Queue",
        Kind::Topic => "Topic",
    };
    let words = about.as_str().split('.');
    let words = words.map(|word| {
        if matches!(word, "*" | ">" | "#") {
            "_"
        } else {
            word
        }
    });
    let name = words.collect::<Vec<_>>().join(".");
    if !name.starts_with(ADVISORY_PREFIX)
        && let Ok(topic) = Name::new(&format!("{ADVISORY_PREFIX}{what}.{kind}.{name}"))
    {
        let config = cx.config.clone();
        let origin = [("originBrokerName", Value::String(&config.name))];
        publish(cx, topic, Some("Advisory"), &[&origin, properties].concat());
    }
}

/// The subject is JMS's type. It is left unsaid while the rings are choked.
fn publish(cx: &mut Context, topic: Name, subject: Option<&str>, properties: &[(&str, Value<'_>)]) {
    if !cx.has_room_for_background() {
        return;
    }
    let (mut encoded, id) = (Vec::new(), format!("ID:{:032x}", cx.random.u128(..)));
    let sections = amqp::Message {
        annotations: &[("x-opt-jms-dest", Value::Byte(1))],
        properties: Some(Properties {
            message_id: Value::String(&id),
            to: Some(topic.as_str()),
            subject,
            creation_ms: cx.now.wall.0.try_into().ok(),
            ..Properties::default()
        }),
        application_properties: properties,
        body: Some(amqp::Body::Value(Value::Null)),
        ..amqp::Message::default()
    };
    sections.write(&mut encoded);
    let sections = amqp::scan(&encoded).expect("it was just written");
    let encoded = encoded.into_boxed_slice().into();
    let message = Message::from_amqp(encoded, &sections, Storage::Own, cx.now.wall);
    let home = cx.home_of(Some(Kind::Topic), &topic);
    (cx.post).send(home, Envelope::Advisory(Box::new((topic, message))));
}

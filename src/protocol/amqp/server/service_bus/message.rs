//! The annotations that Service Bus puts on a message, as it arrives and as it is delivered.

use bytes::Bytes;

use crate::codec::amqp::{
    self, DecodeError, Fields, Header, Properties, Reader, Sections, Value, find_property, scan,
};
use crate::engine::{Engine, Lock, LockToken, Outgoing, Outlet, Standing};
use crate::message::{Message, Storage, UnixMillis};
use crate::protocol::amqp::server::transfers::Transfers;

const ENQUEUED: &str = "x-opt-enqueued-time";

/// The last millisecond of the year 9999. The SDKs want a time even where there is no lock.
const FOR_EVER: UnixMillis = UnixMillis(253_402_300_799_999);

fn timestamp(time: UnixMillis) -> Value<'static> {
    Value::Timestamp(time.min(FOR_EVER).0 as i64)
}

/// The SDKs read a delivery's tag as a .NET GUID, and name it so in their requests. This turns
/// either form into the other.
fn swapped(mut bytes: [u8; 16]) -> [u8; 16] {
    for field in [0..4, 4..6, 6..8] {
        bytes[field].reverse();
    }
    bytes
}

/// A message's sections with another header, and with these annotations in place of any of their
/// names. The SDKs need an id, so one that has none is given `id`.
fn rewrite(
    encoded: &[u8],
    sections: &Sections,
    (header, id): (Header, u128),
    stamps: &[(&str, Value<'_>)],
) -> Vec<u8> {
    let own = match Reader::new(&encoded[sections.message_annotations.clone()]).value() {
        Ok(Value::Map(map)) => Fields::Encoded(map),
        _ => Fields::default(),
    };
    let kept = own
        .iter()
        .filter(|(name, _)| stamps.iter().all(|(stamp, _)| stamp != name));
    let (id, standard) = (
        format!("{id:032x}"),
        sections.decode_properties(encoded).ok(),
    );
    let lead = amqp::Message {
        header: Some(header),
        annotations: &kept.chain(stamps.iter().copied()).collect::<Vec<_>>(),
        properties: (standard.filter(|own| own.message_id == Value::Null)).map(|own| Properties {
            message_id: Value::String(&id),
            ..own
        }),
        ..amqp::Message::default()
    };
    let replaced = lead.properties.map_or(0, |_| sections.properties.end);
    let rest = (sections
        .forwarded_start
        .max(sections.message_annotations.end))
    .max(replaced);
    let mut out = Vec::with_capacity(encoded.len() + 200);
    lead.write(&mut out);
    out.extend_from_slice(&encoded[rest..]);
    out
}

/// Every message is durable there, so the SDKs do not say so.
pub fn arrive(engine: &mut Engine, encoded: &[u8]) -> Result<Message, DecodeError> {
    let (now, id) = (
        engine.now().wall,
        u128::from(engine.random()) << 64 | u128::from(engine.random()),
    );
    let sections = scan(encoded)?;
    let header = Header {
        durable: true,
        ..sections.header
    };
    let stamped = rewrite(
        encoded,
        &sections,
        (header, id),
        &[(ENQUEUED, timestamp(now))],
    );
    let sections = scan(&stamped)?;
    Ok(Message::from_amqp(
        stamped.into_boxed_slice().into(),
        &sections,
        Storage::Own,
        now,
    ))
}

/// What the broker knows of a message, as a client is to be shown it.
pub struct Facts {
    pub sequence: u64,
    pub failures: u32,
    pub standing: Standing,
    pub lock: Option<Lock>,
}

pub fn encode(message: &Message, facts: &Facts, now: UnixMillis) -> Vec<u8> {
    let message = message.to_amqp();
    let (payload, sections) = (
        message.payload(),
        scan(message.payload()).expect("it was scanned"),
    );
    let enqueued = match find_property(&payload[sections.message_annotations.clone()], ENQUEUED) {
        Some(Value::Timestamp(ms)) => Some(ms),
        _ => message.standard().creation_ms,
    };
    let enqueued = enqueued
        .and_then(|ms| u64::try_from(ms).ok())
        .map_or(now, UnixMillis);
    let header = Header {
        durable: message.is_durable(),
        priority: message.priority(),
        // The SDKs count it from the enqueued time.
        ttl_ms: (message.expires_at())
            .and_then(|end| end.since(enqueued).as_millis().try_into().ok()),
        first_acquirer: false,
        delivery_count: facts.failures,
    };
    let state = match facts.standing {
        Standing::Active => 0,
        Standing::Deferred => 1,
        Standing::Scheduled => 2,
    };
    let stamps = [
        (ENQUEUED, timestamp(enqueued)),
        ("x-opt-sequence-number", Value::Long(facts.sequence as i64)),
        ("x-opt-message-state", Value::Int(state)),
        (
            "x-opt-locked-until",
            timestamp(facts.lock.map_or(FOR_EVER, |own| own.until)),
        ),
    ];
    rewrite(payload, &sections, (header, facts.sequence.into()), &stamps)
}

/// Writes a link's deliveries with their annotations, and with their lock tokens as tags.
pub struct Annotating<'a, 'b>(pub &'a mut Transfers<'b>);

impl Outlet for Annotating<'_, '_> {
    fn has_room(&self) -> bool {
        self.0.has_room()
    }

    fn send(&mut self, outgoing: Outgoing<'_>) -> Option<u64> {
        let facts = Facts {
            sequence: outgoing.sequence,
            failures: outgoing.failures,
            standing: Standing::Active,
            lock: outgoing.lock,
        };
        let unlocked =
            LockToken::from_bytes(u128::from(self.0.session.deliveries.next_id).to_be_bytes());
        let tag = swapped(outgoing.lock.map_or(unlocked, |own| own.token).to_bytes());
        let encoded = Bytes::from(encode(&outgoing.view().amqp(), &facts, self.0.now));
        self.0.send_encoded(&tag, encoded)
    }
}

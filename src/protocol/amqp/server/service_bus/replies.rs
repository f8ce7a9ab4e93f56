//! A link on which a client takes the replies to its requests.

use std::collections::{BTreeMap, VecDeque};

use super::address::Address;
use super::message::{self, Facts};
use crate::codec::amqp::{
    self, Attach, Flow, Properties, Reader, TargetKind, Value, Writer, condition, descriptor,
};
use crate::engine::{Answer, Engine, Errand, ErrandId, Outlet, Owner, Shown};
use crate::message::{Name, UnixMillis};
use crate::protocol::amqp::server::fault::Fault;
use crate::protocol::amqp::server::session::{LinkFlow, Session};
use crate::protocol::amqp::server::transfers::Transfers;
use crate::protocol::amqp::window::allowance_left;
use crate::protocol::gather::Gather;

/// Of a request's id, encoded.
const ID_BYTES_MAX: usize = 256;

/// What a reply needs of its request.
struct Asked {
    id: Vec<u8>,
    /// How many locks it renews.
    tokens: usize,
}

pub struct Replies {
    /// What a request's `reply-to` calls it: its target, or its own name.
    names: [Option<String>; 2],
    pub node: Address,
    /// Whether it is in a list of links that have something to send.
    pub listed: bool,
    pub flow: LinkFlow,
    pending: BTreeMap<ErrandId, (Asked, Name)>,
    ready: VecDeque<(Asked, Result<Answer, Fault>)>,
}

impl Asked {
    fn new(id: Value<'_>, tokens: usize) -> Result<Self, Fault> {
        let mut encoded = Vec::new();
        Writer::new(&mut encoded).value(id);
        if encoded.len() > ID_BYTES_MAX {
            let text = format_args!("a request's id can take at most {ID_BYTES_MAX} bytes");
            return Err(Fault::new(condition::INVALID_FIELD, text));
        }
        Ok(Self {
            id: encoded,
            tokens,
        })
    }
}

impl Replies {
    pub fn new(node: Address, attach: &Attach<'_>) -> Self {
        let target = match attach.target {
            Some(TargetKind::Node(target)) => target.address,
            _ => None,
        };
        Self {
            names: [target, Some(attach.name)].map(|own| own.map(str::to_owned)),
            node,
            listed: false,
            flow: LinkFlow::new(attach),
            pending: BTreeMap::new(),
            ready: VecDeque::new(),
        }
    }

    pub fn is_called(&self, reply_to: &str) -> bool {
        self.names.iter().flatten().any(|own| own == reply_to)
    }

    pub fn owed(&self) -> usize {
        self.pending.len() + self.ready.len()
    }

    pub fn reply(&mut self, id: Value<'_>, result: Result<(), Fault>) -> Result<(), Fault> {
        self.ready
            .push_back((Asked::new(id, 0)?, result.map(|()| Answer::Done)));
        Ok(())
    }

    pub fn ask(
        &mut self,
        engine: &mut Engine,
        owner: Owner,
        id: Value<'_>,
        (entity, errand): (Name, Errand),
    ) -> Result<(), Fault> {
        let tokens = match &errand {
            Errand::Renew(tokens) => tokens.len(),
            _ => 0,
        };
        let asked = Asked::new(id, tokens)?;
        self.pending.insert(
            engine.ask_entity(owner, entity.clone(), errand),
            (asked, entity),
        );
        Ok(())
    }

    pub fn answered(&mut self, engine: &mut Engine, id: ErrandId) {
        if let (Some(answer), Some((asked, entity))) =
            (engine.take_answer(id), self.pending.remove(&id))
        {
            let answer = answer.map_err(|reason| Fault::from(reason).about_entity(entity.as_str()));
            self.ready.push_back((asked, answer));
        }
    }

    pub fn close(self, engine: &mut Engine) {
        self.pending
            .keys()
            .for_each(|&id| drop(engine.take_answer(id)));
    }

    pub fn handle_flow(&mut self, flow: &Flow<'_>) {
        if let Some(credit) = flow.link_credit {
            self.flow.credit = allowance_left(
                credit,
                flow.delivery_count.unwrap_or(0),
                self.flow.delivery_count,
            );
        }
    }

    /// Returns whether it stopped for want of room or of the session's window.
    pub fn transmit(
        &mut self,
        now: UnixMillis,
        session: &mut Session,
        (out, room): (&mut Gather, usize),
    ) -> bool {
        session.finish_delivery(out, room);
        let mut transfers = Transfers {
            session,
            out,
            room,
            now,
            handle: self.flow.handle,
            settled: true,
            message_bytes_max: usize::MAX,
            oversized: None,
        };
        while self.flow.credit > 0
            && transfers.has_room()
            && let Some((asked, result)) = self.ready.pop_front()
        {
            transfers.send_encoded(
                &self.flow.delivery_count.to_be_bytes(),
                encode(&asked, &result, now).into(),
            );
            self.flow.spend(1);
        }
        !session.finish_delivery(out, room) || (self.flow.credit > 0 && !self.ready.is_empty())
    }
}

/// `$cbs` and `$management` spell their status differently, and SDKs look for either.
fn encode(asked: &Asked, result: &Result<Answer, Fault>, now: UnixMillis) -> Vec<u8> {
    let (status, description) = match result {
        Ok(Answer::Messages(none)) if none.is_empty() => (204, "No Content"),
        Ok(_) => (200, "OK"),
        Err(fault) => (status_of(fault.condition()), fault.description()),
    };
    let (status, description) = (Value::Int(status), Value::String(description));
    let condition = result
        .as_ref()
        .err()
        .map(|own| Value::Symbol(own.condition()));
    let spellings = [
        ["statusCode", "statusDescription", "errorCondition"],
        ["status-code", "status-description", "error-condition"],
    ];
    let values = [Some(status), Some(description), condition];
    let pairs = spellings
        .into_iter()
        .flat_map(|names| names.into_iter().zip(values));
    let lead = amqp::Message {
        properties: Some(Properties {
            correlation_id: Reader::new(&asked.id).value().unwrap_or_default(),
            ..Properties::default()
        }),
        application_properties: &pairs
            .filter_map(|(name, value)| Some((name, value?)))
            .collect::<Vec<_>>(),
        ..amqp::Message::default()
    };
    let mut out = Vec::new();
    lead.write(&mut out);
    Writer::new(&mut out).described(descriptor::AMQP_VALUE, |section| {
        section.map(|map| match result {
            Ok(Answer::Renewed(until)) => {
                map.value(Value::String("expirations"));
                map.timestamps(std::iter::repeat_n(until.0 as i64, asked.tokens));
            }
            Ok(Answer::Sequences(numbers)) => {
                map.value(Value::String("sequence-numbers"));
                map.longs(numbers.iter().map(|&number| number as i64));
            }
            Ok(Answer::Messages(all)) => {
                map.value(Value::String("messages"));
                map.list(|list| all.iter().for_each(|own| write_shown(list, own, now)));
            }
            Ok(Answer::Done) | Err(_) => {}
        });
    });
    out
}

fn write_shown(list: &mut Writer<'_>, shown: &Shown, now: UnixMillis) {
    let facts = Facts {
        sequence: shown.sequence,
        failures: shown.failures,
        standing: shown.standing,
        lock: shown.lock,
    };
    list.map(|map| {
        map.value(Value::String("message"));
        map.value(Value::Binary(&message::encode(&shown.message, &facts, now)));
        if let Some(lock) = shown.lock {
            map.value(Value::String("lock-token"));
            map.value(Value::Uuid(lock.token.to_bytes()));
        }
    });
}

fn status_of(condition: &str) -> i32 {
    match condition {
        condition::UNAUTHORIZED_ACCESS => 401,
        condition::RESOURCE_LIMIT_EXCEEDED => 403,
        condition::NOT_FOUND | condition::MESSAGE_NOT_FOUND => 404,
        condition::LOCK_LOST => 410,
        condition::NOT_IMPLEMENTED => 501,
        _ => 400,
    }
}

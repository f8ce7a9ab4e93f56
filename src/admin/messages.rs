//! Shows the messages that wait, or only the dead letters among them.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::actions::parse_selector;
use super::failure::Parameters;
use super::model::{BodyKind, Browse, Content, DeadLetter, Message, MessageState, Messages};
use super::{Admin, Caller, Failure};
use crate::engine::{LETTER_STAMPS, Peeked, Task, Whereabouts};
use crate::message::{self, OutlineBody};
use crate::shard::Inquiry;

const MESSAGES_USUAL: usize = 50;
const MESSAGES_MAX: usize = 500;
pub const BODY_BYTES_USUAL: usize = 1024;
const BODY_BYTES_MAX: usize = 1 << 20;

/// Queues that one request for dead letters looks into.
const QUEUES_MAX: usize = 50;

pub async fn browse(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Parameters(browse): Parameters<Browse>,
) -> Result<Json<Messages>, Failure> {
    let name = browse.name.clone();
    let name = name.ok_or_else(|| Failure::bad("`name` must say which queue"))?;
    look_through(&admin, &caller, &browse, vec![name], false).await
}

pub async fn dead_letters(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Parameters(browse): Parameters<Browse>,
) -> Result<Json<Messages>, Failure> {
    let mut names = Vec::from_iter(browse.name.clone());
    if names.is_empty() {
        let census = admin.census().await?;
        let queues = (census.destinations.iter())
            .filter(|own| own.kind == browse.kind && own.dead_letters > 0 && caller.sees(own));
        names.extend(queues.map(|own| own.name.clone()));
        names.sort_unstable();
    }
    look_through(&admin, &caller, &browse, names, true).await
}

/// A cursor is a sequence and a name.
async fn look_through(
    admin: &Admin,
    caller: &Caller,
    browse: &Browse,
    names: Vec<String>,
    only_dead_letters: bool,
) -> Result<Json<Messages>, Failure> {
    let limit = browse.limit.unwrap_or(MESSAGES_USUAL);
    let body_bytes_max = browse.body_bytes_max.unwrap_or(BODY_BYTES_USUAL);
    if !(1..=MESSAGES_MAX).contains(&limit) || body_bytes_max > BODY_BYTES_MAX {
        return Err(Failure::bad(format!(
            "`limit` must be from 1 to {MESSAGES_MAX}, and `body_bytes_max` at most {BODY_BYTES_MAX}"
        )));
    }
    let selector = parse_selector(browse.selector.as_deref())?;
    let cursor = browse.after.as_deref().unwrap_or("0:").split_once(':');
    let (from, first) = (cursor.and_then(|(from, name)| Some((from.parse().ok()?, name))))
        .ok_or_else(|| Failure::bad("`after` must be the `next` of an earlier answer"))?;
    let (mut found, mut next) = (Vec::new(), None);
    for (place, name) in names
        .iter()
        .filter(|name| name.as_str() >= first)
        .enumerate()
    {
        let has_much = found
            .iter()
            .map(|own: &Peeked| own.message.bytes())
            .sum::<usize>();
        if found.len() == limit || place == QUEUES_MAX || has_much > BODY_BYTES_MAX {
            next = Some(format!("0:{name}"));
            break;
        }
        let task = Task::Browse {
            from: if name == first { from } else { 0 },
            count: limit - found.len(),
            selector: selector.clone(),
            only_dead_letters,
        };
        let (home, subject) = admin.locate(caller, browse.kind, name).await?;
        let (id, job) = (admin.jobs.next_id(), Box::new((subject, task)));
        let inquiry = |reply| Inquiry::Start(id, job, reply);
        let progress = admin.shards()?.read(home, inquiry).await?;
        // Unless it was named, it may have been deleted since the census.
        if let Some(error) = progress.error.filter(|_| browse.name.is_some()) {
            return Err(Failure::of_job(&format!("browse `{name}`"), &error));
        }
        found.extend(progress.found);
        if let Some(sequence) = progress.next {
            next = Some(format!("{sequence}:{name}"));
            break;
        }
    }
    let items = found.iter().map(|own| show(own, body_bytes_max)).collect();
    Ok(Json(Messages { items, next }))
}

fn show(peeked: &Peeked, body_bytes_max: usize) -> Message {
    let state = match peeked.whereabouts {
        Whereabouts::Backlog => MessageState::Waiting,
        Whereabouts::Later => MessageState::Scheduled,
        Whereabouts::Deferred => MessageState::Deferred,
        Whereabouts::Pages => MessageState::Paged,
    };
    let content = content(&peeked.message, body_bytes_max);
    let dead_letter = peeked.message.is_dead_letter().then(|| {
        let stamp = |name| Some(content.properties.get(name)?.as_str()?.to_owned());
        let [reason, description, origin, subscription, client_id] = LETTER_STAMPS.map(stamp);
        DeadLetter {
            reason: reason.unwrap_or_default(),
            description: description.unwrap_or_default(),
            origin: origin.unwrap_or_default(),
            subscription: (client_id.zip(subscription.as_ref()))
                .map(|(client_id, name)| format!("{client_id}:{name}"))
                .or(subscription),
        }
    });
    Message {
        id: (state != MessageState::Paged).then(|| peeked.sequence.to_string()),
        destination: peeked.destination.to_string(),
        state,
        failures: peeked.failures.into(),
        dead_letter,
        content,
    }
}

pub fn content(message: &message::Message, body_bytes_max: usize) -> Content {
    message.outline(|outline| {
        let (kind, whole) = match &outline.body {
            OutlineBody::None => (BodyKind::None, &[][..]),
            OutlineBody::Bytes(bytes) => (BodyKind::Text, *bytes),
            OutlineBody::Json(json) => (BodyKind::Json, json.as_bytes()),
        };
        let shown = whole.len().min(body_bytes_max);
        let (body_kind, body) = match str::from_utf8(whole) {
            Ok(text) => (kind, text[..text.floor_char_boundary(shown)].to_owned()),
            Err(_) => (BodyKind::Base64, BASE64_STANDARD.encode(&whole[..shown])),
        };
        let head = &outline.head;
        Content {
            message_id: head.id().as_str().map(String::from),
            correlation_id: head.correlation_id().as_str().map(String::from),
            subject: head.subject.as_deref().map(String::from),
            reply_to: (head.reply_to.as_ref()).map(|(kind, name)| format!("{kind}://{name}")),
            group: head.group_id.as_deref().map(String::from),
            priority: message.priority(),
            is_persistent: message.is_durable(),
            timestamp_ms: head.timestamp_ms,
            expires_at_ms: message.expires_at().map(|time| time.0),
            properties: outline.properties.into_iter().collect(),
            body_kind,
            body,
            body_bytes: whole.len() as u64,
            is_body_cut: shown < whole.len(),
        }
    })
}

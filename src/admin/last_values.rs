//! Shows what a topic retains.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;

use super::failure::Parameters;
use super::listings::Key;
use super::messages::{BODY_BYTES_USUAL, content};
use super::model::{Kind, LastValue, LastValues, Listing};
use super::{Admin, Caller, Failure};
use crate::engine::{JobError, Subject};
use crate::message;
use crate::shard::Inquiry;

/// A last value, before its message is read.
#[derive(Clone)]
struct Retained {
    key: Option<String>,
    age: Duration,
    message: message::Message,
}

const RETAINED: &[Key<Retained>] = &[
    ("key", |one, other| one.key.cmp(&other.key)),
    ("age_ms", |one, other| one.age.cmp(&other.age)),
];

pub async fn show(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Parameters(listing): Parameters<Listing>,
) -> Result<Json<LastValues>, Failure> {
    listing.allow(&["search", "name"])?;
    let name = listing.name.as_deref();
    let name = name.ok_or_else(|| Failure::bad("`name` must say which topic"))?;
    let (home, Subject::Topic(topic)) = admin.locate(&caller, Kind::Topic, name).await? else {
        unreachable!("a topic was asked for");
    };
    let inquiry = |reply| Inquiry::LastValues(topic, reply);
    let values = admin.shards()?.read(home, inquiry).await?;
    let values =
        values.ok_or_else(|| Failure::of_job(&format!("show `{name}`"), &JobError::Unknown))?;
    // A key that was updated while it was read has come twice.
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for (age, message) in values.messages {
        let typed = values.key.as_ref().and_then(|own| message.key(own));
        let key = values.key.as_ref().map(|own| message.key_text(own));
        let place = typed.map_or(rows.len(), |own| *places.entry(own).or_insert(rows.len()));
        rows.push(Retained { key, age, message });
        if place + 1 < rows.len() {
            rows.swap_remove(place);
        }
    }
    let found = rows.iter().filter(|own| listing.finds([own.key.as_ref()]));
    let page = listing.page(found, RETAINED)?;
    let item = |own: Retained| LastValue {
        key: own.key,
        age_ms: own.age.as_millis() as u64,
        content: content(&own.message, BODY_BYTES_USUAL),
    };
    Ok(Json(LastValues {
        retains: values.retains,
        key: values.key.as_deref().map(String::from),
        total: page.total,
        items: page.items.into_iter().map(item).collect(),
    }))
}

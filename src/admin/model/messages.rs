//! Messages that wait, dead letters, and a topic's last values.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Kind;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastValues {
    /// Without `retain = true` in its policy, a topic keeps none.
    pub retains: bool,
    /// The properties that make its key.
    pub key: Option<String>,
    pub total: usize,
    pub items: Vec<LastValue>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastValue {
    pub key: Option<String>,
    pub age_ms: u64,
    pub content: Content,
}

/// The parameters of `/api/messages` and `/api/dead-letters`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Browse {
    pub kind: Kind,
    /// Without it, `/api/dead-letters` goes through every queue that has any.
    pub name: Option<String>,
    pub selector: Option<String>,
    /// The `next` of an earlier answer.
    pub after: Option<String>,
    pub limit: Option<usize>,
    /// How much of each body is shown.
    pub body_bytes_max: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Messages {
    pub items: Vec<Message>,
    /// `None` at the end. An answer can be short, or empty, and still have one.
    pub next: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// Names it in an action on its destination. One that is in pages has none yet.
    pub id: Option<String>,
    /// The queue that has it or, in a subscription, its topic.
    pub destination: String,
    pub state: MessageState,
    /// Earlier deliveries that failed, or may have.
    pub failures: u64,
    pub dead_letter: Option<DeadLetter>,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MessageState {
    #[default]
    Waiting,
    /// Or it waits out a redelivery delay.
    Scheduled,
    Deferred,
    Paged,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadLetter {
    pub reason: String,
    pub description: String,
    /// `queue://NAME` or `topic://NAME`.
    pub origin: String,
    pub subscription: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub message_id: Option<String>,
    pub correlation_id: Option<String>,
    pub subject: Option<String>,
    pub reply_to: Option<String>,
    pub group: Option<String>,
    pub priority: u8,
    pub is_persistent: bool,
    /// In ms since 1970. The first is its producer's word.
    pub timestamp_ms: Option<i64>,
    pub expires_at_ms: Option<u64>,
    pub properties: BTreeMap<String, serde_json::Value>,
    pub body_kind: BodyKind,
    pub body: String,
    /// Of the whole body, and whether `body` shows less than that.
    pub body_bytes: u64,
    pub is_body_cut: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BodyKind {
    #[default]
    None,
    /// Also bytes that are UTF-8.
    Text,
    Base64,
    /// A map or a list.
    Json,
}

//! What a message can say for queues, and for requests and replies.

use std::time::Duration;

use super::{Error, Message, Value, address};
use crate::codec::amqp;
use crate::message::Headers;
use crate::protocol::address::split_options;

/// A message that has any of these but persistence is copied once, as it is published. Publishing
/// a received message keeps them all, except a delay.
impl Message {
    /// Marks the message as JMS's `PERSISTENT`, or not, which is the default. In a queue or a durable
    /// subscription it is then durable, if the broker has a [data directory](super::Builder::data).
    #[must_use]
    pub fn with_persistent(mut self, is_persistent: bool) -> Self {
        self.is_persistent = is_persistent;
        self
    }

    /// Has its queue or topic hold the message for this long, in whole milliseconds.
    #[must_use]
    pub fn with_delay(self, delay: Duration) -> Self {
        self.with_headers(Headers {
            delay_ms: delay.as_millis().try_into().unwrap_or(i64::MAX),
            ..self.headers()
        })
    }

    /// Puts the message in a group, all of which goes to one consumer. It is JMS's `JMSXGroupID`.
    #[must_use]
    pub fn with_group(self, group: &str) -> Self {
        self.with_headers(Headers {
            group: Some(group),
            ..self.headers()
        })
    }

    /// Sets JMS's `JMSMessageID`: a string, a `u64`, bytes or a UUID. Publishing refuses other types.
    #[must_use]
    pub fn with_id<'a>(self, id: impl Into<Value<'a>>) -> Self {
        self.with_headers(Headers {
            id: id.into().to_amqp(),
            ..self.headers()
        })
    }

    /// Says which request this answers, as `JMSCorrelationID`. It takes the same types as
    /// [`with_id`](Self::with_id).
    #[must_use]
    pub fn with_correlation_id<'a>(self, id: impl Into<Value<'a>>) -> Self {
        self.with_headers(Headers {
            correlation_id: id.into().to_amqp(),
            ..self.headers()
        })
    }

    /// Says where to answer, as `JMSReplyTo`: a topic, or `queue://NAME`.
    #[must_use]
    pub fn with_reply_to(self, address: &str) -> Self {
        self.with_headers(Headers {
            reply_to: Some(address::split(split_options(address).0)),
            ..self.headers()
        })
    }

    /// Whether it is marked persistent.
    pub fn is_persistent(&self) -> bool {
        self.is_persistent
    }

    /// Its message group.
    pub fn group(&self) -> Option<&str> {
        self.headers().group
    }

    /// The id that its sender gave it. The broker gives none.
    pub fn id(&self) -> Option<Value<'_>> {
        present(self.headers().id)
    }

    /// Which request it answers, or what a request wants its answer to carry.
    pub fn correlation_id(&self) -> Option<Value<'_>> {
        present(self.headers().correlation_id)
    }

    /// Where to answer, as `queue://NAME` or `topic://NAME`. An address is taken for a queue's if a
    /// remote client does not say.
    pub fn reply_to(&self) -> Option<String> {
        (self.headers().reply_to).map(|(kind, name)| format!("{kind}://{name}"))
    }

    /// A receiver's decoder may fail on an id of any other type (AMQP 1.0, 3.2.11 to 3.2.14).
    #[cold]
    pub(super) fn check_ids(&self) -> Result<(), Error> {
        use amqp::Value::{Binary, Null, String, Ulong, Uuid};
        let headers = self.headers();
        for id in [headers.id, headers.correlation_id] {
            if !matches!(id, Null | String(_) | Ulong(_) | Binary(_) | Uuid(_)) {
                return Err(Error::invalid(format!(
                    "an id cannot be of type {}; use a string, a u64, bytes or a UUID",
                    id.type_name()
                )));
            }
        }
        Ok(())
    }
}

fn present(id: amqp::Value<'_>) -> Option<Value<'_>> {
    Value::from_amqp(id).filter(|id| *id != Value::Null)
}

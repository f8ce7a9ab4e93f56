//! A queue's policy or a topic's, as it bears on one line of messages.

use std::sync::Arc;
use std::time::Duration;

use crate::config::{Eviction, Handling, PendingLimit, QueuePolicy, TopicPolicy, WhenFull};
use crate::message::Kind;

pub struct Rules {
    /// Of the destination that its messages were sent to.
    pub kind: Kind,
    pub handling: Handling,
    pub orders_by_priority: bool,
    pub all_exclusive: bool,
    pub overflow: Overflow,
    /// `None` keeps every message.
    pub trim: Option<Trim>,
}

/// What `when_full` comes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    Page,
    Block,
    Fail,
    Drop,
    /// Where paging is impossible, or would keep what is meant to be lost.
    Evict,
}

/// When waiting messages give way to newer ones, and which. The words are a topic policy's.
pub struct Trim {
    pub eviction: Eviction,
    pub pending_limit: PendingLimit,
    pub pending_bytes_max: usize,
    pub eviction_grace: Duration,
    pub socket_grace: Duration,
    pub keys_max: usize,
}

impl Rules {
    pub fn of_queue(policy: &QueuePolicy, has_store: bool) -> Self {
        let last_value = (policy.last_value_key.clone()).map(|key| (Eviction::ByKey(key), 0));
        let ring = policy.ring_size.map(|size| (Eviction::Oldest, size));
        let trim = last_value.or(ring).map(|(eviction, limit)| Trim {
            eviction,
            pending_limit: PendingLimit::Constant(limit),
            pending_bytes_max: usize::MAX,
            eviction_grace: Duration::ZERO,
            socket_grace: Duration::from_secs(1),
            keys_max: usize::MAX,
        });
        let paging = if has_store {
            Overflow::Page
        } else {
            Overflow::Fail
        };
        Self::new(
            Kind::Queue,
            &policy.handling,
            policy.exclusive,
            trim,
            paging,
        )
    }

    /// A durable subscription gives up only what a newer message has made worthless.
    pub fn of_subscription(policy: &TopicPolicy, is_durable: bool, has_store: bool) -> Self {
        let trims = match policy.eviction {
            Eviction::None => false,
            Eviction::Oldest | Eviction::OldestLowestPriority => !is_durable,
            Eviction::ByKey(_) => true,
        };
        let trim = trims.then(|| Trim {
            eviction: policy.eviction.clone(),
            pending_limit: policy.pending_limit,
            pending_bytes_max: policy.pending_bytes_max,
            eviction_grace: policy.eviction_grace,
            socket_grace: policy.socket_grace,
            keys_max: policy.keys_max,
        });
        let paging = if has_store {
            Overflow::Page
        } else {
            Overflow::Evict
        };
        Self::new(Kind::Topic, &policy.handling, false, trim, paging)
    }

    /// The property that its messages are keyed by.
    pub fn key(&self) -> Option<&Arc<str>> {
        match &self.trim.as_ref()?.eviction {
            Eviction::ByKey(property) => Some(property),
            Eviction::None | Eviction::Oldest | Eviction::OldestLowestPriority => None,
        }
    }

    fn new(
        kind: Kind,
        handling: &Handling,
        all_exclusive: bool,
        trim: Option<Trim>,
        paging: Overflow,
    ) -> Self {
        let loses_oldest =
            (trim.as_ref()).is_some_and(|trim| !matches!(trim.eviction, Eviction::ByKey(_)));
        let orders_by_priority = match trim.as_ref().map(|trim| &trim.eviction) {
            // An older message of a key must never come after a newer one.
            Some(Eviction::ByKey(_)) => false,
            Some(Eviction::OldestLowestPriority) => true,
            Some(Eviction::None | Eviction::Oldest) | None => handling.priority_order,
        };
        Self {
            kind,
            handling: handling.clone(),
            orders_by_priority,
            all_exclusive,
            overflow: match handling.when_full {
                WhenFull::Page if loses_oldest => Overflow::Evict,
                WhenFull::Page => paging,
                WhenFull::Block => Overflow::Block,
                WhenFull::Fail => Overflow::Fail,
                WhenFull::Drop => Overflow::Drop,
            },
            trim,
        }
    }
}

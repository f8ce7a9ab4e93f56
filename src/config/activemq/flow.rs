//! Works out what a full destination does, from its memory limit, cursor and flow control.
//!
//! ActiveMQ's usual cursors spool a backlog before it reaches the memory limit, so there flow
//! control acts only once the disk is full. It acts on memory where nothing spools.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::attribute::millis_if_on;
use super::storage::Storage;
use super::strategy;
use crate::config::xml::Node;
use crate::config::{Eviction, Handling, TopicPolicy, ValueOrigins, Verdict, WhenFull};

const SIZE_BYTES: RangeInclusive<usize> = 1 << 10..=1 << 40;
const TIMEOUT_MIN: Duration = Duration::from_millis(1);

pub(super) struct Flow<'a> {
    /// `None` for the destinations that no entry matches.
    pub entry: Option<Node<'a>>,
    pub storage: Storage<'a>,
}

impl<'a> Flow<'a> {
    pub fn read_queue(&self, handling: &mut Handling, origins: &mut ValueOrigins) {
        self.read(self.cursor("pendingQueuePolicy"), handling, origins);
    }

    pub fn read_topic(&self, policy: &mut TopicPolicy, origins: &mut ValueOrigins) {
        let plain = self.cursor("pendingSubscriberPolicy");
        let durable = self.cursor("pendingDurableSubscriberPolicy");
        if policy.eviction != Eviction::None {
            if let Some(limit) = self.attribute("memoryLimit") {
                let text = format!(
                    "{limit} is for each durable or shared subscription; another evicts at its \
                     pending limit, or at {} MiB",
                    policy.pending_bytes_max >> 20
                );
                limit.note(Verdict::Adjusted, text);
            }
            return self.read(durable, &mut policy.handling, origins);
        }
        self.read(plain, &mut policy.handling, origins);
        if let Some(size) = origins.get("max-size-bytes").cloned() {
            origins.insert("pending-bytes-max", size);
        }
        if origins.contains_key("max-size-bytes") || policy.handling.when_full != WhenFull::Page {
            policy.pending_bytes_max = policy.handling.size_bytes_max;
        }
        match (plain.filter(is_in_memory), durable.filter(is_in_memory)) {
            _ if self.storage.volatile.is_some() => {}
            (Some(cursor), None) => cursor.note(
                Verdict::Adjusted,
                format!("{cursor} holds for durable subscriptions too, so one whose subscriber is away can fill up and stop the publishers"),
            ),
            (None, Some(cursor)) => cursor.note(
                Verdict::Adjusted,
                format!("{cursor} has no effect: without a pending limit, all of a topic's subscriptions spool unless it has <vmCursor>"),
            ),
            _ => {}
        }
    }

    fn read(&self, cursor: Option<Node<'a>>, handling: &mut Handling, origins: &mut ValueOrigins) {
        let limit = self.attribute("memoryLimit");
        let limit = limit.and_then(|own| Some((own, own.size().filter(|&bytes| bytes > 0)?)));
        let control = self.attribute("producerFlowControl");
        let is_controlled = control.and_then(Node::flag) != Some(false);
        let late_mark = (self.attribute("cursorMemoryHighWaterMark"))
            .filter(|mark| mark.number(0..=i32::MAX) >= Some(100) && is_controlled);
        let no_spool = (cursor.filter(is_in_memory))
            .or(self.storage.volatile)
            .or(late_mark);

        if let (Some(control), true, None) = (control, is_controlled, no_spool) {
            let text = format!(
                "{control} holds producers back once the disk is full; until then a backlog spools, \
                 as in ActiveMQ, unless it has a `vm` cursor"
            );
            control.note(Verdict::Applied, text);
        }
        let size = match (no_spool, limit, control) {
            (None, ..) => limit,
            (Some(_), _, Some(control)) if !is_controlled => {
                let text = "without flow control or spooling, only the broker's memory limit bounds \
                            a backlog; at that limit producers are held back after all";
                control.note(Verdict::Adjusted, text);
                Some((control, *SIZE_BYTES.end()))
            }
            (Some(_), None, _) => self.storage.memory,
            (Some(_), Some(_), _) => limit,
        };
        if let Some((node, bytes)) = size {
            handling.size_bytes_max = node
                .sets(origins, "max-size-bytes")
                .clamp_size(bytes, SIZE_BYTES);
        }
        if let Some(decider) = no_spool.or(cursor) {
            decider.sets(origins, "when-full");
        }

        let fails = self
            .own_or_shared("sendFailIfNoSpace")
            .filter(|own| own.flag() == Some(true));
        let timeout = self.own_or_shared("sendFailIfNoSpaceAfterTimeout");
        let timeout = timeout.and_then(|own| Some((own, millis_if_on(own)?)));
        if let (Some(_), Some(fails)) = (no_spool, fails) {
            fails.sets(origins, "when-full");
            handling.when_full = WhenFull::Fail;
        } else if no_spool.is_some() {
            handling.when_full = WhenFull::Block;
        }
        // A full disk holds producers back whatever `when_full` says.
        if let Some((node, time)) = fails.map(|own| (own, TIMEOUT_MIN)).or(timeout) {
            node.sets(origins, "block-timeout");
            handling.block_timeout = Some(time);
        }
    }

    fn attribute(&self, name: &str) -> Option<Node<'a>> {
        self.entry?.attribute(name)
    }

    fn own_or_shared(&self, name: &str) -> Option<Node<'a>> {
        self.attribute(name)
            .or_else(|| self.storage.usage?.attribute(name))
    }

    fn cursor(&self, wrapper: &str) -> Option<Node<'a>> {
        strategy::find(self.entry?, wrapper)
    }
}

fn is_in_memory(cursor: &Node) -> bool {
    cursor.name().starts_with("vm")
}

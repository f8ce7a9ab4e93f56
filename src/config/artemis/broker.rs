//! Reads the settings of `core` that hold for the whole broker.

use std::time::Duration;

use super::syntax::Syntax;
use super::value::{self, GIB, MIB};
use super::{acceptor, listed};
use crate::config::entries::{Entries, LOCK_LIMITS_MS};
use crate::config::xml::Node;
use crate::config::{Config, Verdict};

pub fn read(core: Node, syntax: &Syntax, entries: &mut Entries) {
    for acceptor in listed(Some(core), "acceptors", "acceptor") {
        acceptor::read(acceptor, entries);
    }
    if !entries.has_listener() {
        let default = Config::SERVE_ADDRESS;
        let text = format!("no acceptor serves AMQP, so `serve` listens on {default} by default");
        core.note(Verdict::Adjusted, text);
    }

    let (config, origins) = (&mut entries.config, &mut entries.origins.broker);
    if let Some(node) = core.child("name")
        && let Some(name) = node.text().filter(|name| !name.is_empty())
    {
        node.sets(origins, "name");
        config.name = name;
    }
    if let Some(node) = core.child("management-notification-address")
        && let Some((_, name)) = node.text().and_then(|text| syntax.address(node, &text))
    {
        node.sets(origins, "notification-topic");
        config.notification_topic = name;
    }
    if let Some(node) = core.child("persistence-enabled")
        && node.flag() == Some(false)
    {
        node.sets(origins, "data");
        config.is_volatile = true;
    }
    if let Some(node) = core.child("global-max-size")
        && let Some(bytes) = value::limit(node, MIB..=64 * 1024 * GIB)
    {
        node.sets(origins, "memory-bytes-max");
        config.limits.memory_bytes_max = bytes;
    }
    if let Some(node) = core.child("lock-duration-max")
        && let Some(max) = node
            .sets(origins, "lock-duration-max")
            .number(LOCK_LIMITS_MS)
    {
        config.limits.lock_duration_max = Duration::from_millis(max);
    }
    config.limits.disk_usage_max = 90;
    if let Some(node) = core.child("max-disk-usage")
        && let Some(percent) = node.number(-1..=100_i8)
    {
        node.sets(origins, "disk-usage-max");
        config.limits.disk_usage_max = node.clamp(u8::try_from(percent).unwrap_or(100), 1..=100);
    }
    if let Some(node) = core.child("connection-ttl-override")
        && let Some(millis) = value::whole(node).filter(|&millis| millis >= 0)
    {
        if origins.contains_key("idle-timeout") {
            node.note(
                Verdict::NotNeeded,
                format!("{node}: an acceptor's `amqpIdleTimeout` comes first"),
            );
        } else {
            node.sets(origins, "idle-timeout");
            config.limits.idle_timeout = acceptor::idle_timeout(node, millis);
        }
    }
}

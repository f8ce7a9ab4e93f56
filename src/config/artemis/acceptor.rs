//! Turns an `acceptor` into a listener, or says why it is not one.

use std::time::Duration;

use super::tls;
use super::value::MIB;
use super::vocabulary::ACCEPTOR_OPTIONS;
use crate::config::Protocol::{self, Amqp, AmqpWebSocket, OpenWire, Stomp, StompWebSocket};
use crate::config::entries::{COUNT_MAX, Entries, web_origins};
use crate::config::spelling::nearest;
use crate::config::xml::Node;
use crate::config::{EntryOrigins, Listener, Verdict};

const DAY_MILLIS: u64 = 24 * 3600 * 1000;

/// An acceptor's URL. Placeholders are resolved only where a value is used, and no other value is
/// shown, since it may be a password.
struct Acceptor<'a, 'u> {
    node: Node<'a>,
    options: Vec<(&'u str, &'u str)>,
}

pub fn read(node: Node, entries: &mut Entries) {
    let raw = node.raw();
    let is_spelt_out = raw
        .split_once("://")
        .is_some_and(|(scheme, _)| !scheme.contains('{'));
    let resolved = node.try_resolve(raw).ok();
    let Some(url) = resolved.or_else(|| {
        if is_spelt_out {
            Some(raw.to_owned())
        } else {
            node.text()
        }
    }) else {
        return;
    };
    let (location, options) = url.split_once('?').unwrap_or((&url, ""));
    let options = (options.split([';', '&']).map(str::trim))
        .filter(|option| !option.is_empty())
        .map(|option| option.split_once('=').unwrap_or((option, "")))
        .map(|(name, value)| (name.trim(), value.trim()))
        .collect();
    let acceptor = Acceptor { node, options };
    match location.split_once("://") {
        Some(("tcp", authority)) => {
            acceptor.serve(authority.trim().trim_end_matches('/'), entries);
        }
        Some(("vm", _)) => {
            let text = format!("{node}: `vm://` is for clients inside Artemis's JVM");
            node.dismiss(Verdict::NotNeeded, text);
        }
        _ => {
            let text = format!("{node} needs a URL such as tcp://0.0.0.0:5672?protocols=AMQP");
            node.dismiss(Verdict::Refused, text);
        }
    }
}

impl Acceptor<'_, '_> {
    /// The outer `None` has been refused.
    fn option(&self, name: &str) -> Option<Option<String>> {
        match self.options.iter().rfind(|(own, _)| *own == name) {
            Some((_, value)) => self.node.resolve(value).map(Some),
            None => Some(None),
        }
    }

    fn serve(&self, authority: &str, entries: &mut Entries) -> Option<()> {
        let node = self.node;
        let (protocols, others) = self.protocols()?;
        if protocols.is_empty() {
            let text = format!("{node} is not served, so clients of {others} cannot connect");
            node.dismiss(Verdict::Unsupported, text);
            return None;
        }
        if self
            .option("autoStart")?
            .is_some_and(|own| own.eq_ignore_ascii_case("false"))
        {
            let text = format!("{node} has autoStart=false, and cannot be started later");
            node.dismiss(Verdict::Unsupported, text);
            return None;
        }
        if !protocols.contains(&Amqp) && node.try_resolve(authority).is_err() {
            let text = format!(
                "{node} is not served, since `{authority}` has a placeholder without a value; \
                 give it one with `-D NAME=VALUE`"
            );
            node.dismiss(Verdict::Unsupported, text);
            return None;
        }

        let authority = node.resolve(authority)?;
        let (host, port) = match authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port),
            _ => (&*authority, "61616"),
        };
        let host = self.option("host")?.unwrap_or(host.to_owned());
        let port = self.option("port")?.unwrap_or(port.to_owned());
        let address = format!("{host}:{port}");
        let is_tls =
            (self.option("sslEnabled")?).is_some_and(|own| !own.eq_ignore_ascii_case("false"));
        let options = &self.options;
        let (tls, layer) = match is_tls {
            true => (Some(tls::Url { node, options }.server()?), " over TLS"),
            false => (None, ""),
        };
        let serves = format!(
            "{node} serves {}{layer} on {address}",
            Protocol::list(&protocols)
        );
        match others.is_empty() {
            true => node.note(Verdict::Applied, serves),
            false => node.note(
                Verdict::Adjusted,
                format!("{serves}, and turns away {others}"),
            ),
        }
        let listener = Listener {
            protocols,
            tls,
            origins: self.origins(),
            connections_max: self.connections_max(),
            queue_prefixes: self.prefixes(&["anycastPrefix"], "queue-prefix"),
            topic_prefixes: self.prefixes(&["multicastPrefix", "pubSubPrefix"], "topic-prefix"),
            ..Listener::at(address)
        };
        entries.add_set_listener(listener, EntryOrigins::at(node.origin().clone()));
        self.set_limits(entries);
        self.judge_options(is_tls);
        Some(())
    }

    /// Those that freshmq speaks, and the names of the others. Artemis takes a WebSocket wherever
    /// it takes what is inside.
    fn protocols(&self) -> Option<(Vec<Protocol>, String)> {
        let names = self.option("protocols")?.or(self.option("protocol")?);
        let names = names.as_deref().unwrap_or("AMQP,OPENWIRE,STOMP,CORE,MQTT");
        let (mut protocols, mut others) = (Vec::new(), Vec::new());
        for name in names.split(',').map(str::trim) {
            match &*name.to_ascii_uppercase() {
                "AMQP" => protocols.extend([Amqp, AmqpWebSocket]),
                "OPENWIRE" => protocols.push(OpenWire),
                "STOMP" => protocols.extend([Stomp, StompWebSocket]),
                _ => others.push(name),
            }
        }
        protocols.sort();
        Some((protocols, others.join(", ")))
    }

    fn origins(&self) -> Option<Vec<String>> {
        let origins = match web_origins(&self.option("allowedOrigins")??) {
            Ok(origins) => origins,
            Err(text) => return self.node.refuse(text),
        };
        let text = "`allowedOrigins` sets `allowed-origins`";
        self.node.note(Verdict::Applied, text);
        Some(origins)
    }

    fn connections_max(&self) -> Option<usize> {
        let text = self.option("connectionsAllowed")??;
        let max = match text.parse::<usize>() {
            Ok(max @ 1..) => Some(max.min(COUNT_MAX)),
            _ if text == "-1" => None,
            _ => {
                let text = format!(
                    "`connectionsAllowed` cannot be \"{text}\"; it must be 1 or more, or -1"
                );
                return self.node.refuse(text);
            }
        };
        let text = "`connectionsAllowed` sets the listener's `connections-max`";
        self.node.note(Verdict::Applied, text);
        max
    }

    fn prefixes(&self, options: &[&str], key: &str) -> Vec<String> {
        let mut prefixes = Vec::new();
        for option in options {
            if let Some(Some(list)) = self.option(option) {
                let each = list.split(',').map(str::trim);
                prefixes.extend(each.filter(|own| !own.is_empty()).map(str::to_owned));
                (self.node).note(Verdict::Applied, format!("`{option}` sets `{key}`"));
            }
        }
        prefixes
    }

    fn set_limits(&self, entries: &mut Entries) {
        if let Some(bytes) = self.number("maxFrameSize", "frame-bytes-max", entries) {
            let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
            entries.config.limits.frame_bytes_max =
                self.node.clamp_size(bytes, 512..=16 * MIB) as u32;
        }
        if let Some(millis) = self.number("amqpIdleTimeout", "idle-timeout", entries) {
            entries.config.limits.idle_timeout = idle_timeout(self.node, millis);
        }
        if let Some(seconds) = self.number("handshake-timeout", "login-timeout", entries) {
            // Zero is Artemis's "never".
            let seconds = u64::try_from(seconds)
                .ok()
                .filter(|&own| own > 0)
                .unwrap_or(u64::MAX);
            entries.config.limits.login_timeout =
                Duration::from_secs(self.node.clamp(seconds, 1..=3600));
        }
    }

    /// The value of an option for a limit, unless an earlier acceptor has set that.
    fn number(&self, name: &str, key: &'static str, entries: &mut Entries) -> Option<i64> {
        let node = self.node;
        let text = self.option(name)??;
        let Ok(number) = text.parse() else {
            return node.refuse(format!(
                "`{name}` cannot be \"{text}\"; it must be a whole number"
            ));
        };
        if let Some(first) = entries.origins.broker.get(key) {
            let place = first.seen_from(node.origin());
            let text =
                format!("`{name}` has no effect; the one on {place} holds for every listener");
            node.note(Verdict::Unsupported, text);
            return None;
        }
        node.sets(&mut entries.origins.broker, key);
        node.note(
            Verdict::Applied,
            format!("`{name}` sets `{key}`, for every listener"),
        );
        Some(number)
    }

    fn judge_options(&self, is_tls: bool) {
        for &(name, value) in &self.options {
            let judged = match ACCEPTOR_OPTIONS.fate(name) {
                _ if tls::is_option(name) => (!is_tls).then(|| {
                    let text = format!("`{name}` has no effect without `sslEnabled`");
                    (Verdict::NotNeeded, text)
                }),
                Some(fate) => fate.judge(&format!("`{name}`"), Some(value)),
                None => Some(unknown_option(name)),
            };
            if let Some((verdict, text)) = judged {
                self.node.note(verdict, text);
            }
        }
    }
}

fn unknown_option(name: &str) -> (Verdict, String) {
    let text = format!("the option `{name}` is not known, and has no effect");
    match nearest(name, ACCEPTOR_OPTIONS.names()) {
        Some("sslEnabled") => (
            Verdict::Security,
            format!("{text}, so there would be no TLS; did you mean `sslEnabled`?"),
        ),
        Some(meant) => (
            Verdict::Unsupported,
            format!("{text}; did you mean `{meant}`?"),
        ),
        None => (Verdict::Unsupported, text),
    }
}

/// Zero or less is none.
pub fn idle_timeout(node: Node, millis: i64) -> Duration {
    Duration::from_millis(match u64::try_from(millis) {
        Ok(0) | Err(_) => 0,
        Ok(millis) => node.clamp(millis, 100..=DAY_MILLIS),
    })
}

//! What links and listeners are made of: peers, passwords, thresholds and lists.

use std::path::PathBuf;
use std::time::Duration;

use super::{Choice, Form, Several, Sources, Time, quoted};
use crate::config::entries::{peer_address, web_origin};
use crate::config::native::value::Value;
use crate::config::{Link, Note, Protocol, Selected, Threshold};

pub struct Peer;

impl Form for Peer {
    type Typed = String;
    const HINT: &'static str = ", with a port from 1 to 65535, such as \"mq.example.com:5672\"";

    fn read(&self, value: Value) -> Result<String, Note> {
        let text = value.text()?;
        if text.contains(['@', '?', ';']) {
            // Not repeated, since it may have a password.
            return Err(
                value.mistake("takes only `HOST:PORT`; a login goes in `user` and `password`")
            );
        }
        peer_address(text).ok_or_else(|| self.refuse(value))
    }

    fn write(&self, address: &String) -> Option<String> {
        Some(quoted(address))
    }

    fn wanted(&self) -> String {
        "`HOST:PORT`".to_owned()
    }
}

/// A user or a password, in which blanks count.
pub struct Credential;

impl Form for Credential {
    type Typed = String;
    const HINT: &'static str = " in quotes";

    fn read(&self, value: Value) -> Result<String, Note> {
        let text = value.parsed.as_str().map(str::to_owned);
        text.ok_or_else(|| self.refuse(value))
    }

    fn write(&self, text: &String) -> Option<String> {
        Some(quoted(text))
    }

    fn wanted(&self) -> String {
        "text".to_owned()
    }
}

pub struct File;

impl Form for File {
    type Typed = PathBuf;

    fn read(&self, value: Value) -> Result<PathBuf, Note> {
        match value.text()? {
            // Not repeated, since it may be a key.
            text if text.contains("-----") => {
                Err(value.mistake("takes the path of a PEM file, and not what is in it"))
            }
            text => Ok(text.into()),
        }
    }

    fn write(&self, path: &PathBuf) -> Option<String> {
        Some(quoted(&path.to_string_lossy()))
    }

    fn wanted(&self) -> String {
        "a PEM file, relative to the config file".to_owned()
    }
}

pub struct ServerName;

impl Form for ServerName {
    type Typed = String;
    const HINT: &'static str = ", with no port and no wildcard";

    fn read(&self, value: Value) -> Result<String, Note> {
        let text = value.text()?;
        let is_name = url::Host::parse(text).is_ok() && text.is_ascii() && !text.contains('*');
        let is_good = is_name || text.parse::<std::net::IpAddr>().is_ok();
        (is_good.then(|| text.to_owned())).ok_or_else(|| self.refuse(value))
    }

    fn write(&self, name: &String) -> Option<String> {
        Some(quoted(name))
    }

    fn wanted(&self) -> String {
        "a host name or an IP address".to_owned()
    }
}

pub struct Selection;

impl Form for Selection {
    type Typed = Vec<Selected>;

    fn read(&self, value: Value) -> Result<Self::Typed, Note> {
        let sources = Several(Sources).read(value)?;
        if sources.len() > Link::PATTERNS_MAX {
            let max = Link::PATTERNS_MAX;
            return Err(value.mistake(format!("has over {max} patterns; use wildcards")));
        }
        let selected = |(kind, pattern)| Selected { kind, pattern };
        Ok(sources.into_iter().map(selected).collect())
    }

    fn write(&self, selection: &Self::Typed) -> Option<String> {
        let sources = selection.iter().map(|own| (own.kind, own.pattern.clone()));
        Several(Sources).write(&sources.collect())
    }

    fn wanted(&self) -> String {
        format!("a pattern, or a list of up to {}", Link::PATTERNS_MAX)
    }
}

pub struct Margin;

impl Margin {
    const FIXED: Time = Time(Duration::ZERO..=Threshold::FIXED_MAX);
}

impl Form for Margin {
    type Typed = Threshold;
    const HINT: &'static str = Time::HINT;

    fn read(&self, value: Value) -> Result<Threshold, Note> {
        match value.parsed.as_str() {
            Some("adaptive") => Ok(Threshold::Adaptive),
            _ => (Self::FIXED.read(value).map(Threshold::Fixed)).map_err(|_| self.refuse(value)),
        }
    }

    fn write(&self, threshold: &Threshold) -> Option<String> {
        Some(quoted(&threshold.to_string()))
    }

    fn wanted(&self) -> String {
        format!("\"adaptive\", or {}", Self::FIXED.wanted())
    }
}

pub const PROTOCOL: Choice<Protocol> = Choice(Protocol::NAMED);

pub struct WebOrigin;

impl Form for WebOrigin {
    type Typed = String;
    const HINT: &'static str = ", with no path";

    fn read(&self, value: Value) -> Result<String, Note> {
        web_origin(value.text()?).ok_or_else(|| self.refuse(value))
    }

    fn write(&self, origin: &String) -> Option<String> {
        Some(quoted(origin))
    }

    fn wanted(&self) -> String {
        "\"*\", or an origin such as \"https://example.com:8443\"".to_owned()
    }
}

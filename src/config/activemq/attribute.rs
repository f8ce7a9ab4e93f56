//! Turns one attribute into a flag, a number, a time or patterns, or says what it should be.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use roxmltree::Node;

use super::document::{Reader, attribute_offset, slip_for};
use super::name;
use crate::config::ConfigError;
use crate::config::entries::TIME_MAX;
use crate::message::{Kind, TEMPORARY_PREFIX};

/// The destinations that an element is for.
pub(super) struct Target {
    pub kind: Kind,
    pub offset: usize,
    pub patterns: Vec<String>,
}

impl Reader<'_> {
    pub fn flag(
        &mut self,
        element: Node,
        attribute: &'static str,
    ) -> Result<Option<bool>, ConfigError> {
        self.parsed(element, attribute, "true or false", |text| {
            match text.to_ascii_lowercase().as_str() {
                "true" | "1" => Some(true),
                "false" | "0" => Some(false),
                _ => None,
            }
        })
    }

    pub fn number<N: FromStr + PartialOrd + Display>(
        &mut self,
        element: Node,
        attribute: &'static str,
        range: RangeInclusive<N>,
    ) -> Result<Option<N>, ConfigError> {
        let wanted = format!("a number from {} to {}", range.start(), range.end());
        self.parsed(element, attribute, &wanted, |text| {
            text.parse().ok().filter(|number| range.contains(number))
        })
    }

    /// A negative time is zero, as ActiveMQ turns a setting off with either. Java's largest long is
    /// a common way to write "never", so a time that is too long is cut, not refused.
    pub fn millis(
        &mut self,
        element: Node,
        attribute: &'static str,
    ) -> Result<Option<Duration>, ConfigError> {
        self.parsed(
            element,
            attribute,
            "a whole number of milliseconds",
            |text| {
                let millis = u64::try_from(text.parse::<i64>().ok()?).unwrap_or(0);
                Some(Duration::from_millis(millis).min(TIME_MAX))
            },
        )
    }

    /// For a time that is off unless it is positive.
    pub fn millis_if_on(
        &mut self,
        element: Node,
        attribute: &'static str,
    ) -> Result<Option<Duration>, ConfigError> {
        Ok(self
            .millis(element, attribute)?
            .filter(|time| !time.is_zero()))
    }

    pub fn target(&mut self, element: Node) -> Result<Target, ConfigError> {
        let mut found = Vec::new();
        for (kind, named, temporary) in [
            (Kind::Queue, "queue", "tempQueue"),
            (Kind::Topic, "topic", "tempTopic"),
        ] {
            if let Some(list) = self.value(element, named)? {
                found.push((kind, named, list));
            }
            if self.flag(element, temporary)? == Some(true) {
                found.push((kind, temporary, format!("{TEMPORARY_PREFIX}>")));
            }
        }
        match &found[..] {
            [(kind, attribute, list)] => Ok(Target {
                kind: *kind,
                offset: attribute_offset(element, attribute),
                patterns: list.split(',').map(str::to_owned).collect(),
            }),
            [(_, first, _), (_, second, _), ..] => {
                let own = name(element);
                let text =
                    format!("<{own}> has both `{first}` and `{second}`; write an entry for each");
                Err(self.mistake(element, text))
            }
            [] => Err(
                match ["queue", "topic"]
                    .into_iter()
                    .find(|&kind| slip_for(element, kind).is_some())
                {
                    Some(meant) => self.missing(element, meant, ">"),
                    None => {
                        let own = name(element);
                        let text = format!(
                            "<{own}> names no destination; add queue=\"ORDERS.>\" or topic=\"PRICES.>\""
                        );
                        self.mistake(element, text)
                    }
                },
            ),
        }
    }

    /// Notes that each of `attributes` that the element has can have no effect.
    pub fn note_idle(&mut self, element: Node, attributes: &[&'static str], cause: &str) {
        for attribute in attributes {
            if self.raw(element, attribute).is_some() {
                let text = format!("`{attribute}` has no effect {cause}");
                self.entries
                    .note(attribute_offset(element, attribute), text);
            }
        }
    }

    fn parsed<T>(
        &mut self,
        element: Node,
        attribute: &'static str,
        wanted: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, ConfigError> {
        let Some(text) = self.value(element, attribute)? else {
            return Ok(None);
        };
        parse(text.trim()).map(Some).ok_or_else(|| {
            let text = format!("`{attribute}` cannot be \"{text}\"; it must be {wanted}");
            self.bad_value(element, attribute, text)
        })
    }
}

//! Turns an attribute's value, or an element's text, into a flag, a number, a time or a size.
//!
//! Each returns `None` only after refusing the value with a note that says what it should be.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::include::locate;
use super::node::Node;
use super::placeholder::{PlaceholderError, Rank};
use crate::config::entries::TIME_MAX;
use crate::config::{Format, Verdict};

impl<'a> Node<'a> {
    /// As written, placeholders and all.
    pub fn raw(self) -> &'a str {
        self.part().is_text_read.set(true);
        &self.part().text
    }

    pub fn text(self) -> Option<String> {
        self.resolve(self.take().raw())
    }

    /// Fills in the placeholders of a piece of this node's value.
    pub fn resolve(self, piece: &str) -> Option<String> {
        self.part().is_resolved.set(true);
        (self.try_resolve(piece)).map_or_else(|cause| self.refuse(format!("{self}: {cause}")), Some)
    }

    /// The same without a note, for a value that the broker can do without.
    pub fn try_resolve(self, piece: &str) -> Result<String, PlaceholderError> {
        Ok(self.tree.placeholders.resolve(piece)?.trim().to_owned())
    }

    /// Gives a value to a placeholder, for every node.
    pub fn define(self, name: String, value: String, rank: Rank) {
        self.tree.placeholders.define(name, value, rank);
    }

    /// The file that a Spring resource names, unless it is remote.
    pub fn locate(self, resource: &str) -> Option<PathBuf> {
        // Spring takes a relative `file:` from the working directory.
        let class_path = self.tree.root().origin().file.parent()?;
        let is_url = resource.starts_with("file:");
        locate(
            resource,
            if is_url { Path::new("") } else { class_path },
            class_path,
        )
    }

    /// `wanted` completes "it must be …".
    pub fn parsed<T>(self, wanted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let text = self.text()?;
        parse(&text)
            .or_else(|| self.refuse(format!("{self} cannot be \"{text}\"; it must be {wanted}")))
    }

    pub fn flag(self) -> Option<bool> {
        self.parsed("true or false", |text| {
            match text.to_ascii_lowercase().as_str() {
                "true" | "1" => Some(true),
                "false" | "0" => Some(false),
                _ => None,
            }
        })
    }

    pub fn number<N: FromStr + PartialOrd + Display>(self, range: RangeInclusive<N>) -> Option<N> {
        let wanted = format!("a number from {} to {}", range.start(), range.end());
        self.parsed(&wanted, |text| {
            text.parse().ok().filter(|number| range.contains(number))
        })
    }

    /// A negative time is zero, as most settings are turned off by either. Java's largest long is
    /// a common way to write "never", so a time that is too long is cut, not refused.
    pub fn millis(self) -> Option<Duration> {
        self.parsed("a whole number of milliseconds", |text| {
            let millis = u64::try_from(text.parse::<i64>().ok()?).unwrap_or(0);
            Some(Duration::from_millis(millis).min(TIME_MAX))
        })
    }

    /// In bytes. Artemis's -1, for no limit, is `usize::MAX`.
    pub fn size(self) -> Option<usize> {
        let format = self.tree.format;
        let wanted = match format {
            Format::Artemis => "a whole number of bytes, K, M or G, such as 10MB, or -1",
            _ => "a whole number of bytes, kb, mb or gb, such as 64 mb",
        };
        self.parsed(wanted, |text| size(text, format))
    }

    /// Brings a number that this node gave into the range that freshmq has for it, and says so.
    pub fn clamp<N: PartialOrd + Display>(self, given: N, range: RangeInclusive<N>) -> N {
        self.clamp_in("", given, range)
    }

    pub fn clamp_size(self, bytes: usize, range: RangeInclusive<usize>) -> usize {
        self.clamp_in(" bytes", bytes, range)
    }

    fn clamp_in<N: PartialOrd + Display>(
        self,
        unit: &str,
        given: N,
        range: RangeInclusive<N>,
    ) -> N {
        let (taken, end) = match range.into_inner() {
            (least, _) if given < least => (least, "least"),
            (_, most) if given > most => (most, "most"),
            _ => return given,
        };
        let text = format!("{self} is taken as {taken}{unit}, the {end} that it can be here");
        self.note(Verdict::Adjusted, text);
        taken
    }
}

/// Both brokers count in powers of 1024, whatever the spelling.
fn size(text: &str, format: Format) -> Option<usize> {
    let is_artemis = format == Format::Artemis;
    if is_artemis && text == "-1" {
        return Some(usize::MAX);
    }
    let text = text.to_ascii_lowercase();
    let unit = text.trim_start_matches(|own: char| own.is_ascii_digit());
    let count: usize = text[..text.len() - unit.len()].parse().ok()?;
    let unit = unit.trim_start();
    let shift = match (unit.strip_suffix('b').unwrap_or(unit), is_artemis) {
        ("", _) => 0,
        ("k", _) | ("ki", true) => 10,
        ("m", _) | ("mi", true) => 20,
        ("g", _) | ("gi", true) => 30,
        _ => return None,
    };
    count.checked_mul(1 << shift)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dialect_has_its_own_sizes() {
        let both = |bytes| (Some(bytes), Some(bytes));
        for (text, expected) in [
            ("512", both(512)),
            ("512b", both(512)),
            ("64 k", both(64 << 10)),
            ("10 Mb", both(10 << 20)),
            ("1G", both(1 << 30)),
            ("100MiB", (None, Some(100 << 20))),
            ("1Gi", (None, Some(1 << 30))),
            ("-1", (None, Some(usize::MAX))),
            ("1.5gb", (None, None)),
            ("1tb", (None, None)),
            ("mb", (None, None)),
            ("99999999999999gb", (None, None)),
        ] {
            let found = (size(text, Format::ActiveMq), size(text, Format::Artemis));
            assert_eq!(found, expected, "{text}");
        }
    }
}

//! Turns one TOML value into a count, size, duration or choice, or says what it should be.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use humantime::format_duration;
use toml::Spanned;
use toml::de::DeValue;

use crate::config::entries::{PREFETCH_MULTIPLES, template};
use crate::config::source::Source;
use crate::config::{ConfigError, ForwardTarget, Origin, PendingLimit, Template};
use crate::message::{Kind, Name, Pattern};
use crate::selector::Selector;

/// Small enough that a sum of counts fits 32 bits, and a count times a message's size fits 64.
pub const COUNT_MAX: usize = 1_000_000_000;

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(super) source: &'a Source<'a>,
    pub key: &'a str,
    pub offset: usize,
    pub parsed: &'a DeValue<'a>,
    written: &'a str,
}

impl<'a> Value<'a> {
    pub(super) fn new(source: &'a Source, key: &'a str, value: &'a Spanned<DeValue<'a>>) -> Self {
        let written = source
            .text
            .get(value.span())
            .and_then(|text| text.lines().next());
        Self {
            source,
            key,
            offset: value.span().start,
            parsed: value.get_ref(),
            written: written.unwrap_or_default(),
        }
    }

    pub fn origin(self) -> Origin {
        self.source.origin(self.offset, self.key)
    }

    /// An error whose sentence starts with this value's key.
    pub fn mistake(self, predicate: impl Display) -> ConfigError {
        self.source
            .mistake(self.offset, format!("`{}` {predicate}", self.key))
    }

    pub fn must_be(self, wanted: impl Display) -> ConfigError {
        self.mistake(format!("cannot be {}; it must be {wanted}", self.written))
    }

    pub fn list(self) -> Option<Vec<Self>> {
        let items = self.parsed.as_array()?.iter();
        Some(
            items
                .map(|item| Self::new(self.source, self.key, item))
                .collect(),
        )
    }

    pub fn one_or_more(self) -> Result<Vec<Self>, ConfigError> {
        match self.list() {
            Some(items) if items.is_empty() => Err(self.must_be("one string or a list of some")),
            Some(items) => Ok(items),
            None => Ok(vec![self]),
        }
    }

    pub fn text(self) -> Result<&'a str, ConfigError> {
        let text = self
            .parsed
            .as_str()
            .map(str::trim)
            .filter(|text| !text.is_empty());
        text.ok_or_else(|| self.must_be("some text in quotes"))
    }

    pub fn choice<T: Clone>(self, choices: &[(&str, T)]) -> Result<T, ConfigError> {
        let chosen = choices
            .iter()
            .find(|(name, _)| self.parsed.as_str() == Some(name));
        chosen.map(|(_, choice)| choice.clone()).ok_or_else(|| {
            let names: Vec<_> = choices
                .iter()
                .map(|(name, _)| format!("{name:?}"))
                .collect();
            self.must_be(names.join(" or "))
        })
    }

    pub fn count(self, range: RangeInclusive<usize>) -> Result<usize, ConfigError> {
        self.whole()
            .filter(|count| range.contains(count))
            .ok_or_else(|| {
                let (min, max) = range.into_inner();
                self.must_be(format!(
                    "a whole number from {min} to {max}, without quotes"
                ))
            })
    }

    /// `None` is unlimited.
    pub fn count_or_unlimited(
        self,
        range: RangeInclusive<usize>,
    ) -> Result<Option<usize>, ConfigError> {
        match self.whole() {
            Some(count) if range.contains(&count) => Ok(Some(count)),
            _ if self.parsed.as_str() == Some("unlimited") => Ok(None),
            _ => {
                let (min, max) = range.into_inner();
                Err(self.must_be(format!(
                    "a whole number from {min} to {max} without quotes, or \"unlimited\""
                )))
            }
        }
    }

    pub fn number(self, range: RangeInclusive<f64>) -> Result<f64, ConfigError> {
        let fraction = || self.parsed.as_float()?.as_str().parse().ok();
        let number = self.whole().map(|whole| whole as f64).or_else(fraction);
        number
            .filter(|number| range.contains(number))
            .ok_or_else(|| {
                let (min, max) = range.into_inner();
                self.must_be(format!(
                    "a number from {min:.1} to {max:.1}, without quotes"
                ))
            })
    }

    pub fn flag(self) -> Result<bool, ConfigError> {
        let flag = self.parsed.as_bool();
        flag.ok_or_else(|| self.must_be("true or false, without quotes"))
    }

    fn wrong(self, cause: impl Display) -> ConfigError {
        self.mistake(format!("cannot be {}: {cause}", self.written))
    }

    fn address(self) -> Result<Template, ConfigError> {
        template(self.text()?).map_err(|cause| self.wrong(cause))
    }

    pub fn target(self) -> Result<ForwardTarget, ConfigError> {
        Ok(ForwardTarget {
            address: self.address()?,
            is_kind_stated: Kind::split(self.text()?).0.is_some(),
        })
    }

    pub fn pattern(self) -> Result<(Option<Kind>, Pattern), ConfigError> {
        let (kind, pattern) = Kind::split(self.text()?);
        Ok((
            kind,
            Pattern::new(pattern).map_err(|cause| self.wrong(cause))?,
        ))
    }

    pub fn topics(self) -> Result<Pattern, ConfigError> {
        match self.pattern()? {
            (Some(Kind::Queue), _) => Err(self.must_be("for topics; remove `queue://`")),
            (_, pattern) => Ok(pattern),
        }
    }

    pub fn topic(self) -> Result<Name, ConfigError> {
        let name = self.topics()?.exact().filter(|name| !name.is_temporary());
        name.ok_or_else(|| self.must_be("the name of one topic that is not temporary"))
    }

    /// A part of a name, in which only `*` is a wildcard.
    pub fn words(self) -> Result<Pattern, ConfigError> {
        let text = self.text()?.trim_matches('.');
        let is_whole = text.split('.').all(|word| !matches!(word, ">" | "#"));
        let words = Pattern::new(text).ok().filter(|_| is_whole);
        words.ok_or_else(|| self.must_be("words such as \"Consumer.*\", without `>` or `#`"))
    }

    pub fn selector(self) -> Result<Selector, ConfigError> {
        Selector::parse(self.text()?).map_err(|cause| self.mistake(format!("is wrong: {cause}")))
    }

    /// Messages, and the time that they take.
    pub fn rate(self) -> Result<(u32, Duration), ConfigError> {
        let parse = |text: &str| {
            let (messages, per) = text.split_once('/')?;
            let messages = messages.trim().parse().ok().filter(|&count| count > 0)?;
            let one = humantime::parse_duration(&format!("1{}", per.trim()));
            let is_unit = per.trim().chars().all(char::is_alphabetic);
            Some((messages, one.ok().filter(|_| is_unit)?))
        };
        let rate = self.parsed.as_str().and_then(parse);
        rate.ok_or_else(|| self.must_be("a rate such as \"10/s\", \"5/min\", \"1/h\" or \"1/day\""))
    }

    /// `None` is unlimited.
    pub fn duration_or_unlimited(
        self,
        range: RangeInclusive<Duration>,
    ) -> Result<Option<Duration>, ConfigError> {
        match self.time() {
            Some(time) if range.contains(&time) => Ok(Some(time)),
            _ if self.parsed.as_str() == Some("unlimited") => Ok(None),
            _ => Err(self.must_be(durations_text(range) + ", or \"unlimited\"")),
        }
    }

    pub fn address_or_false(self) -> Result<Option<Template>, ConfigError> {
        match (self.parsed.as_bool(), self.parsed.as_str().map(str::trim)) {
            (Some(false), _) => Ok(None),
            // In quotes these would quietly name a queue.
            (_, None | Some("" | "false" | "true")) => {
                Err(self.must_be("an address such as \"DLQ.{name}\", or false without quotes"))
            }
            _ => self.address().map(Some),
        }
    }

    pub fn size(self, range: RangeInclusive<usize>) -> Result<usize, ConfigError> {
        let with_unit = || {
            parse_size::parse_size(self.parsed.as_str()?)
                .ok()?
                .try_into()
                .ok()
        };
        let bytes = self.whole().or_else(with_unit);
        bytes.filter(|bytes| range.contains(bytes)).ok_or_else(|| {
            let (min, max) = (size_text(*range.start()), size_text(*range.end()));
            self.must_be(format!("a size from \"{min}\" to \"{max}\""))
        })
    }

    pub fn duration(self, range: RangeInclusive<Duration>) -> Result<Duration, ConfigError> {
        let time = self.time().filter(|time| range.contains(time));
        time.ok_or_else(|| self.must_be(durations_text(range)))
    }

    /// For a setting that zero turns off.
    pub fn duration_or_zero(
        self,
        range: RangeInclusive<Duration>,
    ) -> Result<Duration, ConfigError> {
        let time = self
            .time()
            .filter(|time| time.is_zero() || range.contains(time));
        time.ok_or_else(|| self.must_be(durations_text(range) + ", or 0 for none"))
    }

    pub fn pending_limit(self) -> Result<PendingLimit, ConfigError> {
        let limit = match self.parsed.as_str() {
            Some("unlimited") => Some(PendingLimit::Unlimited),
            Some(text) => prefetch_multiple(text).map(PendingLimit::PrefetchMultiple),
            None => self
                .whole()
                .filter(|&count| count <= COUNT_MAX)
                .map(PendingLimit::Constant),
        };
        limit.ok_or_else(|| {
            self.must_be(format!(
                "a count from 0 to {COUNT_MAX} without quotes, \"unlimited\", \
                 or a multiple from \"0x prefetch\" to \"{}x prefetch\"",
                PREFETCH_MULTIPLES.end()
            ))
        })
    }

    fn whole(self) -> Option<usize> {
        let integer = self.parsed.as_integer()?;
        usize::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    fn time(self) -> Option<Duration> {
        match self.whole() {
            // Zero is the only number that means the same in every unit.
            Some(0) => Some(Duration::ZERO),
            _ => humantime::parse_duration(self.parsed.as_str()?).ok(),
        }
    }
}

fn prefetch_multiple(text: &str) -> Option<f64> {
    let number = text
        .strip_suffix("prefetch")?
        .trim_end()
        .strip_suffix('x')?;
    let multiple = number.trim().parse().ok()?;
    PREFETCH_MULTIPLES.contains(&multiple).then_some(multiple)
}

fn durations_text(range: RangeInclusive<Duration>) -> String {
    let (min, max) = (
        format_duration(*range.start()),
        format_duration(*range.end()),
    );
    format!("a time with its unit, from \"{min}\" to \"{max}\"")
}

fn size_text(bytes: usize) -> String {
    let power = (bytes.trailing_zeros() as usize / 10).min(4);
    format!(
        "{}{}",
        bytes >> (10 * power),
        ["B", "KiB", "MiB", "GiB", "TiB"][power]
    )
}

//! Counts, sizes, times and rates.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use humantime::{format_duration, parse_duration};

use super::{Form, list, quoted};
use crate::config::entries::{COUNT_MAX, PREFETCH_MULTIPLES};
use crate::config::native::value::Value;
use crate::config::{Note, PendingLimit};

pub struct Count<N>(pub RangeInclusive<N>);

impl<N: TryFrom<usize> + PartialOrd + Display> Form for Count<N> {
    type Typed = N;
    const HINT: &'static str = ", without quotes";

    fn read(&self, value: Value) -> Result<N, Note> {
        let count = value.whole().and_then(|count| count.try_into().ok());
        (count.filter(|count| self.0.contains(count))).ok_or_else(|| self.refuse(value))
    }

    fn write(&self, count: &N) -> Option<String> {
        Some(count.to_string())
    }

    fn wanted(&self) -> String {
        format!("a whole number from {} to {}", self.0.start(), self.0.end())
    }
}

pub struct Cpus;

impl Form for Cpus {
    type Typed = Vec<usize>;

    fn read(&self, value: Value) -> Result<Vec<usize>, Note> {
        let cpus = value.list().filter(|cpus| !cpus.is_empty());
        let cpus = cpus.ok_or_else(|| self.refuse(value))?.into_iter();
        cpus.map(|cpu| Count(0..=1023).read(cpu)).collect()
    }

    fn write(&self, cpus: &Vec<usize>) -> Option<String> {
        Some(list(cpus.iter().map(usize::to_string)))
    }

    fn wanted(&self) -> String {
        "a list of CPUs, such as [2, 3]".to_owned()
    }
}

pub struct Number(pub RangeInclusive<f64>);

impl Form for Number {
    type Typed = f64;
    const HINT: &'static str = ", without quotes";

    fn read(&self, value: Value) -> Result<f64, Note> {
        let fraction = || value.parsed.as_float()?.as_str().parse().ok();
        let number = value.whole().map(|whole| whole as f64).or_else(fraction);
        (number.filter(|number| self.0.contains(number))).ok_or_else(|| self.refuse(value))
    }

    fn write(&self, number: &f64) -> Option<String> {
        Some(format!("{number:?}"))
    }

    fn wanted(&self) -> String {
        format!("a number from {:?} to {:?}", self.0.start(), self.0.end())
    }
}

pub struct Size<N>(pub RangeInclusive<N>);

impl<N: Copy + TryFrom<u64> + TryInto<u64> + PartialOrd> Form for Size<N> {
    type Typed = N;

    fn read(&self, value: Value) -> Result<N, Note> {
        let with_unit = || parse_size::parse_size(value.parsed.as_str()?).ok();
        let bytes = value.whole().map(|bytes| bytes as u64).or_else(with_unit);
        let bytes = bytes.and_then(|bytes| bytes.try_into().ok());
        (bytes.filter(|bytes| self.0.contains(bytes))).ok_or_else(|| self.refuse(value))
    }

    fn write(&self, bytes: &N) -> Option<String> {
        let bytes: u64 = (*bytes).try_into().ok()?;
        let power = (bytes.trailing_zeros() as usize / 10).min(4);
        let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
        Some(quoted(&format!("{}{unit}", bytes >> (10 * power))))
    }

    fn wanted(&self) -> String {
        between("a size", self, &self.0)
    }
}

pub struct Time(pub RangeInclusive<Duration>);

impl Form for Time {
    type Typed = Duration;
    const HINT: &'static str = ", with its unit";

    fn read(&self, value: Value) -> Result<Duration, Note> {
        (time(value).filter(|time| self.0.contains(time))).ok_or_else(|| self.refuse(value))
    }

    fn write(&self, time: &Duration) -> Option<String> {
        Some(quoted(&format_duration(*time).to_string()))
    }

    fn wanted(&self) -> String {
        between("a time", self, &self.0)
    }
}

/// For a setting that zero turns off.
pub struct TimeOrZero(pub Time);

impl Form for TimeOrZero {
    type Typed = Duration;

    fn read(&self, value: Value) -> Result<Duration, Note> {
        match time(value) {
            Some(Duration::ZERO) => Ok(Duration::ZERO),
            _ => self.0.read(value).map_err(|_| self.refuse(value)),
        }
    }

    fn write(&self, time: &Duration) -> Option<String> {
        self.0.write(time)
    }

    fn wanted(&self) -> String {
        self.0.wanted() + ", or 0 for none"
    }
}

fn time(value: Value) -> Option<Duration> {
    match value.whole() {
        // Zero is the only number that means the same in every unit.
        Some(0) => Some(Duration::ZERO),
        _ => parse_duration(value.parsed.as_str()?).ok(),
    }
}

fn between<F: Form>(what: &str, form: &F, range: &RangeInclusive<F::Typed>) -> String {
    let [min, max] = [range.start(), range.end()].map(|end| form.write(end).unwrap_or_default());
    format!("{what} from {min} to {max}")
}

/// Messages, and the time that they take.
pub struct Rate;

impl Rate {
    const UNITS: [(&str, Duration); 4] = [
        ("s", Duration::from_secs(1)),
        ("min", Duration::from_mins(1)),
        ("h", Duration::from_hours(1)),
        ("day", Duration::from_hours(24)),
    ];
}

impl Form for Rate {
    type Typed = (u32, Duration);

    fn read(&self, value: Value) -> Result<Self::Typed, Note> {
        let parse = |text: &str| {
            let (messages, unit) = text.split_once('/')?;
            let messages = messages.trim().parse().ok().filter(|&count| count > 0)?;
            let (_, per) = Self::UNITS.iter().find(|(own, _)| *own == unit.trim())?;
            Some((messages, *per))
        };
        (value.parsed.as_str().and_then(parse)).ok_or_else(|| self.refuse(value))
    }

    fn write(&self, (messages, per): &Self::Typed) -> Option<String> {
        let (unit, _) = Self::UNITS.iter().find(|(_, own)| own == per)?;
        Some(quoted(&format!("{messages}/{unit}")))
    }

    fn wanted(&self) -> String {
        r#"a rate such as "10/s", "5/min", "1/h" or "1/day""#.to_owned()
    }
}

pub struct Backlog;

impl Form for Backlog {
    type Typed = PendingLimit;
    const HINT: &'static str = ", without quotes";

    fn read(&self, value: Value) -> Result<PendingLimit, Note> {
        let limit = match value.parsed.as_str() {
            Some("unlimited") => Some(PendingLimit::Unlimited),
            Some(text) => prefetch_multiple(text).map(PendingLimit::PrefetchMultiple),
            None => (value.whole().filter(|&count| count <= COUNT_MAX)).map(PendingLimit::Constant),
        };
        limit.ok_or_else(|| self.refuse(value))
    }

    fn write(&self, limit: &PendingLimit) -> Option<String> {
        Some(match limit {
            PendingLimit::Constant(count) => count.to_string(),
            PendingLimit::PrefetchMultiple(multiple) => quoted(&format!("{multiple}x prefetch")),
            PendingLimit::Unlimited => quoted("unlimited"),
        })
    }

    fn wanted(&self) -> String {
        format!(
            "\"unlimited\", a multiple from \"0x prefetch\" to \"{}x prefetch\", \
             or a whole number from 0 to {COUNT_MAX}",
            PREFETCH_MULTIPLES.end()
        )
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

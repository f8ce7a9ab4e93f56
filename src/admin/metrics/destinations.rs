//! The metrics of each destination.

use std::collections::HashMap;
use std::fmt::Result;

use super::labels::{Labels, TEMPORARY};
use super::sheet::{Metric, Sheet, seconds};
use crate::admin::growth::Tallies;
use crate::admin::model::{Consumer, Destination, Kind};

/// What is written of a row, under a `cause` unless that is empty.
type Part = (&'static str, fn(&Destination) -> Option<u64>);

/// A metric whose name ends in `seconds` reads milliseconds.
const COUNTERS: &[(Metric, &[Part])] = &[
    (
        (
            "destination_messages_published",
            "Messages that the topic let in.",
        ),
        &[("", |own| Some(own.topic?.published))],
    ),
    (
        (
            "destination_messages_entered",
            "Messages let in, for a topic once for each plain subscriber.",
        ),
        &[("", |own| Some(own.messages.entered))],
    ),
    (
        (
            "destination_messages_settled",
            "Messages that were consumed.",
        ),
        &[("", |own| Some(own.messages.settled))],
    ),
    (
        (
            "destination_messages_dropped",
            "Messages that were let in and not consumed.",
        ),
        &[
            ("evicted", |own| Some(own.messages.evicted)),
            ("expired", |own| Some(own.messages.expired)),
            ("dead_lettered", |own| Some(own.messages.dead_lettered)),
            ("discarded", |own| Some(own.messages.discarded)),
            ("expired_on_arrival", |own| Some(own.topic?.expired)),
            ("unrouted", |own| Some(own.topic?.unrouted)),
        ],
    ),
    (
        (
            "destination_messages_refused",
            "Messages that were not let in.",
        ),
        &[("", |own| Some(own.refused))],
    ),
    (
        ("destination_abandons", "Deliveries that came back."),
        &[
            ("client", |own| lends(own).then_some(own.abandons.by_client)),
            ("disconnect", |own| {
                lends(own).then_some(own.abandons.by_disconnect)
            }),
            ("lock", |own| lends(own).then_some(own.abandons.by_lock)),
        ],
    ),
    (
        (
            "destination_blocked_seconds",
            "Time for which it held back a producer.",
        ),
        &[("", |own| Some(own.blocked_ms))],
    ),
];
/// Of all those together.
const PARTS: usize = 14;

type Level = fn(&Destination) -> u64;

const GAUGES: [(Metric, Level); 6] = [
    (
        ("destination_messages_pending", "Messages that wait."),
        |own| own.messages.pending,
    ),
    (
        (
            "destination_messages_in_flight",
            "Messages that consumers have and have not settled.",
        ),
        |own| own.messages.in_flight,
    ),
    (
        ("destination_dead_letters", "Dead letters that wait in it."),
        |own| own.dead_letters,
    ),
    (("destination_consumers", "Its consumers."), |own| {
        own.consumers
    }),
    (
        ("destination_memory_bytes", "Memory that its messages take."),
        |own| own.memory_bytes,
    ),
    (
        ("destination_disk_bytes", "Its messages in pages."),
        |own| own.disk_bytes,
    ),
];

fn lends(row: &Destination) -> bool {
    matches!(row.kind, Kind::Queue | Kind::Subscription)
}

#[derive(Default)]
pub struct Destinations {
    labels: Labels<Kind, Sums>,
    tallies: Tallies<PARTS>,
}

#[derive(Default)]
struct Sums {
    /// `None` for what its kind does not count.
    counters: [Option<u64>; PARTS],
    levels: Levels,
}

#[derive(Default)]
struct Levels {
    gauges: [u64; GAUGES.len()],
    slow_consumers: u64,
    oldest_pending_ms: u64,
}

/// A subscription's name has a client id, so it counts under its topic's.
fn label(row: &Destination) -> &str {
    match &row.topics {
        Some(topics) => topics,
        None if row.is_temporary && row.kind != Kind::Wildcard => TEMPORARY,
        None => &row.name,
    }
}

impl Destinations {
    pub fn follow(&mut self, rows: &[Destination], consumers: &[Consumer], names_max: usize) {
        let weights = rows
            .iter()
            .map(|own| (own.kind, label(own), own.incoming()));
        self.labels.admit(weights, names_max);
        self.labels.for_each(|sums| sums.levels = Levels::default());
        let mut slow = HashMap::<_, u64>::new();
        for own in (consumers.iter()).filter(|own| own.gone_ms.is_none() && own.is_slow()) {
            *slow.entry((own.kind, &own.name)).or_default() += 1;
        }
        let earlier = std::mem::take(&mut self.tallies);
        for row in rows {
            let mut parts = COUNTERS.iter().flat_map(|(_, parts)| *parts);
            let read: [_; PARTS] =
                std::array::from_fn(|_| parts.next().and_then(|part| part.1(row)));
            let key = (row.kind, &row.name);
            let grown = self
                .tallies
                .grow(&earlier, key, read.map(Option::unwrap_or_default));
            let Sums { counters, levels } = self.labels.series(row.kind, label(row));
            for ((sum, read), grown) in counters.iter_mut().zip(read).zip(grown) {
                *sum = read.map(|_| sum.unwrap_or(0) + grown);
            }
            for (sum, (_, read)) in levels.gauges.iter_mut().zip(GAUGES) {
                *sum += read(row);
            }
            levels.slow_consumers += slow.remove(&key).unwrap_or(0);
            let oldest = row.oldest_pending_ms.unwrap_or(0);
            levels.oldest_pending_ms = levels.oldest_pending_ms.max(oldest);
        }
    }

    pub fn write(&self, sheet: &mut Sheet) -> Result {
        let all = || {
            (self.labels.iter()).map(|(kind, label, sums)| {
                ([("kind", kind.as_str()), ("destination", label)], sums)
            })
        };
        let mut first = 0;
        for &(metric, parts) in COUNTERS {
            let series = all().flat_map(|(labels, sums)| {
                (parts.iter().zip(&sums.counters[first..])).filter_map(move |((cause, _), sum)| {
                    let cause = Vec::from_iter((!cause.is_empty()).then_some(("cause", *cause)));
                    Some(((labels, cause), (*sum)?))
                })
            });
            match metric.0.ends_with("seconds") {
                true => sheet.counter(metric, series.map(|(labels, ms)| (labels, seconds(ms))))?,
                false => sheet.counter(metric, series)?,
            }
            first += parts.len();
        }
        debug_assert_eq!(first, PARTS);
        for (place, (metric, _)) in GAUGES.into_iter().enumerate() {
            sheet.gauge(
                metric,
                all().map(|(labels, sums)| (labels, sums.levels.gauges[place])),
            )?;
        }
        sheet.gauge(
            (
                "destination_slow_consumers",
                "Those of its consumers that are slow now.",
            ),
            all().map(|(labels, sums)| (labels, sums.levels.slow_consumers)),
        )?;
        sheet.gauge(
            (
                "destination_oldest_pending_seconds",
                "How long its oldest pending message has waited.",
            ),
            all().map(|(labels, sums)| (labels, seconds(sums.levels.oldest_pending_ms))),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(name: &str, entered: u64) -> Destination {
        let mut row = Destination {
            name: name.to_owned(),
            is_temporary: name.starts_with("temp"),
            ..Destination::default()
        };
        row.messages.entered = entered;
        row
    }

    /// Each label with its entered messages, where two names can have a series.
    fn after(all: &mut Destinations, rows: &[(&str, u64)]) -> String {
        let rows: Vec<_> = rows
            .iter()
            .map(|&(name, count)| queue(name, count))
            .collect();
        all.follow(&rows, &[], 2);
        let entered =
            |(_, label, sums): (_, _, &Sums)| format!("{label}={}", sums.counters[1].unwrap());
        all.labels.iter().map(entered).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_busiest_get_a_series_and_keep_it() {
        let all = &mut Destinations::default();
        let rows = [
            ("a", 1),
            ("b", 8),
            ("c", 9),
            ("d", 2),
            ("temp1", 4),
            ("temp2", 5),
        ];
        assert_eq!(after(all, &rows), "(other)=3 (temporary)=9 b=8 c=9");
        let rows = [("a", 100), ("b", 8), ("c", 10)];
        assert_eq!(after(all, &rows), "(other)=102 (temporary)=9 b=8 c=10");
    }

    #[test]
    fn nothing_falls_or_counts_twice_as_destinations_come_and_go() {
        let all = &mut Destinations::default();
        assert_eq!(
            after(all, &[("a", 5), ("b", 6), ("c", 4)]),
            "(other)=4 a=5 b=6"
        );
        // `a` has gone, and `b` is a new one.
        assert_eq!(after(all, &[("b", 1), ("c", 7)]), "(other)=4 b=7 c=3");
    }

    #[test]
    fn names_that_read_the_same_share_a_series() {
        let rows = [("a\n", 1), (r"a\n", 2), ("(other)", 4), ("b", 8), ("c", 0)];
        assert_eq!(
            after(&mut Destinations::default(), &rows),
            r"(other)=4 a\n=3 b=8"
        );
    }
}

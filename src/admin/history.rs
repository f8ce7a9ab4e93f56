//! The counters of destinations that have `counter-history-days`, by the hour. They are taken from
//! the census, so a shard does nothing for them, and they end with the process.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Json;
use axum::extract::State;

use super::failure::Parameters;
use super::growth::Tallies;
use super::model::{Destination, History, Hour, Kind, Subject};
use super::{Admin, Caller, Failure};
use crate::config::Config;
use crate::message::{self, Pattern};

const SAMPLE_PERIOD: Duration = Duration::from_mins(1);
const HOUR_MS: u64 = 3_600_000;
/// Further ones have no history until one of these has aged away.
const DESTINATIONS_MAX: usize = 20_000;
/// Of all destinations together. The oldest go first.
const HOURS_MAX: usize = 500_000;

const _: () = assert!(HOURS_MAX > DESTINATIONS_MAX && size_of::<Hour>() == 72);

#[derive(Default)]
pub struct Archive(Mutex<Books>);

#[derive(Default)]
struct Books {
    histories: HashMap<Subject, History>,
    tallies: Tallies<7>,
    /// No policy has asked for history lately, so what has been counted since is of unknown hours.
    has_paused: bool,
}

/// Runs for as long as the admin thread does.
pub async fn keep(admin: Arc<Admin>) {
    loop {
        // A broker that is starting or stopping has nothing to sample.
        let _ = sample(&admin).await;
        tokio::time::sleep(SAMPLE_PERIOD).await;
    }
}

async fn sample(admin: &Admin) -> Result<(), Failure> {
    let config = admin.standing().config;
    if config.handlings().all(|own| own.history_days == 0) {
        *admin.archive.books() = Books {
            has_paused: true,
            ..Books::default()
        };
        return Ok(());
    }
    let census = admin.census().await?;
    let (at_ms, rows) = (census.overview.at_ms, &census.destinations);
    admin
        .archive
        .books()
        .record(at_ms, rows, |row| days(&config, row));
    Ok(())
}

pub async fn show(
    State(admin): State<Arc<Admin>>,
    caller: Caller,
    Parameters(subject): Parameters<Subject>,
) -> Result<Json<History>, Failure> {
    let is_subject = |row: &Destination| row.kind == subject.kind && row.name == subject.name;
    let census = admin.census_with(is_subject).await?;
    let row = census.destinations.iter().find(|row| is_subject(row));
    match row {
        Some(row) if caller.sees(row) => {}
        // Whose a deleted subscription was is no longer known.
        _ if subject.kind == Kind::Subscription => caller.manages_all()?,
        _ => caller.manages(subject.kind, &subject.name)?,
    }
    sample(&admin).await?;
    let Subject { kind, name } = &subject;
    let kept = admin.archive.books().histories.get(&subject).cloned();
    match (kept, row.map(|row| days(&admin.standing().config, row))) {
        (Some(history), _) => Ok(Json(history)),
        (None, None) => Err(Failure::missing(format!("there is no {kind} {name:?}"))),
        (None, Some(0)) => Err(Failure::missing(format!(
            "the {kind} {name:?} keeps no history; set `counter-history-days` in its policy"
        ))),
        (None, Some(_)) if admin.archive.books().is_full() => Err(Failure::missing(format!(
            "{DESTINATIONS_MAX} other destinations keep a history, and no more can"
        ))),
        (None, Some(days)) => Ok(Json(History {
            days,
            ..History::default()
        })),
    }
}

/// A subscription has its topic's.
fn days(config: &Config, row: &Destination) -> usize {
    let kind = match row.kind {
        Kind::Queue => message::Kind::Queue,
        _ => message::Kind::Topic,
    };
    let name = Pattern::new(row.topics.as_ref().unwrap_or(&row.name)).ok();
    (name.filter(|_| !row.is_temporary)).map_or(0, |name| config.handling(kind, &name).history_days)
}

impl Archive {
    fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Books {
    fn record(&mut self, at_ms: u64, rows: &[Destination], days: impl Fn(&Destination) -> usize) {
        let start_ms = at_ms - at_ms % HOUR_MS;
        let is_baseline = std::mem::take(&mut self.has_paused);
        let earlier = std::mem::take(&mut self.tallies);
        for row in rows {
            let grown = self
                .tallies
                .grow(&earlier, (row.kind, &row.name), counters(row));
            let grown = if is_baseline { [0; _] } else { grown };
            let is_quiet = grown == [0; _] && row.messages.pending == 0;
            let (kind, name) = (row.kind, row.name.clone());
            let (subject, days) = (Subject { kind, name }, days(row));
            if self.histories.contains_key(&subject) || (days > 0 && !is_quiet && !self.is_full()) {
                let history = self.histories.entry(subject).or_default();
                history.days = days;
                if !is_quiet {
                    history.hour(start_ms).add(grown, row.messages.pending);
                }
            }
        }
        self.forget(|days| (start_ms + HOUR_MS).saturating_sub(days as u64 * 24 * HOUR_MS));
        while (self.histories.values().map(|own| own.hours.len())).sum::<usize>() > HOURS_MAX {
            let starts = self.histories.values().map(|own| own.hours[0].start_ms);
            let oldest = starts.min().unwrap_or_default();
            self.forget(|_| oldest + 1);
        }
    }

    fn is_full(&self) -> bool {
        self.histories.len() >= DESTINATIONS_MAX
    }

    /// Drops the hours before a time, which may depend on a history's days.
    fn forget(&mut self, before_ms: impl Fn(usize) -> u64) {
        self.histories.retain(|_, History { days, hours }| {
            hours.drain(..hours.partition_point(|hour| hour.start_ms < before_ms(*days)));
            if hours.capacity() > 2 * hours.len() + 4 {
                hours.shrink_to_fit();
            }
            !hours.is_empty()
        });
    }
}

impl History {
    /// If the clock has been set back, that is the last hour until it has caught up.
    fn hour(&mut self, start_ms: u64) -> &mut Hour {
        if self
            .hours
            .back()
            .is_none_or(|last| last.start_ms < start_ms)
        {
            self.hours.push_back(Hour {
                start_ms,
                ..Hour::default()
            });
        }
        self.hours.back_mut().expect("it has one now")
    }
}

fn counters(row: &Destination) -> [u64; 7] {
    let (messages, topic) = (row.messages, row.topic.unwrap_or_default());
    [
        row.incoming(),
        messages.settled,
        messages.evicted,
        messages.expired + topic.expired,
        messages.dead_lettered,
        messages.discarded,
        row.refused,
    ]
}

impl Hour {
    /// In the order of [`counters`].
    fn add(&mut self, grown: [u64; 7], pending: u64) {
        let sums = [
            &mut self.entered,
            &mut self.settled,
            &mut self.evicted,
            &mut self.expired,
            &mut self.dead_lettered,
            &mut self.discarded,
            &mut self.refused,
        ];
        (sums.into_iter().zip(grown)).for_each(|(sum, more)| *sum += more);
        self.pending_max = self.pending_max.max(pending);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(name: &str, entered: u64, pending: u64) -> Destination {
        let mut row = Destination {
            name: name.to_owned(),
            ..Destination::default()
        };
        (row.messages.entered, row.messages.pending) = (entered, pending);
        row
    }

    /// Each hour's number, entered and most pending.
    fn hours(books: &Books, name: &str) -> Vec<[u64; 3]> {
        let (kind, name) = (Kind::Queue, name.to_owned());
        let history = books.histories.get(&Subject { kind, name });
        let hours = history.into_iter().flat_map(|own| &own.hours);
        (hours.map(|own| [own.start_ms / HOUR_MS, own.entered, own.pending_max])).collect()
    }

    #[test]
    fn each_hour_has_what_grew_in_it_until_its_days_are_over() {
        let mut books = Books::default();
        for (minute, entered, pending) in [(1, 5, 5), (59, 7, 1), (61, 7, 0), (121, 10, 0)] {
            books.record(minute * 60_000, &[queue("a", entered, pending)], |_| 1);
        }
        assert_eq!(hours(&books, "a"), [[0, 7, 5], [2, 3, 0]]);
        // Deleted, and created again.
        books.record(23 * HOUR_MS, &[queue("a", 4, 0)], |_| 1);
        assert_eq!(hours(&books, "a"), [[0, 7, 5], [2, 3, 0], [23, 4, 0]]);
        books.record(24 * HOUR_MS, &[], |_| 1);
        assert_eq!(hours(&books, "a"), [[2, 3, 0], [23, 4, 0]]);
        books.record(47 * HOUR_MS, &[], |_| 1);
        assert!(books.histories.is_empty());
    }

    #[test]
    fn a_reload_starts_a_history_from_then_and_can_end_it() {
        let mut books = Books {
            has_paused: true,
            ..Books::default()
        };
        books.record(0, &[queue("a", 1000, 0)], |_| 1);
        books.record(1, &[queue("a", 1002, 0)], |_| 1);
        assert_eq!(hours(&books, "a"), [[0, 2, 0]]);
        books.record(2, &[queue("a", 1003, 0)], |_| 0);
        assert!(books.histories.is_empty());
    }

    #[test]
    fn at_the_bounds_new_destinations_and_the_oldest_hours_are_left_out() {
        let rows: Vec<_> = (0..=DESTINATIONS_MAX)
            .map(|own| queue(&own.to_string(), 1, 1))
            .collect();
        let (mut books, kept) = (Books::default(), (HOURS_MAX / DESTINATIONS_MAX) as u64);
        books.record(0, &rows, |_| 366);
        for history in books.histories.values_mut() {
            (1..kept).for_each(|hour| history.hour(hour * HOUR_MS).pending_max = 1);
        }
        books.record(kept * HOUR_MS, &rows, |_| 366);
        let first = hours(&books, "0");
        assert_eq!((first.len() as u64, first[0]), (kept, [1, 0, 1]));
        assert!(hours(&books, &DESTINATIONS_MAX.to_string()).is_empty());
    }
}

//! How long messages are in the broker, and how busy the shard is. Nothing is measured until
//! somebody asks for that.
//!
//! A message carries no time. Those that pass straight through are all given the time from the start
//! of the turn that read them, which follows a batch from shard to shard, to the end of the turn
//! that sent them. Only one that has waited in a backlog is given a time of its own.

use std::time::Duration;

use hdrhistogram::Histogram;

use super::envelope::Post;
use super::{Engine, Envelope, ShardId, Tick};

const NANOS_MIN: u64 = 128;
const NANOS_MAX: u64 = Duration::from_hours(30 * 24).as_nanos() as u64;

/// Control can follow a batch of messages in an outbox, but not this much of it.
const LOOK_BACK: usize = 8;

/// Since the measuring began. The histograms are in nanoseconds.
#[derive(Clone)]
pub struct Readings {
    pub topics: Histogram<u64>,
    pub queues: Histogram<u64>,
    pub busy: Duration,
    pub turns: u64,
}

impl Default for Readings {
    fn default() -> Self {
        let empty = Histogram::new_with_bounds(NANOS_MIN, NANOS_MAX, 2).expect("these are bounds");
        Self {
            topics: empty.clone(),
            queues: empty,
            busy: Duration::ZERO,
            turns: 0,
        }
    }
}

#[derive(Default)]
pub struct Meter {
    readings: Option<Box<Readings>>,
    /// When the earliest of this turn's messages was read, if another shard has said.
    born: Option<Tick>,
    /// In this turn: deliveries to plain subscribers, and those of them that had waited.
    sent: u64,
    waited: u64,
    /// The last of those, which are of about one age and are recorded together.
    run: (Duration, u64),
    /// In this turn, by queues, without waiting.
    handed: u64,
}

impl Meter {
    pub fn start(&mut self) {
        if self.readings.is_none() {
            *self = Self {
                readings: Some(Box::default()),
                ..Self::default()
            };
        }
    }

    #[inline]
    pub fn readings(&self) -> Option<&Readings> {
        self.readings.as_deref()
    }

    pub fn note_born(&mut self, born: Tick) {
        self.born = Some(self.born.map_or(born, |own| own.min(born)));
    }

    /// Follows each batch for another shard with the time when it was read.
    #[inline]
    pub fn stamp(&self, post: &mut Post, (own, shards): (ShardId, usize), now: Tick) {
        if self.readings.is_none() {
            return;
        }
        for to in ShardId::all(shards).filter(|&to| to != own) {
            let outbox = post.outbox(to);
            let last = outbox.iter().rev().take(LOOK_BACK);
            let mut unstamped = last.take_while(|own| !matches!(own, Envelope::Born(_)));
            if unstamped.any(Envelope::is_message) {
                outbox.push_back(Envelope::Born(self.born.unwrap_or(now)));
            }
        }
    }

    #[inline]
    pub fn note_sent(&mut self, count: u32) {
        self.sent += u64::from(count);
    }

    /// One of those that `note_sent` will count comes from a backlog.
    #[inline]
    pub fn note_waited(&mut self, age: Duration) {
        let Some(readings) = &mut self.readings else {
            return;
        };
        let (first, count) = &mut self.run;
        if first.abs_diff(age) > age / 64 {
            record(&mut readings.topics, *first, *count);
            (*first, *count) = (age, 0);
        }
        *count += 1;
        self.waited += 1;
    }

    /// A queue has handed over so many, which had waited for about `age` or not at all.
    pub fn note_handed(&mut self, count: u64, age: Option<Duration>) {
        match (&mut self.readings, age) {
            (Some(readings), Some(age)) => record(&mut readings.queues, age, count),
            _ => self.handed += count,
        }
    }

    pub fn note_turn(&mut self, start: Tick, end: Tick) {
        let Some(readings) = &mut self.readings else {
            return;
        };
        let age = end.since(self.born.take().unwrap_or(start));
        let passed = self.sent.saturating_sub(self.waited);
        record(&mut readings.topics, age, passed);
        record(&mut readings.topics, self.run.0, self.run.1);
        record(&mut readings.queues, age, self.handed);
        (self.sent, self.waited, self.run.1, self.handed) = (0, 0, 0, 0);
        readings.busy += end.since(start);
        readings.turns += 1;
    }
}

#[inline]
fn record(histogram: &mut Histogram<u64>, age: Duration, count: u64) {
    if count > 0 {
        histogram.saturating_record_n(age.as_nanos().try_into().unwrap_or(u64::MAX), count);
    }
}

impl Engine {
    pub fn start_measuring(&mut self) {
        self.cx.meter.start();
    }

    #[inline]
    pub fn is_measuring(&self) -> bool {
        self.cx.meter.readings().is_some()
    }

    /// Comes after `end_turn`, with the time that it is then.
    pub fn note_turn_end(&mut self, end: Tick) {
        self.cx.meter.note_turn(self.cx.now.tick, end);
    }
}

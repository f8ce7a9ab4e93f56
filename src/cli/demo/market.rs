//! The generated feed: made-up instruments whose updates are skewed and come in bursts.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::book::SharedBook;
use crate::{Message, PublishError, Publisher, Value};

pub const KEY: &str = "TICKER";
const SEQUENCE: &str = "sequence";
const SENT: &str = "sent_us";

pub const INSTRUMENTS: [Instrument; 7] = [
    Instrument::new("ACME", 18_250, 450),
    Instrument::new("BOLT", 6_420, 250),
    Instrument::new("CRUX", 41_075, 140),
    Instrument::new("DUNE", 2_815, 90),
    Instrument::new("ECHO", 9_730, 50),
    Instrument::new("FERN", 25_360, 18),
    Instrument::new("GLOW", 5_190, 2),
];

/// Updates that come at once, and the weight of each size.
const BURSTS: [(u32, u32); 3] = [(1, 80), (5, 17), (80, 3)];
const GAP_US_MAX: u64 = 1500;

pub struct Instrument {
    pub name: &'static str,
    opening_cents: u64,
    weight: u32,
}

impl Instrument {
    const fn new(name: &'static str, opening_cents: u64, weight: u32) -> Self {
        Self {
            name,
            opening_cents,
            weight,
        }
    }
}

pub struct Market {
    publisher: Publisher,
    book: SharedBook,
    started: Instant,
    random: Rng,
    cents: [u64; INSTRUMENTS.len()],
    sequences: [u64; INSTRUMENTS.len()],
}

impl Market {
    pub fn new(publisher: Publisher, book: SharedBook, started: Instant) -> Self {
        Self {
            publisher,
            book,
            started,
            random: Rng::new(),
            cents: INSTRUMENTS.map(|instrument| instrument.opening_cents),
            sequences: Default::default(),
        }
    }

    /// Opens every instrument, and then trades until `stopping` is set.
    pub fn run(mut self, stopping: &AtomicBool) -> Result<(), PublishError> {
        (0..INSTRUMENTS.len()).try_for_each(|instrument| self.update(instrument))?;
        let weights = INSTRUMENTS.map(|instrument| instrument.weight);
        while !stopping.load(Relaxed) {
            let (updates, _) = BURSTS[self.choose(&BURSTS.map(|(_, weight)| weight))];
            for _ in 0..updates {
                let instrument = self.choose(&weights);
                self.update(instrument)?;
            }
            thread::sleep(Duration::from_micros(self.random.u64(..GAP_US_MAX)));
        }
        Ok(())
    }

    fn choose(&mut self, weights: &[u32]) -> usize {
        let drawn = self.random.u32(..weights.iter().sum::<u32>());
        let mut total = 0;
        let place = weights.iter().position(|weight| {
            total += weight;
            drawn < total
        });
        place.expect("the draw is below the sum")
    }

    fn update(&mut self, instrument: usize) -> Result<(), PublishError> {
        // A walk that is pulled back towards the opening price, so that it can run for days.
        let (cents, opening) = (
            self.cents[instrument],
            INSTRUMENTS[instrument].opening_cents,
        );
        self.cents[instrument] = match self.random.u64(..2 * opening) < cents {
            true => cents - 1,
            false => cents + 1,
        };
        self.sequences[instrument] += 1;
        let tick = Tick {
            instrument,
            sequence: self.sequences[instrument],
            price: self.cents[instrument] as f64 / 100.0,
            sent: self.started.elapsed(),
        };
        // First, so that no subscriber is ever shown ahead of the feed.
        self.book.record(tick, tick.sent);
        self.publisher.publish(tick.to_message())
    }
}

/// One update of one instrument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tick {
    /// Its place in [`INSTRUMENTS`].
    pub instrument: usize,
    /// Counts the instrument's updates from 1, so that a subscriber can tell what it skipped.
    pub sequence: u64,
    pub price: f64,
    /// Since the demo started.
    pub sent: Duration,
}

impl Tick {
    fn to_message(self) -> Message {
        // JMS has no unsigned numbers.
        Message::text(format!("{:.2}", self.price))
            .with_property(KEY, INSTRUMENTS[self.instrument].name)
            .with_property(SEQUENCE, self.sequence as i64)
            .with_property(SENT, self.sent.as_micros() as i64)
    }

    pub fn from_message(message: &Message) -> Option<Self> {
        let number = |name| match message.property(name)? {
            Value::Long(number) => u64::try_from(number).ok(),
            _ => None,
        };
        let name = message.property(KEY)?.as_str()?;
        Some(Self {
            instrument: INSTRUMENTS.iter().position(|known| known.name == name)?,
            sequence: number(SEQUENCE)?,
            price: message.as_text()?.parse().ok()?,
            sent: Duration::from_micros(number(SENT)?),
        })
    }
}

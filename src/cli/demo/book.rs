//! What the feed has sent and what each subscriber holds, worked out from the messages alone.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use hdrhistogram::Histogram;

use super::market::{INSTRUMENTS, Tick};

#[derive(Clone)]
pub struct Book {
    pub quotes: [Quote; INSTRUMENTS.len()],
    ages_us: Histogram<u64>,
}

/// One instrument in one book.
#[derive(Clone, Copy, Default)]
pub struct Quote {
    /// The tick that came last, and how old it was then.
    pub last: Option<(Tick, Duration)>,
    pub received: u64,
}

impl Quote {
    pub fn skipped(&self) -> u64 {
        let sequence = self.last.map_or(0, |(tick, _)| tick.sequence);
        sequence.saturating_sub(self.received)
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        let [own, other] =
            [self, other].map(|quote| quote.last.map(|(tick, _)| (tick.sequence, tick.price)));
        own == other
    }
}

impl Default for Book {
    fn default() -> Self {
        Self {
            quotes: Default::default(),
            ages_us: Histogram::new(3).expect("three digits are allowed"),
        }
    }
}

impl Book {
    pub fn received(&self) -> u64 {
        self.quotes.iter().map(|quote| quote.received).sum()
    }

    pub fn skipped(&self) -> u64 {
        (self.quotes.iter().map(Quote::skipped)).fold(0, u64::saturating_add)
    }

    /// How old prices were when they were read.
    pub fn age_at(&self, quantile: f64) -> Option<Duration> {
        let age = Duration::from_micros(self.ages_us.value_at_quantile(quantile));
        (!self.ages_us.is_empty()).then_some(age)
    }
}

/// Written by one thread, and copied by the one that draws.
#[derive(Clone, Default)]
pub struct SharedBook(Arc<Mutex<Book>>);

impl SharedBook {
    /// `now` is on the clock of [`Tick::sent`].
    pub fn record(&self, tick: Tick, now: Duration) {
        let (mut book, age) = (self.lock(), now.saturating_sub(tick.sent));
        let quote = &mut book.quotes[tick.instrument];
        quote.last = Some((tick, age));
        quote.received += 1;
        book.ages_us += age.as_micros() as u64;
    }

    fn lock(&self) -> MutexGuard<'_, Book> {
        self.0.lock().expect("recording does not panic")
    }
}

#[derive(Default)]
pub struct Books<B = SharedBook> {
    pub feed: B,
    pub fast: B,
    pub slow: B,
}

impl Books {
    pub fn snapshot(&self) -> Books<Book> {
        // The feed last, so that no subscriber is shown ahead of it.
        let [slow, fast, feed] = [&self.slow, &self.fast, &self.feed].map(|b| b.lock().clone());
        Books { feed, fast, slow }
    }
}

impl Books<Book> {
    /// Whether both subscribers hold the feed's newest price of every instrument.
    pub fn have_caught_up(&self) -> bool {
        [&self.fast, &self.slow].iter().all(|book| {
            let mut pairs = book.quotes.iter().zip(&self.feed.quotes);
            pairs.all(|(own, newest)| own.agrees_with(newest))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subscriber_has_caught_up_only_with_the_newest_tick_even_at_the_same_price() {
        let tick = |sequence| Tick {
            instrument: 2,
            sequence,
            price: 1.5,
            sent: Duration::from_micros(sequence),
        };
        let (books, now) = (<Books>::default(), Duration::from_micros(10));
        for sequence in 1..=4 {
            books.feed.record(tick(sequence), now);
            books.fast.record(tick(sequence), now);
        }
        books.slow.record(tick(2), now);
        assert!(!books.snapshot().have_caught_up());

        books.slow.record(tick(4), now);
        let books = books.snapshot();
        assert!(books.have_caught_up());
        assert_eq!((books.slow.received(), books.slow.skipped()), (2, 2));
        assert_eq!(books.slow.age_at(1.0), Some(Duration::from_micros(8)));
    }
}

//! Which messages the competing consumers of one queue have received between them.

use std::collections::VecDeque;

use super::ledger::Faults;

const WORD_BITS: u64 = u64::BITS as u64;

/// Producers take turns, so message `n` is from producer `n % producers`.
#[derive(Debug)]
pub struct QueueLedger {
    producers: u64,
    /// A bit for each message. Consumers interleave too finely for a list of gaps.
    seen: VecDeque<u64>,
    /// The full words that have been dropped from the front of `seen`.
    words_dropped: u64,
    received: u64,
    consumers: Vec<Consumer>,
    faults: Faults,
}

#[derive(Debug)]
struct Consumer {
    received: u64,
    /// For each producer, one more than the highest sequence number seen.
    next: Box<[u64]>,
}

impl QueueLedger {
    pub fn new(producers: usize) -> Self {
        Self {
            producers: producers as u64,
            seen: VecDeque::new(),
            words_dropped: 0,
            received: 0,
            consumers: Vec::new(),
            faults: Faults::default(),
        }
    }

    pub fn add_consumer(&mut self) {
        self.consumers.push(Consumer {
            received: 0,
            next: vec![0; self.producers as usize].into(),
        });
    }

    /// Notes a delivery, when `published` messages have been sent. Returns whether it is news.
    #[inline]
    pub fn record(&mut self, consumer: usize, sequence: u64, published: u64) -> bool {
        if sequence >= published {
            self.record_corrupt();
            return false;
        }
        if !self.mark(sequence) {
            self.faults.duplicated += 1;
            return false;
        }
        self.received += 1;
        let consumer = &mut self.consumers[consumer];
        consumer.received += 1;
        let next = match &mut *consumer.next {
            // Spares the usual case a division.
            [only] => only,
            all => &mut all[(sequence % self.producers) as usize],
        };
        if sequence < *next {
            self.faults.reordered += 1;
        } else {
            *next = sequence + 1;
        }
        true
    }

    pub fn record_corrupt(&mut self) {
        self.faults.corrupt += 1;
    }

    /// Messages received, each counted once.
    pub fn received(&self) -> u64 {
        self.received
    }

    pub fn received_by_consumer(&self) -> impl Iterator<Item = u64> {
        self.consumers.iter().map(|consumer| consumer.received)
    }

    /// The verdict, if nothing more arrives.
    pub fn faults(&self, published: u64) -> Faults {
        Faults {
            lost: published - self.received,
            ..self.faults
        }
    }

    /// Returns false if the message was marked already.
    #[inline]
    fn mark(&mut self, sequence: u64) -> bool {
        let Some(index) = (sequence / WORD_BITS).checked_sub(self.words_dropped) else {
            return false;
        };
        let (index, bit) = (index as usize, 1 << (sequence % WORD_BITS));
        if index >= self.seen.len() {
            self.seen.resize(index + 1, 0);
        }
        let is_new = self.seen[index] & bit == 0;
        self.seen[index] |= bit;
        while self.seen.pop_front_if(|word| *word == u64::MAX).is_some() {
            self.words_dropped += 1;
        }
        is_new
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    /// Lost, duplicated, reordered and corrupt, of four published.
    fn verdict(producers: usize, arrivals: [&[u64]; 2]) -> [u64; 4] {
        let mut ledger = QueueLedger::new(producers);
        for (consumer, sequences) in arrivals.into_iter().enumerate() {
            ledger.add_consumer();
            for &sequence in sequences {
                ledger.record(consumer, sequence, 4);
            }
        }
        let faults = ledger.faults(4);
        [
            faults.lost,
            faults.duplicated,
            faults.reordered,
            faults.corrupt,
        ]
    }

    #[test]
    fn each_message_must_reach_exactly_one_consumer() {
        assert_eq!(verdict(1, [&[1, 3], &[0, 2]]), [0, 0, 0, 0]);
        assert_eq!(verdict(1, [&[1, 3], &[0, 3]]), [1, 1, 0, 0]);
        assert_eq!(verdict(1, [&[0, 1, 2, 3], &[4]]), [0, 0, 0, 1]);
    }

    #[test]
    fn order_counts_only_from_one_producer_to_one_consumer() {
        assert_eq!(verdict(1, [&[1, 0], &[3, 2]]), [0, 0, 2, 0]);
        assert_eq!(verdict(2, [&[1, 0], &[3, 2]]), [0, 0, 0, 0]);
        assert_eq!(verdict(2, [&[2, 0], &[1, 3]]), [0, 0, 1, 0]);
    }

    proptest! {
        #[test]
        fn it_agrees_with_a_set_of_what_arrived(
            arrivals in prop::collection::vec(0..140u64, 0..2000),
        ) {
            let (mut ledger, mut seen) = (QueueLedger::new(1), BTreeSet::new());
            ledger.add_consumer();
            for &sequence in &arrivals {
                prop_assert_eq!(ledger.record(0, sequence, 140), seen.insert(sequence));
            }
            prop_assert_eq!(ledger.faults(140).lost, 140 - seen.len() as u64);
        }
    }
}

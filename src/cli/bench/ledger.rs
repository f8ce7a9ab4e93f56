//! Which messages one subscriber has received.

use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Ledger {
    /// One more than the highest sequence number seen.
    next: u64,
    /// The gaps below `next`, each from its key up to but not including its value.
    gaps: BTreeMap<u64, u64>,
    missing: u64,
    faults: Faults,
}

/// Deliveries that went wrong, in messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Faults {
    pub lost: u64,
    pub duplicated: u64,
    /// Arrived after a later one.
    pub reordered: u64,
    /// Not a body that the publisher sent.
    pub corrupt: u64,
}

impl Ledger {
    /// Notes a delivery, when `published` messages have been sent. Returns whether it is news.
    #[inline(always)]
    pub fn record(&mut self, sequence: u64, published: u64) -> bool {
        if sequence == self.next && sequence < published {
            self.next += 1;
            return true;
        }
        self.record_unexpected(sequence, published)
    }

    pub fn record_corrupt(&mut self) {
        self.faults.corrupt += 1;
    }

    /// How far the subscriber has got, gaps or not.
    pub fn reached(&self) -> u64 {
        self.next
    }

    /// Messages received, each counted once.
    pub fn received(&self) -> u64 {
        self.next - self.missing
    }

    /// The verdict, if nothing more arrives.
    pub fn faults(&self, published: u64) -> Faults {
        Faults {
            lost: published - self.received(),
            ..self.faults
        }
    }

    #[cold]
    fn record_unexpected(&mut self, sequence: u64, published: u64) -> bool {
        if sequence >= published {
            self.record_corrupt();
            return false;
        }
        if sequence > self.next {
            self.gaps.insert(self.next, sequence);
            self.missing += sequence - self.next;
            self.next = sequence + 1;
            return true;
        }
        let gap = self.gaps.range(..=sequence).next_back();
        let Some((&start, &end)) = gap.filter(|&(_, &end)| sequence < end) else {
            self.faults.duplicated += 1;
            return false;
        };
        self.gaps.remove(&start);
        self.gaps.extend(
            [(start, sequence), (sequence + 1, end)]
                .into_iter()
                .filter(|(start, end)| start < end),
        );
        self.missing -= 1;
        self.faults.reordered += 1;
        true
    }
}

impl std::iter::Sum for Faults {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, each| Self {
            lost: sum.lost + each.lost,
            duplicated: sum.duplicated + each.duplicated,
            reordered: sum.reordered + each.reordered,
            corrupt: sum.corrupt + each.corrupt,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    /// Lost, duplicated, reordered and corrupt, of five published.
    fn verdict(arrivals: &[u64]) -> [u64; 4] {
        let mut ledger = Ledger::default();
        for &sequence in arrivals {
            ledger.record(sequence, 5);
        }
        let faults = ledger.faults(5);
        [
            faults.lost,
            faults.duplicated,
            faults.reordered,
            faults.corrupt,
        ]
    }

    #[test]
    fn each_fault_is_told_from_the_others() {
        assert_eq!(verdict(&[0, 1, 2, 3, 4]), [0, 0, 0, 0]);
        assert_eq!(verdict(&[1, 3]), [3, 0, 0, 0]);
        assert_eq!(verdict(&[0, 1, 1, 2, 3, 4, 0]), [0, 2, 0, 0]);
        assert_eq!(verdict(&[0, 4, 2, 1, 3]), [0, 0, 3, 0]);
        assert_eq!(verdict(&[0, 1, 2, 3, 4, 5]), [0, 0, 0, 1]);
    }

    #[test]
    fn a_duplicate_does_not_hide_a_loss() {
        assert_eq!(verdict(&[0, 1, 3, 3, 4]), [1, 1, 0, 0]);
    }

    proptest! {
        #[test]
        fn it_agrees_with_a_set_of_what_arrived(
            arrivals in prop::collection::vec(0..30u64, 0..60),
        ) {
            let (mut ledger, mut seen) = (Ledger::default(), BTreeSet::new());
            for &sequence in &arrivals {
                prop_assert_eq!(ledger.record(sequence, 30), seen.insert(sequence));
            }
            prop_assert_eq!(ledger.faults(30).lost, 30 - seen.len() as u64);
            prop_assert_eq!(ledger.faults(30).duplicated, (arrivals.len() - seen.len()) as u64);
        }
    }
}

//! By how much the counters of things that come and go have grown from one census to another.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// What the rows of one census had counted. By the hash of a key, so that no long name is copied.
#[derive(Default)]
pub struct Tallies<const N: usize>(HashMap<u64, [u64; N]>);

impl<const N: usize> Tallies<N> {
    /// Keeps a row's counters, and returns what they have grown by since an earlier census.
    pub fn grow(&mut self, earlier: &Self, key: impl Hash, counters: [u64; N]) -> [u64; N] {
        // Rows that share a key are told apart by their order.
        let mut hash = HASHER.hash_one(key);
        while self.0.contains_key(&hash) {
            hash = hash.wrapping_add(1);
        }
        self.0.insert(hash, counters);
        match earlier.0.get(&hash) {
            Some(earlier) if earlier.iter().zip(&counters).all(|(was, is)| was <= is) => {
                std::array::from_fn(|place| counters[place] - earlier[place])
            }
            // It is new, or has been deleted and created again.
            _ => counters,
        }
    }
}

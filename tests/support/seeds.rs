//! Which seeds a random test tries.

use std::ops::Range;

/// Those that `FRESHMQ_SEEDS` names, or else the usual ones.
pub fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("FRESHMQ_SEEDS") else {
        return usual;
    };
    let (first, end) = text.split_once("..").expect("a range such as 17..18");
    first.parse().unwrap()..end.parse().unwrap()
}

//! Recovers a store.
use super::{Disk, Holder, Intent, Item, Keeper, Key, Log, StoreError};
use crate::message::{Kind, Name};
#[derive(Clone, Debug)]
pub struct Options {
    pub usage_max: f64,
    pub bytes_max: Option<u64>,
    pub journal_file_bytes: u64,
    pub ballast_bytes: u64,
}
impl Default for Options {
    fn default() -> Self {
        Self {
            usage_max: 1.0,
            bytes_max: None,
            journal_file_bytes: 16 << 20,
            ballast_bytes: 16 << 20,
        }
    }
}
#[derive(Clone, Copy, Debug)]
pub enum Placed<'a> {
    Holder(&'a Holder),
    Address(Kind, &'a Name),
}
pub struct Opened<D: Disk> {
    pub shards: Vec<(Log, Keeper<D>, Recovered)>,
    pub notes: Vec<String>,
}
#[derive(Debug, Default)]
pub struct Recovered {
    pub holders: Vec<Held>,
    pub promised: Vec<(usize, u64, Vec<Intent>)>,
}
#[derive(Debug)]
pub struct Held {
    pub key: Key,
    pub holder: Holder,
    pub items: Vec<(u64, Item)>,
    pub paged_count: u64,
    pub paged_bytes: u64,
}
pub fn open<D: Disk>(
    _disk: D,
    _options: Options,
    _shards: usize,
    _home_of: impl Fn(Placed<'_>) -> usize,
) -> Result<Opened<D>, StoreError> {
    Err(StoreError::Stopped)
}

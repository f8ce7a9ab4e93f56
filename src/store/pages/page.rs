//! One page's file. Nothing of it is open or mapped between two uses.

use crate::store::directory::{Directory, Handle};
use crate::store::disk::Disk;
use crate::store::error::StoreError;
use crate::store::file_name::FileName;
use crate::store::item::Key;
use crate::store::record::{self, PREAMBLE_BYTES};

/// The most that is mapped at a time, except to read one larger message.
pub const WINDOW_BYTES_MAX: usize = 4 << 20;
const ALLOCATION_BYTES_MIN: u64 = 16 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Page {
    pub number: u64,
    pub salt: u32,
    /// Of its records. What lies beyond means nothing.
    pub end: u64,
    /// Of its file.
    pub bytes: u64,
}

/// What all of a shard's runs share.
pub struct Shelf<D> {
    pub dir: Directory<D>,
    /// Where a new run starts, so that no position in an earlier run of its key lies within it.
    next_number: u64,
    pub bytes: u64,
    has_new_names: bool,
}

impl<D: Disk> Shelf<D> {
    pub fn new(dir: Directory<D>, next_number: u64, bytes: u64) -> Self {
        Self {
            dir,
            next_number,
            bytes,
            has_new_names: false,
        }
    }

    pub fn create(&mut self, key: Key, previous: Option<&Page>) -> Result<Page, StoreError> {
        let number = previous.map_or(self.next_number, |page| page.number + 1);
        let preamble = self.dir.new_preamble(previous.map_or(0, |page| page.end));
        let name = FileName::Page(key, number);
        if let Err(error) = self.dir.create(name)?.write(0, &preamble.to_bytes()) {
            self.dir.remove(name)?;
            return Err(error);
        }
        self.next_number = self.next_number.max(number + 1);
        self.bytes += PREAMBLE_BYTES;
        self.has_new_names = true;
        Ok(Page {
            number,
            salt: preamble.salt,
            end: PREAMBLE_BYTES,
            bytes: PREAMBLE_BYTES,
        })
    }

    /// The file doubles as it fills, up to `bytes_max` unless the records need more.
    pub fn append(
        &mut self,
        key: Key,
        page: &mut Page,
        records: &mut [u8],
        bytes_max: u64,
    ) -> Result<(), StoreError> {
        let file = self.dir.open(FileName::Page(key, page.number))?;
        let end = page.end + records.len() as u64;
        if end > page.bytes {
            let step = end.next_power_of_two().max(ALLOCATION_BYTES_MIN);
            self.grow(&file, page, step.min(bytes_max).max(end))?;
        }
        record::seal(records, page.salt, page.end);
        let offsets = (page.end..).step_by(WINDOW_BYTES_MAX);
        for (offset, window) in offsets.zip(records.chunks(WINDOW_BYTES_MAX)) {
            file.write_mapped(offset, window)?;
        }
        page.end = end;
        Ok(())
    }

    fn grow(&mut self, file: &Handle<D>, page: &mut Page, bytes: u64) -> Result<(), StoreError> {
        if let Err(error) = file.allocate(bytes) {
            // A failed allocation keeps what it got, which is all that the disk had left.
            file.truncate(page.bytes)?;
            return Err(error);
        }
        self.bytes += bytes - page.bytes;
        page.bytes = bytes;
        Ok(())
    }

    pub fn sync(&mut self, key: Key, number: u64) -> Result<(), StoreError> {
        self.dir.open(FileName::Page(key, number))?.sync()?;
        if std::mem::take(&mut self.has_new_names) {
            self.dir.sync_names()?;
        }
        Ok(())
    }

    pub fn remove(&mut self, key: Key, page: &Page) -> Result<(), StoreError> {
        self.bytes -= page.bytes;
        self.dir.remove(FileName::Page(key, page.number))
    }
}

//! Gathers the handing out and settling of nearby sequences into one record, in any order.

use super::header::Marks;
use super::item::Key;
use super::record;

const WINDOWS: usize = u64::BITS as usize;

/// A small cache of records that are still open. One is written when its place is needed.
pub struct OpenMarks {
    windows: Box<[Marks; WINDOWS]>,
    /// A bit for each window in use.
    open: u64,
}

/// A sequence's window, that window's first sequence, and the sequence's bit in it.
#[inline]
fn locate(key: Key, sequence: u64) -> (usize, u64, u64) {
    let index = key.0.wrapping_add(sequence / 64) as usize % WINDOWS;
    (index, sequence & !63, 1 << (sequence % 64))
}

impl OpenMarks {
    pub fn new() -> Self {
        Self {
            windows: Box::new([Marks::default(); WINDOWS]),
            open: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.open == 0
    }

    /// The record to mark a sequence in, and its bit there.
    #[inline]
    pub fn window(&mut self, out: &mut Vec<u8>, key: Key, sequence: u64) -> (&mut Marks, u64) {
        let (index, first, bit) = locate(key, sequence);
        if (self.windows[index].key, self.windows[index].first) != (key.0, first) {
            self.close(out, index);
            (self.windows[index].key, self.windows[index].first) = (key.0, first);
        }
        self.open |= 1 << index;
        (&mut self.windows[index], bit)
    }

    /// Writes any mark of this sequence now, because a record that must come after it is next.
    #[inline]
    pub fn close_for(&mut self, out: &mut Vec<u8>, key: Key, sequence: u64) {
        let (index, first, bit) = locate(key, sequence);
        let window = &self.windows[index];
        if (window.handed | window.settled) & bit != 0
            && (window.key, window.first) == (key.0, first)
        {
            self.close(out, index);
        }
    }

    pub fn close_all(&mut self, out: &mut Vec<u8>) {
        while self.open != 0 {
            self.close(out, self.open.trailing_zeros() as usize);
        }
    }

    fn close(&mut self, out: &mut Vec<u8>, index: usize) {
        if self.open & (1 << index) != 0 {
            record::append(out, &std::mem::take(&mut self.windows[index]), &[]);
            self.open &= !(1 << index);
        }
    }
}

//! The few things that the store asks of a file system.

mod mapping;
mod real;
#[cfg(feature = "internals")]
mod sim;

use std::io;
use std::ops::{Deref, Range};
use std::path::PathBuf;

pub use real::RealDisk;
#[cfg(feature = "internals")]
pub use sim::SimDisk;

/// One directory of files. Clones are the same directory.
pub trait Disk: Clone + Send + 'static {
    type File: Send;
    type View: Deref<Target = [u8]>;

    /// What to call a file in a message. The empty name is the directory.
    fn path(&self, name: &str) -> PathBuf;
    /// Every file's name and length.
    fn list(&self) -> io::Result<Vec<(String, u64)>>;
    /// Empties the file if it exists.
    fn create(&self, name: &str) -> io::Result<Self::File>;
    fn open(&self, name: &str) -> io::Result<Self::File>;
    fn write(&self, file: &Self::File, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Makes sure that the file is at least that long, and has blocks for all of it.
    fn allocate(&self, file: &Self::File, bytes: u64) -> io::Result<()>;
    /// Writes through a mapping, to a part that is allocated.
    fn write_mapped(&self, file: &Self::File, offset: u64, bytes: &[u8]) -> io::Result<()>;
    /// Maps as much of the range as the file has.
    fn view(&self, name: &str, range: Range<u64>) -> io::Result<Self::View>;
    fn truncate(&self, file: &Self::File, bytes: u64) -> io::Result<()>;
    /// Makes a file's contents and length durable, but not its name.
    fn sync(&self, file: &Self::File) -> io::Result<()>;
    /// Makes every creation, renaming and removal durable.
    fn sync_names(&self) -> io::Result<()>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    fn remove(&self, name: &str) -> io::Result<()>;
    fn space(&self) -> io::Result<Space>;
    /// A random number for a new file's checksums.
    fn salt(&self) -> u32;
}

/// Of the whole file system, without what it reserves for the superuser.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub total_bytes: u64,
    pub free_bytes: u64,
}

//! A directory of the operating system's.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;
use rustix::fs::{FallocateFlags, fallocate, fstatvfs};
use rustix::io::{Errno, retry_on_intr};

use super::{Disk, Space, mapping};
use crate::store::StoreError;

#[derive(Clone, Debug)]
pub struct RealDisk {
    path: Arc<Path>,
    /// Kept open, so that syncing it cannot fail for want of a descriptor.
    dir: Arc<File>,
}

impl RealDisk {
    /// The directory must exist, and the caller must hold its lock.
    pub fn new(dir: &Path) -> Result<Self, StoreError> {
        let file = File::open(dir).map_err(|cause| StoreError::Io {
            action: "open",
            file: dir.to_owned(),
            cause,
        })?;
        Ok(Self {
            path: dir.into(),
            dir: Arc::new(file),
        })
    }
}

impl Disk for RealDisk {
    type File = File;
    type View = Mmap;

    fn path(&self, name: &str) -> PathBuf {
        match name {
            "" => self.path.to_path_buf(),
            name => self.path.join(name),
        }
    }

    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        let entries = fs::read_dir(&self.path)?.map(|entry| {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            Ok((name, entry.metadata()?.len()))
        });
        entries.collect()
    }

    fn create(&self, name: &str) -> io::Result<File> {
        let mut options = File::options();
        options.read(true).write(true).create(true).truncate(true);
        // Messages are not for every user of the machine to read.
        options.mode(0o640).open(self.path(name))
    }

    fn open(&self, name: &str) -> io::Result<File> {
        File::options().read(true).write(true).open(self.path(name))
    }

    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        file.write_all_at(bytes, offset)
    }

    fn allocate(&self, file: &File, bytes: u64) -> io::Result<()> {
        match retry_on_intr(|| fallocate(file, FallocateFlags::empty(), 0, bytes)) {
            Err(Errno::OPNOTSUPP) => {
                let zeros = vec![0; 64 << 10];
                let mut steps = (file.metadata()?.len()..bytes).step_by(zeros.len());
                steps.try_for_each(|at| {
                    file.write_all_at(&zeros[..zeros.len().min((bytes - at) as usize)], at)
                })
            }
            result => Ok(result?),
        }
    }

    fn write_mapped(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        mapping::write(file, offset, bytes)
    }

    fn view(&self, name: &str, range: Range<u64>) -> io::Result<Mmap> {
        let file = File::open(self.path(name))?;
        let end = range.end.min(file.metadata()?.len());
        let start = range.start.min(end);
        mapping::read(&file, start, (end - start) as usize)
    }

    fn truncate(&self, file: &File, bytes: u64) -> io::Result<()> {
        file.set_len(bytes)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        file.sync_data()
    }

    fn sync_names(&self) -> io::Result<()> {
        self.dir.sync_all()
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path(from), self.path(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path(name))
    }

    fn space(&self) -> io::Result<Space> {
        let stats = fstatvfs(&*self.dir)?;
        let used = stats.f_blocks.saturating_sub(stats.f_bfree);
        Ok(Space {
            total_bytes: (used + stats.f_bavail).saturating_mul(stats.f_frsize),
            free_bytes: stats.f_bavail.saturating_mul(stats.f_frsize),
        })
    }

    fn salt(&self) -> u32 {
        fastrand::u32(..)
    }
}

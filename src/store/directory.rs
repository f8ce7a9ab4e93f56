//! A disk in the store's own terms: typed names, and errors that say which file.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::path::PathBuf;

use rustix::io::Errno;

use super::disk::{Disk, Space};
use super::error::{Damage, StoreError};
use super::file_name::FileName;
use super::record::Preamble;

#[derive(Clone)]
pub struct Directory<D>(pub D);

/// The length of each of the store's files.
pub type Listing = BTreeMap<FileName, u64>;

/// An open file.
pub struct Handle<D: Disk> {
    dir: Directory<D>,
    name: FileName,
    file: D::File,
}

impl<D: Disk> Directory<D> {
    pub fn root(&self) -> PathBuf {
        self.0.path("")
    }

    pub fn path(&self, name: FileName) -> PathBuf {
        self.0.path(&name.to_string())
    }

    pub fn damage(&self, name: FileName, offset: u64, cause: impl Into<String>) -> Damage {
        Damage {
            file: self.path(name),
            offset,
            cause: cause.into(),
        }
    }

    /// Without a name, it is the directory that failed.
    pub fn failure(
        &self,
        action: &'static str,
        name: impl Into<Option<FileName>>,
    ) -> impl FnOnce(io::Error) -> StoreError {
        move |cause| StoreError::Io {
            action,
            file: (name.into()).map_or_else(|| self.root(), |name| self.path(name)),
            cause,
        }
    }

    pub fn out_of_space(&self, action: &'static str) -> StoreError {
        self.failure(action, None)(Errno::NOSPC.into())
    }

    pub fn list(&self) -> Result<Listing, StoreError> {
        let files = self.0.list().map_err(self.failure("list", None))?;
        let known = |(name, bytes): (String, u64)| Some((FileName::parse(&name)?, bytes));
        Ok(files.into_iter().filter_map(known).collect())
    }

    pub fn create(&self, name: FileName) -> Result<Handle<D>, StoreError> {
        let file = self.0.create(&name.to_string());
        Ok(self.handle(name, file.map_err(self.failure("create", name))?))
    }

    pub fn open(&self, name: FileName) -> Result<Handle<D>, StoreError> {
        let file = self.0.open(&name.to_string());
        Ok(self.handle(name, file.map_err(self.failure("open", name))?))
    }

    fn handle(&self, name: FileName, file: D::File) -> Handle<D> {
        let dir = self.clone();
        Handle { dir, name, file }
    }

    pub fn view(&self, name: FileName, range: Range<u64>) -> Result<D::View, StoreError> {
        (self.0.view(&name.to_string(), range)).map_err(self.failure("read", name))
    }

    pub fn view_whole(&self, name: FileName) -> Result<D::View, StoreError> {
        self.view(name, 0..u64::MAX)
    }

    /// The file need not exist.
    pub fn remove(&self, name: FileName) -> Result<(), StoreError> {
        match self.0.remove(&name.to_string()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.map_err(self.failure("remove", name)),
        }
    }

    pub fn sync_names(&self) -> Result<(), StoreError> {
        self.0.sync_names().map_err(|cause| StoreError::Sync {
            file: self.root(),
            cause,
        })
    }

    pub fn space(&self) -> Result<Space, StoreError> {
        self.0.space().map_err(self.failure("measure", None))
    }

    pub fn new_preamble(&self, link: u64) -> Preamble {
        let salt = self.0.salt();
        Preamble { salt, link }
    }
}

impl<D: Disk> Handle<D> {
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), StoreError> {
        let result = self.dir.0.write(&self.file, offset, bytes);
        result.map_err(self.dir.failure("write", self.name))
    }

    /// Unlike allocating, this leaves a later sync with no metadata to write.
    pub fn write_zeros(&self, bytes: u64) -> Result<(), StoreError> {
        // Larger writes make larger folios, and a sync writes a whole folio for one record.
        static ZEROS: [u8; 16 << 10] = [0; 16 << 10];
        let mut steps = (0..bytes).step_by(ZEROS.len());
        steps.try_for_each(|at| self.write(at, &ZEROS[..ZEROS.len().min((bytes - at) as usize)]))
    }

    pub fn write_mapped(&self, offset: u64, bytes: &[u8]) -> Result<(), StoreError> {
        let result = self.dir.0.write_mapped(&self.file, offset, bytes);
        result.map_err(self.dir.failure("write", self.name))
    }

    pub fn allocate(&self, bytes: u64) -> Result<(), StoreError> {
        let result = self.dir.0.allocate(&self.file, bytes);
        result.map_err(self.dir.failure("allocate", self.name))
    }

    pub fn truncate(&self, bytes: u64) -> Result<(), StoreError> {
        let result = self.dir.0.truncate(&self.file, bytes);
        result.map_err(self.dir.failure("shorten", self.name))
    }

    pub fn sync(&self) -> Result<(), StoreError> {
        let result = self.dir.0.sync(&self.file);
        result.map_err(|cause| StoreError::Sync {
            file: self.dir.path(self.name),
            cause,
        })
    }

    /// Gives a draft its name. After a crash, that name has all of these contents or none.
    pub fn publish(&mut self, name: FileName) -> Result<(), StoreError> {
        self.sync()?;
        let result = self.dir.0.rename(&self.name.to_string(), &name.to_string());
        result.map_err(self.dir.failure("rename", self.name))?;
        self.name = name;
        self.dir.sync_names()
    }
}

//! How the store fails.

use std::io;
use std::path::PathBuf;

use rustix::io::Errno;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(
        "the store in {} is in use by {holder}; stop that process, or use another directory",
        dir.display()
    )]
    Locked { dir: PathBuf, holder: String },
    #[error(
        "the store is damaged: {0}; `freshmq store check` lists all damage, and \
         `freshmq store repair` salvages the rest into a copy"
    )]
    Damaged(Damage),
    #[error(
        "{} has store format {found}, and this freshmq reads formats up to {known}; \
         run the newer freshmq that wrote it",
        file.display()
    )]
    NewerFormat {
        file: PathBuf,
        found: u32,
        known: u32,
    },
    #[error("cannot {action} {}: {cause}", file.display())]
    Io {
        action: &'static str,
        file: PathBuf,
        cause: io::Error,
    },
    #[error(
        "cannot sync {}: {cause}; nothing more can be confirmed, so check the disk and restart",
        file.display()
    )]
    Sync { file: PathBuf, cause: io::Error },
    #[error("the store stopped at an earlier error; restart the broker")]
    Stopped,
    #[error("{} holds no store; give the broker's data directory", dir.display())]
    NoStore { dir: PathBuf },
    #[error("{} already holds a store; give a new or empty directory", dir.display())]
    NotEmpty { dir: PathBuf },
}

/// Bytes that were once synced, and are no longer as they were written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} at offset {offset}: {cause}", file.display())]
pub struct Damage {
    pub file: PathBuf,
    pub offset: u64,
    pub cause: String,
}

impl StoreError {
    fn errno(&self) -> Option<Errno> {
        match self {
            Self::Io { cause, .. } => Errno::from_io_error(cause),
            _ => None,
        }
    }

    pub(super) fn is_out_of_space(&self) -> bool {
        matches!(self.errno(), Some(Errno::NOSPC | Errno::DQUOT))
    }

    /// Whether nothing was harmed and the same step may work later. Clients can use up the
    /// process's descriptors, and that must not stop the broker.
    pub(super) fn is_shortage(&self) -> bool {
        self.is_out_of_space() || matches!(self.errno(), Some(Errno::MFILE | Errno::NFILE))
    }
}

//! Keeps two processes from using one store.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::error::StoreError;

const FILE_NAME: &str = "lock";

/// The kernel releases it when this is dropped, or however else the process ends.
#[derive(Debug)]
pub struct Lock {
    _file: File,
}

/// Creates the directory if it is missing, and takes it for this process.
pub fn lock(dir: &Path) -> Result<Lock, StoreError> {
    create_durably(dir).map_err(failure("create", dir))?;
    let path = dir.join(FILE_NAME);
    let file = (File::options().write(true).create(true).truncate(false))
        .open(&path)
        .map_err(failure("open", &path))?;
    explain(dir, file.try_lock())?;
    let host = rustix::system::uname();
    let (pid, host) = (std::process::id(), host.nodename().to_string_lossy());
    let holder = format!("process {pid} on {host}\n");
    // The name is a courtesy, and a full disk must not keep the broker from starting to drain it.
    let _ = (file.write_all_at(holder.as_bytes(), 0)).and(file.set_len(holder.len() as u64));
    Ok(Lock { _file: file })
}

/// Keeps a broker out while the store is read, and writes nothing. A store that was copied
/// without its lock file needs no lock.
pub fn lock_to_read(dir: &Path) -> Result<Option<Lock>, StoreError> {
    let Ok(file) = File::open(dir.join(FILE_NAME)) else {
        return Ok(None);
    };
    explain(dir, file.try_lock_shared())?;
    Ok(Some(Lock { _file: file }))
}

fn explain(dir: &Path, attempt: Result<(), TryLockError>) -> Result<(), StoreError> {
    let path = dir.join(FILE_NAME);
    attempt.map_err(|error| match error {
        TryLockError::Error(cause) => failure("lock", &path)(cause),
        TryLockError::WouldBlock => StoreError::Locked {
            dir: dir.to_owned(),
            holder: holder(&path).unwrap_or_else(|| "another process".into()),
        },
    })
}

fn holder(path: &Path) -> Option<String> {
    // Only a broker's lock keeps readers out. Under a reader's, the name is of a broker long gone.
    if File::open(path).ok()?.try_lock_shared().is_ok() {
        return Some("`freshmq store check` or `repair`".into());
    }
    let name = fs::read_to_string(path).ok()?;
    let since = humantime::format_rfc3339_seconds(fs::metadata(path).ok()?.modified().ok()?);
    Some(format!("{} since {since}", name.lines().next()?))
}

/// A directory that is not synced into its parent can vanish with all that was synced in it.
fn create_durably(dir: &Path) -> io::Result<()> {
    let dir = std::path::absolute(dir)?;
    let missing = dir.ancestors().take_while(|dir| !dir.exists()).count();
    fs::create_dir_all(&dir)?;
    let mut parents = dir.ancestors().skip(1).take(missing);
    parents.try_for_each(|parent| File::open(parent)?.sync_all())
}

fn failure(action: &'static str, file: &Path) -> impl FnOnce(io::Error) -> StoreError {
    let file = file.to_owned();
    move |cause| StoreError::Io {
        action,
        file,
        cause,
    }
}

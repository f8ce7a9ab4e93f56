//! The number by which other brokers know this one. It lasts as long as its data directory.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// The caller has the directory's lock.
pub fn of(directory: Option<&Path>) -> io::Result<u64> {
    let identity = fastrand::u64(..);
    let Some(directory) = directory else {
        return Ok(identity);
    };
    let (path, draft) = (directory.join("identity"), directory.join("identity.draft"));
    match fs::read_to_string(&path) {
        Ok(text) => u64::from_str_radix(text.trim(), 16).map_err(|_| {
            io::Error::other(format!(
                "{path:?} must hold 16 hexadecimal digits; delete it for a new identity"
            ))
        }),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let mut file = File::create(&draft)?;
            writeln!(file, "{identity:016x}")?;
            file.sync_all()?;
            fs::rename(draft, path)?;
            File::open(directory)?.sync_all().map(|()| identity)
        }
        Err(error) => Err(error),
    }
}

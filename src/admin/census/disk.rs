//! What the store takes on its disk.

use std::os::unix::fs::MetadataExt;
use std::time::{Duration, Instant};

use crate::admin::model::Disk;
use crate::config::Config;

/// A directory can have thousands of pages, so it is not read for every census.
const AGE_MAX: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct DiskGauge(Option<(Instant, u64)>);

impl DiskGauge {
    pub fn read(&mut self, config: &Config, is_full: bool) -> Option<Disk> {
        let directory = config.data.as_ref()?;
        self.0.take_if(|(at, _)| at.elapsed() > AGE_MAX);
        let (_, bytes) = *self.0.get_or_insert_with(|| {
            // Files come and go meanwhile.
            let files = directory.read_dir().into_iter().flatten().flatten();
            let sizes = files.filter_map(|file| Some(file.metadata().ok()?.blocks() * 512));
            (Instant::now(), sizes.sum())
        });
        let space = rustix::fs::statvfs(directory).ok();
        Some(Disk {
            bytes,
            bytes_max: config.limits.disk_bytes_max.map(|max| max as u64),
            free_bytes: space.as_ref().map_or(0, |own| own.f_bavail * own.f_frsize),
            size_bytes: space.map_or(0, |own| own.f_blocks * own.f_frsize),
            is_full,
        })
    }
}

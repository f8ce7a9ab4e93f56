//! The store's limits and sizes.

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The store is full once this fraction of its file system is in use, by anyone.
    pub usage_max: f64,
    /// It is also full once its journals, snapshots and pages take this much.
    pub bytes_max: Option<u64>,
    /// Journal files grow towards this size.
    pub journal_file_bytes: u64,
    /// What each shard sets aside, to finish its writes with when the disk runs out.
    pub ballast_bytes: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            usage_max: 1.0,
            bytes_max: None,
            journal_file_bytes: 16 << 20,
            ballast_bytes: 32 << 20,
        }
    }
}

impl Options {
    /// A journal keeps about four files even when it holds nothing. On a small disk or under a
    /// small limit, those and the ballast must leave room for messages.
    pub(super) fn fitted(mut self, disk_bytes: u64, shards: usize) -> Self {
        // Some file systems do not say how large they are.
        let disk_bytes = if disk_bytes > 0 { disk_bytes } else { u64::MAX };
        let share = |bytes: u64| (bytes / 32 / shards as u64).max(4096);
        let room = self.bytes_max.unwrap_or(u64::MAX).min(disk_bytes);
        self.journal_file_bytes = self.journal_file_bytes.min(share(room));
        self.ballast_bytes = self.ballast_bytes.min(share(disk_bytes));
        self
    }
}

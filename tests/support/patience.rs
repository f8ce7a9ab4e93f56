//! Waits for a condition. The limit only turns a hang into a failure.

use std::thread;
use std::time::{Duration, Instant};

pub const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn until<T>(mut find: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(Instant::now() < deadline, "it never comes to that");
        thread::sleep(Duration::from_millis(5));
    }
}

//! Real time.

use std::time::{Instant, SystemTime};

use crate::engine::{Now, Tick};
use crate::message::UnixMillis;

#[derive(Clone, Copy)]
pub struct Clock {
    start: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self {
            start: Instant::now(),
        }
    }

    pub fn tick(&self) -> Tick {
        Tick::ZERO + self.start.elapsed()
    }

    pub fn now(&self) -> Now {
        Now {
            tick: self.tick(),
            wall: wall_time(),
        }
    }
}

pub fn wall_time() -> UnixMillis {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    UnixMillis(since_epoch.as_millis() as u64)
}

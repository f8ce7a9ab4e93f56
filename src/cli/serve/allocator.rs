//! Gives memory that a burst has used back to the system. By itself, glibc gives back only what is
//! free at the very end of a heap. Each shard has a heap of its own, so each could keep as much as
//! the whole broker may hold.
#![allow(unsafe_code)]

use std::time::{Duration, Instant};
use std::{fs, io, thread};

/// A thread that allocates waits while its heap is walked, so this is done seldom.
const PERIOD: Duration = Duration::from_secs(30);

/// It is done sooner whenever the process has grown by a step, and that is looked for as often as
/// it would happen at this rate.
const STEPS_PER_LIMIT: usize = 8;
const STEP_BYTES_MIN: usize = 32 << 20;
const GROWTH_BYTES_PER_MS: usize = 256 << 10;

/// Left alone, glibc raises this to 32 MiB once a large message has been freed. It then keeps
/// twice that at the end of each thread's heap, where `malloc_trim` does not reach.
const OWN_MAPPING_BYTES_MIN: i32 = 2 << 20;
const HEAP_END_BYTES_MAX: i32 = 4 << 20;

pub fn give_back_what_is_free(memory_bytes_max: Option<usize>) -> io::Result<()> {
    // SAFETY: These take no pointers, and hold the allocator's lock.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, OWN_MAPPING_BYTES_MIN);
        libc::mallopt(libc::M_TRIM_THRESHOLD, HEAP_END_BYTES_MAX);
    }
    let step_bytes = STEP_BYTES_MIN.max(memory_bytes_max.unwrap_or(usize::MAX) / STEPS_PER_LIMIT);
    let trim = move || {
        loop {
            await_growth(step_bytes);
            // SAFETY: It takes no pointers, and touches only free memory, under each heap's lock.
            unsafe { libc::malloc_trim(0) };
        }
    };
    thread::Builder::new().name("trim".into()).spawn(trim)?;
    Ok(())
}

/// Returns after `PERIOD` at the latest.
fn await_growth(step_bytes: usize) {
    let pause = Duration::from_millis((step_bytes / GROWTH_BYTES_PER_MS) as u64);
    let (end, before) = (Instant::now() + PERIOD, anonymous_bytes());
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        thread::sleep(pause.min(left));
        if (before.zip(anonymous_bytes())).is_some_and(|(before, now)| now > before + step_bytes) {
            return;
        }
    }
}

/// What is resident and belongs to no file.
fn anonymous_bytes() -> Option<usize> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let (_, rest) = status.split_once("RssAnon:")?;
    Some(rest.split_whitespace().next()?.parse::<usize>().ok()? << 10)
}

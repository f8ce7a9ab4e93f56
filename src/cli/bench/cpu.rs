//! The CPU time of a whole process.

use std::io;
use std::mem::MaybeUninit;
use std::time::Duration;

use anyhow::{Context, Result};

/// What all threads of process `pid` have used, those that have ended included.
pub fn time_of(pid: i32) -> Result<Duration> {
    read_clock(pid).with_context(|| format!("cannot read the CPU time of process {pid}"))
}

#[expect(
    unsafe_code,
    reason = "rustix cannot name the clock of another process"
)]
fn read_clock(pid: i32) -> io::Result<Duration> {
    let mut clock = 0;
    // SAFETY: The call writes one `clockid_t`, and `clock` is one.
    let error = unsafe { libc::clock_getcpuclockid(pid, &mut clock) };
    if error != 0 {
        return Err(io::Error::from_raw_os_error(error));
    }
    let mut time = MaybeUninit::uninit();
    // SAFETY: The call writes one `timespec`, and `time` has room for one.
    if unsafe { libc::clock_gettime(clock, time.as_mut_ptr()) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: The call succeeded, so it has filled `time`.
    let time = unsafe { time.assume_init() };
    Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

//! Makes the kernel fail a system call, for the calling thread and for all that it then starts.

use seccompiler::SeccompCmpArgLen::Dword;
use seccompiler::SeccompCmpOp::Eq;
use seccompiler::{BpfProgram, SeccompAction, SeccompCondition, SeccompFilter, SeccompRule};

/// A call is denied always, or only if it has this third argument.
pub fn deny(calls: &[(libc::c_long, Option<u64>)], errno: i32) {
    let rule = |value| SeccompRule::new(vec![SeccompCondition::new(2, Dword, Eq, value)?]);
    let rules = |third: Option<u64>| Vec::from_iter(third.map(|value| rule(value).unwrap()));
    let filter = SeccompFilter::new(
        (calls.iter().map(|&(call, third)| (call, rules(third)))).collect(),
        SeccompAction::Allow,
        SeccompAction::Errno(errno as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

/// A shard of either driver then panics when it next sleeps. No other thread waits for as many events.
pub fn deny_sleep_to_shards() {
    let calls = [
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_epoll_wait, Some(1024)),
        (libc::SYS_epoll_pwait, Some(1024)),
        (libc::SYS_io_uring_enter, Some(1)),
    ];
    deny(&calls, libc::EBADF);
}

/// Runs it on a thread of its own, which a denial does not outlast.
pub fn apart<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

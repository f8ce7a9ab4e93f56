//! How much memory the broker's messages may take if the config does not say.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

/// Half of what the process may use. The rest is for sockets, rings and the allocator's slack.
pub fn default_bytes_max() -> Option<usize> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let only = ProcessesToUpdate::Some(&[pid]);
    system.refresh_processes_specifics(only, false, ProcessRefreshKind::nothing().without_tasks());
    let cgroup = system.process(pid).and_then(|own| own.cgroup_limits());
    let bytes = cgroup.map_or(system.total_memory(), |limits| limits.total_memory);
    (bytes > 0).then_some(bytes as usize / 2)
}

//! A user whom limits bind, whoever runs the tests.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use rustix::process::{Gid, Pid, Resource, Rlimit, Uid, geteuid, prlimit};
use rustix::thread::{set_thread_res_gid, set_thread_res_uid};
use tempfile::TempDir;

use crate::broker::BINARY;
use crate::denial::apart;

const NOBODY: u32 = 65534;

/// Its working directory, with a copy of the binary. The build directory may be one that only its
/// owner can enter.
pub struct Unprivileged(TempDir);

impl Unprivileged {
    pub fn new() -> Self {
        let own = Self(tempfile::tempdir().unwrap());
        fs::set_permissions(&own.0, fs::Permissions::from_mode(0o777)).unwrap();
        // Copied by another process: one that this process forks meanwhile could keep the file busy.
        let copied = Command::new("cp").arg(BINARY).arg(own.binary()).status();
        assert!(copied.unwrap().success());
        own
    }

    pub fn binary(&self) -> PathBuf {
        self.0.path().join("freshmq")
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    /// Lets a process of this user start no further thread.
    pub fn forbid_threads(&self, process: Pid) {
        // Root in a container may not set another user's limits, so a thread becomes that user.
        apart(|| {
            if geteuid().is_root() {
                let (group, user) = (Gid::from_raw(NOBODY), Uid::from_raw(NOBODY));
                set_thread_res_gid(group, group, group).unwrap();
                set_thread_res_uid(user, user, user).unwrap();
            }
            let (current, maximum) = (Some(1), Some(1));
            prlimit(Some(process), Resource::Nproc, Rlimit { current, maximum }).unwrap();
        });
    }
}

//! One command line, in a shell, with all that it prints.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use tempfile::NamedTempFile;

pub const FRESHMQ: &str = env!("CARGO_BIN_EXE_freshmq");

/// Killed when dropped, so that a failed test leaves nothing running.
pub struct Program {
    child: Child,
    output: NamedTempFile,
}

/// Tries until there is an answer. It counts the tries and reads no clock, so a machine that is
/// busy or suspended only takes longer.
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
    for round in 1..=180 {
        if let Some(answer) = attempt()? {
            return Ok(Some(answer));
        }
        sleep(Duration::from_millis(5 * round));
    }
    Ok(None)
}

impl Program {
    pub fn start(command: &mut Command) -> Result<Self> {
        let output = NamedTempFile::new()?;
        let child = command
            .stdout(output.as_file().try_clone()?)
            .stderr(output.as_file().try_clone()?)
            .process_group(0)
            .spawn()?;
        Ok(Self { child, output })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.output).unwrap()).into_owned()
    }

    /// Waits until `find` finds something in the output's whole lines.
    pub fn wait_for<T>(&mut self, find: impl Fn(&str) -> Option<T>) -> Result<T> {
        let found = eventually(|| {
            let has_ended = self.child.try_wait()?.is_some();
            let output = self.output();
            let found = find(&output[..output.rfind('\n').unwrap_or(0)]);
            ensure!(found.is_some() || !has_ended, "it ended with:\n{output}");
            Ok(found)
        });
        found?.with_context(|| format!("it has printed only:\n{}", self.output()))
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        let status = eventually(|| Ok(self.child.try_wait()?))?;
        status.with_context(|| format!("it does not end, and has printed:\n{}", self.output()))
    }

    /// As by Ctrl-C.
    pub fn stop(mut self) -> Result<()> {
        self.signal(Signal::INT);
        let status = self.wait()?;
        ensure!(status.success(), "{status}, after:\n{}", self.output());
        Ok(())
    }

    fn signal(&mut self, signal: Signal) {
        // The id of one that has been waited for may be another's by now.
        if self.child.try_wait().unwrap().is_none() {
            kill_process_group(Pid::from_child(&self.child), signal).unwrap();
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.child.wait().unwrap();
    }
}

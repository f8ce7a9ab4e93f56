//! A `freshmq serve` process of a test's own.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

pub use crate::patience::{PATIENCE, until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_freshmq");

pub struct Broker {
    child: Child,
    log: mpsc::Receiver<String>,
    pub ready_line: String,
    /// `HOST:PORT`.
    pub address: String,
}

pub fn has_uring() -> bool {
    static ALLOWED: LazyLock<bool> = LazyLock::new(|| {
        let broker = Broker::spawn(&mut serve(BINARY, "127.0.0.1:0"));
        broker.ready_line.contains("io=uring")
    });
    let required = std::env::var_os("FRESHMQ_REQUIRE_URING").is_some();
    assert!(*ALLOWED || !required, "the broker falls back to epoll");
    *ALLOWED
}

pub fn serve(binary: impl AsRef<OsStr>, address: &str) -> Command {
    let mut command = Command::new(binary);
    command.args(["serve", "--no-data", "--shards", "2", "--listen", address]);
    command.arg("--no-admin");
    command
}

/// What a command that must refuse to start says.
pub fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

impl Broker {
    /// `config` is TOML or XML.
    pub fn start(driver: &str, config: &str) -> Self {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(config.as_bytes()).unwrap();
        let mut command = serve(BINARY, "127.0.0.1:0");
        let broker = Self::spawn(command.args(["--io", driver, "--config"]).arg(file.path()));
        assert!(broker.ready_line.contains(&format!("io={driver}")));
        broker
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut broker = Self::launch(command);
        broker.await_ready();
        broker
    }

    /// It has no address before [`Broker::await_ready`].
    pub fn launch(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        let (sender, log) = mpsc::channel();
        thread::spawn(move || lines.try_for_each(|line| sender.send(line.ok()?).ok()));
        Self {
            child,
            log,
            ready_line: String::new(),
            address: String::new(),
        }
    }

    pub fn await_ready(&mut self) {
        self.ready_line = self.await_log("ready on ");
        let (_, rest) = self.ready_line.split_once("ready on ").unwrap();
        self.address = rest.split(' ').next().unwrap().to_owned();
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    /// The next line of the log that has these words.
    pub fn await_log(&self, words: &str) -> String {
        loop {
            let line = self.log.recv_timeout(PATIENCE);
            let line = line.unwrap_or_else(|_| panic!("the log never says {words:?}"));
            println!("{line}");
            if line.contains(words) {
                return line;
            }
        }
    }

    /// The text of each one's `status`.
    pub fn threads(&self) -> Vec<String> {
        let tasks = fs::read_dir(format!("/proc/{}/task", self.pid())).unwrap();
        let status = |task: fs::DirEntry| fs::read_to_string(task.path().join("status"));
        tasks.flatten().flat_map(status).collect()
    }

    /// Until every shard is found in that state several times in a row.
    pub fn await_state(&self, state: char) {
        let is_so = |status: &String| {
            !field(status, "Name").starts_with("shard-")
                || field(status, "State").starts_with(state)
        };
        until(|| {
            (0..5)
                .all(|_| self.threads().iter().all(is_so))
                .then_some(())
        });
    }

    pub fn await_sleep(&self) {
        self.await_state('S');
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn terminate(&self) {
        self.signal(Signal::TERM);
    }

    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        // It may have exited already.
        let _ = self.child.kill();
        self.wait();
    }
}

/// Of a thread's `status`.
pub fn field<'a>(status: &'a str, name: &str) -> &'a str {
    let value = |line: &'a str| line.strip_prefix(name)?.strip_prefix(":\t");
    status.lines().find_map(value).unwrap()
}

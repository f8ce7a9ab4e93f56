//! Writes lines to standard output at a set pace. It has a thread of its own, so that the
//! connection's heartbeats go on while a pager or a full pipe holds the output up.

use std::io::{self, Write};
use std::iter;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::cli::waker::Waker;

const BATCH_BYTES_MAX: usize = 64 << 10;
/// How long a write that is under way may take to finish. One to a full pipe may never.
const HALT_TIMEOUT: Duration = Duration::from_millis(200);

pub struct Printer {
    /// Bounded by the caller, which grants credit only for what has been printed.
    lines: Sender<(Instant, String)>,
    batches: Receiver<io::Result<usize>>,
    /// Dropped to halt the thread.
    running: Option<Sender<()>>,
    thread: JoinHandle<()>,
}

impl Printer {
    /// Lines are printed `interval` apart. `waker` is woken when there is progress to collect.
    pub fn start(interval: Duration, waker: Waker) -> Self {
        let (lines, queue) = mpsc::channel();
        let (reports, batches) = mpsc::channel();
        let (running, halted) = mpsc::channel();
        let thread = thread::spawn(move || {
            write_all(&queue, &halted, interval, |report| {
                // The receiver is gone only when nobody waits for the report.
                reports.send(report).ok();
                waker.wake();
            });
        });
        Self {
            lines,
            batches,
            running: Some(running),
            thread,
        }
    }

    /// `line` has its own line ending.
    pub fn print(&self, line: String) {
        // The thread ends early only on an error, which `newly_printed` returns.
        self.lines.send((Instant::now(), line)).ok();
    }

    /// How many lines have been written and flushed since the last call, and whether the output
    /// has failed after them.
    pub fn newly_printed(&self) -> (usize, io::Result<()>) {
        let mut lines = 0;
        let output =
            (self.batches.try_iter()).try_for_each(|batch| batch.map(|count| lines += count));
        (lines, output)
    }

    /// Prints no more, and returns how many lines [`Printer::newly_printed`] has yet to count.
    pub fn halt(&mut self) -> usize {
        self.running = None;
        // The thread may be waiting for a line.
        self.lines = mpsc::channel().0;
        let batches = iter::from_fn(|| self.batches.recv_timeout(HALT_TIMEOUT).ok());
        batches.flatten().sum()
    }

    /// Waits until every line is printed, or the output has failed.
    pub fn finish(self) {
        drop(self.lines);
        self.thread.join().expect("printing does not panic");
    }
}

fn write_all(
    queue: &Receiver<(Instant, String)>,
    halted: &Receiver<()>,
    interval: Duration,
    report: impl Fn(io::Result<usize>),
) {
    let mut due = Instant::now();
    let mut batch = String::new();
    while let Ok((arrived, line)) = queue.recv() {
        // A quiet spell earns no burst afterwards.
        due = due.max(arrived);
        let wait = due.saturating_duration_since(Instant::now());
        if halted.recv_timeout(wait) != Err(RecvTimeoutError::Timeout) {
            return;
        }
        batch += &line;
        due += interval;
        let mut count = 1;
        while batch.len() < BATCH_BYTES_MAX
            && due <= Instant::now()
            && let Ok((arrived, line)) = queue.try_recv()
        {
            batch += &line;
            due = due.max(arrived) + interval;
            count += 1;
        }
        // Standard output is line-buffered, so whole lines need no flush.
        match io::stdout().write_all(batch.as_bytes()) {
            Ok(()) => report(Ok(count)),
            Err(error) => return report(Err(error)),
        }
        batch.clear();
    }
}

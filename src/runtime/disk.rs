//! A thread for each shard that writes, syncs and reads for it, so that the shard never waits.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, iter};

use crate::engine::Restored;
use crate::ring::{Doorbell, Ringer, Sender, block_on};
use crate::shard::{DiskEnds, Storage};
use crate::store::{ChoreDone, Keeper, RealDisk, Report, StoreError};

/// How long something that nobody waits for may stay unsynced.
const IDLE_INTERVAL: Duration = Duration::from_millis(100);

/// The first failure of any disk thread, and whom to tell of it.
pub struct Failure {
    error: OnceLock<String>,
    alert: Box<dyn Fn() + Send + Sync>,
}

impl Failure {
    pub fn new(alert: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        let (error, alert) = (OnceLock::new(), Box::new(alert));
        Arc::new(Self { error, alert })
    }

    pub fn get(&self) -> Option<&str> {
        self.error.get().map(String::as_str)
    }
}

struct Worker {
    keeper: Keeper<RealDisk>,
    ends: DiskEnds,
    doorbell: Doorbell,
    /// Zeroing and compacting take long, and have threads of their own so that no sync waits.
    /// Each comes with a flag that it sets before it rings.
    chores: Vec<(JoinHandle<ChoreDone>, Arc<OnceLock<()>>)>,
}

/// The thread ends once its shard has, and everything is synced. If it fails, its shard stops.
pub fn spawn(
    index: usize,
    (restored, keeper): (Restored, Keeper<RealDisk>),
    shard: Ringer,
    failure: Arc<Failure>,
) -> io::Result<(Storage, JoinHandle<()>)> {
    let doorbell = Doorbell::default();
    let (storage, ends) = Storage::connect(restored, shard, doorbell.ringer());
    let mut worker = Worker {
        keeper,
        ends,
        doorbell,
        chores: Vec::new(),
    };
    let thread = thread::Builder::new()
        .name(format!("disk-{index}"))
        .spawn(move || {
            if let Err(error) = worker.run() {
                tracing::error!("stopping, since the store has failed: {error}");
                failure.error.get_or_init(|| error.to_string());
                (failure.alert)();
            }
            let Worker { chores, ends, .. } = worker;
            drop(ends);
            // The directory must not be unlocked while a chore still writes to it.
            for (thread, _) in chores {
                let _ = thread.join();
            }
        })?;
    Ok((storage, thread))
}

impl Worker {
    fn run(&mut self) -> Result<(), StoreError> {
        let mut idle_at = None;
        loop {
            let is_last = self.ends.batches.is_closed();
            let (DiskEnds { batches, reports }, doorbell) = (&mut self.ends, &mut self.doorbell);
            let taken: Vec<_> = iter::from_fn(|| batches.pop()).collect();
            batches.release();
            let mut report = |report| send(reports, doorbell, report);
            if !taken.is_empty() {
                self.keeper.work(taken.into_iter(), &mut report)?;
            }
            if is_last {
                return self.keeper.idle(report);
            }
            if idle_at.take_if(|at| *at <= Instant::now()).is_some() {
                self.keeper.idle(report)?;
            }
            self.tend_chores()?;
            idle_at = (self.keeper.wants_idle())
                .then(|| idle_at.unwrap_or_else(|| Instant::now() + IDLE_INTERVAL));
            block_on(idle_at, |task| {
                let (batches, chores) = (&mut self.ends.batches, &self.chores);
                park(&mut self.doorbell, task, || {
                    batches.has_items()
                        || batches.is_closed()
                        || chores.iter().any(|(_, done)| done.get().is_some())
                })
            });
        }
    }

    fn tend_chores(&mut self) -> Result<(), StoreError> {
        for (thread, _) in self.chores.extract_if(.., |(_, done)| done.get().is_some()) {
            self.keeper
                .chore_done(thread.join().expect("a chore does not panic"))?;
        }
        while let Some(chore) = self.keeper.take_chore() {
            let (done, ringer) = (Arc::new(OnceLock::new()), self.doorbell.ringer());
            let flag = done.clone();
            let thread = thread::spawn(move || {
                let result = chore.run();
                flag.get_or_init(|| ());
                ringer.knock();
                result
            });
            self.chores.push((thread, done));
        }
        Ok(())
    }
}

/// A shard always empties its rings, so this waits only for as long as its turn takes.
fn send(reports: &mut Sender<Report>, doorbell: &mut Doorbell, report: Report) {
    if !reports.has_room() {
        block_on(None, |task| {
            park(doorbell, task, || {
                reports.poll_room() || reports.is_closed()
            })
        });
    }
    // Without room, the shard has gone and needs no report.
    let _ = reports.push(report);
    reports.flush();
}

fn park(
    doorbell: &mut Doorbell,
    task: &Context<'_>,
    mut has_work: impl FnMut() -> bool,
) -> Poll<()> {
    doorbell.unpark();
    doorbell.take_knock();
    while !has_work() {
        if doorbell.park(task.waker(), &mut has_work) {
            return Poll::Pending;
        }
        thread::yield_now();
    }
    Poll::Ready(())
}

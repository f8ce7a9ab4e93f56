//! The rings between a shard and the thread that does its disk work.

use crate::engine::{Engine, Restored};
use crate::ring::{Receiver, Ringer, Sender, channel};
use crate::store::{Batch, Report};

/// A shard makes a batch each turn, and its disk can be many turns behind. What does not fit joins
/// the next batch.
const CAPACITY: usize = 256;

/// What a shard needs in order to have a store.
pub struct Storage {
    pub(super) restored: Restored,
    pub(super) rings: DiskRings,
}

/// The disk thread's ends.
pub struct DiskEnds {
    pub batches: Receiver<Batch>,
    pub reports: Sender<Report>,
}

impl Storage {
    /// `shard` and `disk` ring the doorbells of the two threads.
    pub fn connect(restored: Restored, shard: Ringer, disk: Ringer) -> (Self, DiskEnds) {
        let (batches, far_batches) = channel(CAPACITY, shard.clone(), disk.clone());
        let (far_reports, reports) = channel(CAPACITY, disk, shard);
        let rings = DiskRings { batches, reports };
        let ends = DiskEnds {
            batches: far_batches,
            reports: far_reports,
        };
        (Self { restored, rings }, ends)
    }
}

pub struct DiskRings {
    batches: Sender<Batch>,
    reports: Receiver<Report>,
}

impl DiskRings {
    pub fn receive(&mut self, engine: &mut Engine) {
        while let Some(report) = self.reports.pop() {
            engine.receive_report(report);
        }
        self.reports.release();
    }

    pub fn send(&mut self, engine: &mut Engine) {
        if engine.has_batch()
            && self.batches.has_room()
            && let Some(batch) = engine.take_batch()
        {
            assert!(self.batches.push(batch).is_ok(), "there was room");
            self.batches.flush();
        }
    }

    /// Whether the disk thread has given up.
    pub fn is_broken(&self) -> bool {
        self.batches.is_closed()
    }

    /// If not, the shard's doorbell rings when there is.
    pub fn has_work(&mut self, engine: &Engine) -> bool {
        self.reports.has_items() || (engine.has_batch() && self.batches.poll_room())
    }
}

//! The disk thread's side of the store.
use super::{Batch, Disk, Report, StoreError};
pub struct Keeper<D: Disk>(D);
pub struct Chore<D: Disk>(D);
pub struct ChoreDone;
impl<D: Disk> Chore<D> {
    pub fn run(self) -> ChoreDone {
        ChoreDone
    }
}
impl<D: Disk> Keeper<D> {
    pub fn work(
        &mut self,
        _batches: impl Iterator<Item = Batch>,
        _report: impl FnMut(Report),
    ) -> Result<(), StoreError> {
        Err(StoreError::Stopped)
    }
    pub fn idle(&mut self, _report: impl FnMut(Report)) -> Result<(), StoreError> {
        Err(StoreError::Stopped)
    }
    pub fn wants_idle(&self) -> bool {
        false
    }
    pub fn take_chore(&mut self) -> Option<Chore<D>> {
        None
    }
    pub fn chore_done(&mut self, _done: ChoreDone) -> Result<(), StoreError> {
        Err(StoreError::Stopped)
    }
}

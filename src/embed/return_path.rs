//! A consumer's way back to its shard, which each of its deliveries shares.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};

use super::{Error, ErrorKind};
use crate::engine::{Answer, Errand};
use crate::runtime::{Desk, is_shard_thread};
use crate::shard::{Ended, Line, Word};

pub struct ReturnPath {
    pub desk: Arc<Desk>,
    pub line: Line,
    pub ended: Arc<OnceLock<Ended>>,
    pub has_left: AtomicBool,
    pub browses: bool,
    /// Whether the program chose its shard.
    pub is_pinned: bool,
}

impl ReturnPath {
    /// Never waits.
    pub fn say(&self, word: Word) -> Result<(), Error> {
        if self.has_left.load(Relaxed) {
            return Err(Error::of(ErrorKind::Closed));
        } else if let Some(ended) = self.ended.get() {
            return Err(Error::of_end(Some(ended), &self.desk.failure));
        }
        if matches!(word, Word::Leave(_)) {
            self.has_left.store(true, Relaxed);
        }
        let sent = self.line.words.send((self.line.consumer, word));
        self.desk.wake();
        sent.map_err(|_| Error::of_end(None, &self.desk.failure))
    }

    /// Blocks until the consumer's queue has answered.
    pub fn ask(&self, errand: Errand) -> Result<Answer, Error> {
        if is_shard_thread() {
            return Err(Error::of(ErrorKind::OnShard));
        }
        let (asker, answer) = mpsc::sync_channel(1);
        self.say(Word::Ask(errand, Some(asker)))?;
        answer
            .recv()
            .map_err(|_| Error::of(ErrorKind::Closed))?
            .map_err(Error::of_refusal)
    }

    /// Two consumers that merely happen to share a shard do not count, or a program that works on
    /// one machine would fail on another with more cores.
    pub fn shares_shard_with(&self, other: &Self) -> bool {
        let are_pinned = self.is_pinned && other.is_pinned;
        std::ptr::eq(self, other) || (are_pinned && Arc::ptr_eq(&self.desk, &other.desk))
    }
}

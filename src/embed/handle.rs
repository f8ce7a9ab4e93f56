//! What every kind of handle has: a way to hear from its shard, and to tell it by being dropped.

use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::{Error, ErrorKind};
use crate::ring::{Inbox, block_on};
use crate::runtime::{Desk, Failure, Order, is_shard_thread};
use crate::shard::{Ended, Flow, Request, Status};

/// The most messages that a handle's ring can have.
const RING_MAX: usize = 1 << 24;

pub struct Handle {
    answers: Inbox<()>,
    pub ended: Arc<OnceLock<Ended>>,
    failure: Arc<Failure>,
}

impl Handle {
    /// Returns once the shard says that the flow is in force, or has finished it.
    pub fn open(desk: &Desk, flow: Flow) -> Result<Self, Error> {
        if is_shard_thread() {
            return Err(Error::of(ErrorKind::OnShard));
        }
        let (answers, sender) = Inbox::new(1, desk.ringer());
        let mut handle = Self {
            answers,
            ended: Arc::default(),
            failure: desk.failure.clone(),
        };
        let status = Status {
            answers: sender,
            ended: handle.ended.clone(),
        };
        // If the shard has stopped, the order is dropped, which closes the inbox.
        desk.send(Order::Open(Box::new(Request { flow, status })));
        match handle.await_answer() {
            // A function can have run, and ended, before this thread has woken.
            Err(_)
                if matches!(
                    handle.ended.get(),
                    Some(Ended::Finished | Ended::Panicked | Ended::Unreported(..))
                ) => {}
            answer => answer?,
        }
        Ok(handle)
    }

    pub fn await_answer(&mut self) -> Result<(), Error> {
        let answer = block_on(None, |task| self.answers.poll_pop(task));
        answer.and_then(Result::ok).ok_or_else(|| self.error())
    }

    /// `None` while the shard serves it.
    pub fn ending(&self) -> Option<Option<&Ended>> {
        self.answers.is_closed().then(|| self.ended.get())
    }

    /// Why the shard has closed one of its rings.
    #[cold]
    pub fn error(&self) -> Error {
        Error::of_end(self.ended.get(), &self.failure)
    }
}

/// Blocks for at most `timeout`, and gives `None` if that was not enough.
pub fn wait<T>(
    timeout: Duration,
    poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
) -> Result<Option<T>, Error> {
    match is_shard_thread() {
        true => Err(Error::of(ErrorKind::OnShard)),
        false => Ok(block_on(Instant::now().checked_add(timeout), poll)),
    }
}

pub fn check_ring(what: &str, messages: usize) -> Result<usize, Error> {
    match messages {
        1..=RING_MAX => Ok(messages),
        _ => Err(Error::invalid(format!(
            "{what} is {messages}; choose 1 to {RING_MAX}"
        ))),
    }
}

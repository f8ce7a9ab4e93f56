//! Waits until other shards have dealt with what was sent to them, with one question to each shard
//! however many messages and waiters there are.
//!
//! In each lane one round is open at a time. Whoever comes during a round waits for the next, since
//! the open one was asked before their messages were sent.

use std::collections::VecDeque;
use std::mem;

use super::ShardId;

/// Rounds that wait for a disk have a lane of their own, so that no other round waits behind them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Taken,
    Kept,
}

struct Waiters<T> {
    answers_due: usize,
    in_open_round: VecDeque<T>,
    in_next_round: VecDeque<T>,
}

pub struct Rounds<T> {
    /// Per shard and lane, whether it was sent something since the last round was asked.
    touched: Box<[[bool; 2]]>,
    lanes: [Waiters<T>; 2],
}

impl<T> Rounds<T> {
    pub fn new(shards: usize) -> Self {
        Self {
            touched: vec![[false; 2]; shards].into(),
            lanes: std::array::from_fn(|_| Waiters {
                answers_due: 0,
                in_open_round: VecDeque::new(),
                in_next_round: VecDeque::new(),
            }),
        }
    }

    pub fn touch(&mut self, shard: ShardId) {
        self.touched[shard.index()] = [true; 2];
    }

    pub fn join(&mut self, lane: Lane, waiter: T) {
        self.lanes[lane as usize].in_next_round.push_back(waiter);
    }

    pub fn answered(&mut self, lane: Lane) {
        self.lanes[lane as usize].answers_due -= 1;
    }

    #[inline]
    pub fn can_open(&self, lane: Lane) -> bool {
        let waiters = &self.lanes[lane as usize];
        waiters.in_open_round.is_empty() && !waiters.in_next_round.is_empty()
    }

    /// Opens the next round if anyone waits for it and none is open. Returns its waiters.
    #[inline]
    pub fn open(&mut self, lane: Lane, mut ask: impl FnMut(ShardId)) -> Option<&mut VecDeque<T>> {
        if !self.can_open(lane) {
            return None;
        }
        let waiters = &mut self.lanes[lane as usize];
        mem::swap(&mut waiters.in_open_round, &mut waiters.in_next_round);
        for (shard, touched) in ShardId::all(self.touched.len()).zip(&mut self.touched) {
            if mem::take(&mut touched[lane as usize]) {
                waiters.answers_due += 1;
                ask(shard);
            }
        }
        Some(&mut waiters.in_open_round)
    }

    /// A waiter of the open round, once every shard has answered.
    #[inline]
    pub fn next_finished(&mut self, lane: Lane) -> Option<T> {
        let waiters = &mut self.lanes[lane as usize];
        (waiters.in_open_round).pop_front_if(|_| waiters.answers_due == 0)
    }
}

//! Waits until other shards have taken what was sent to them, with one question to each shard
//! however many messages and waiters there are.
//!
//! One round is open at a time. Whoever comes during a round waits for the next, since the open
//! one was asked before their messages were sent.

use std::collections::VecDeque;
use std::mem;

use super::ShardId;

pub struct Rounds<T> {
    /// Shards that were sent something since the last round was asked.
    touched: Box<[bool]>,
    answers_due: usize,
    in_open_round: VecDeque<T>,
    in_next_round: VecDeque<T>,
}

impl<T> Rounds<T> {
    pub fn new(shards: usize) -> Self {
        Self {
            touched: vec![false; shards].into(),
            answers_due: 0,
            in_open_round: VecDeque::new(),
            in_next_round: VecDeque::new(),
        }
    }

    pub fn touch(&mut self, shard: ShardId) {
        self.touched[shard.index()] = true;
    }

    pub fn join(&mut self, waiter: T) {
        self.in_next_round.push_back(waiter);
    }

    pub fn answered(&mut self) {
        self.answers_due -= 1;
    }

    pub fn can_open(&self) -> bool {
        self.in_open_round.is_empty() && !self.in_next_round.is_empty()
    }

    /// Opens the next round if anyone waits for it and none is open. Returns its waiters.
    pub fn open(&mut self, mut ask: impl FnMut(ShardId)) -> Option<&mut VecDeque<T>> {
        if !self.can_open() {
            return None;
        }
        mem::swap(&mut self.in_open_round, &mut self.in_next_round);
        for (shard, touched) in ShardId::all(self.touched.len()).zip(&mut self.touched) {
            if mem::take(touched) {
                self.answers_due += 1;
                ask(shard);
            }
        }
        Some(&mut self.in_open_round)
    }

    /// A waiter of the open round, once every shard has answered.
    pub fn next_finished(&mut self) -> Option<T> {
        self.in_open_round.pop_front_if(|_| self.answers_due == 0)
    }
}

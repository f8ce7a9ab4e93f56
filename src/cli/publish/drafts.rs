//! The messages that `freshmq pub` has yet to send, whichever source they come from.

use std::borrow::Cow;
use std::sync::mpsc::{self, TryRecvError};
use std::task::Poll;
use std::time::Duration;
use std::{io, iter, thread};

use anyhow::{Context, Result};
use csv::StringRecord;

use crate::cli::feed::{Feed, Schedule};
use crate::cli::waker::Waker;

/// Lines of input read ahead of the broker's credit.
const LINES_AHEAD_MAX: usize = 1024;

#[derive(Default)]
pub struct Draft<'a> {
    pub body: Cow<'a, str>,
    /// One for each column of the feed.
    pub values: Option<&'a StringRecord>,
    /// From the start of sending.
    pub due: Duration,
}

pub struct Drafts<'a> {
    source: Box<dyn Iterator<Item = Poll<Result<Draft<'a>>>> + 'a>,
    next: Option<Draft<'a>>,
    ended: bool,
}

impl<'a> Drafts<'a> {
    pub fn bodies(bodies: &'a [String], times: u32) -> Self {
        let bodies = (0..times).flat_map(move |_| bodies);
        Self::new(bodies.map(|body| {
            Poll::Ready(Ok(Draft {
                body: body.into(),
                ..Draft::default()
            }))
        }))
    }

    pub fn rows(feed: &'a Feed, schedule: Option<&'a Schedule>) -> Self {
        Self::new(feed.rows.iter().enumerate().map(move |(index, row)| {
            Poll::Ready(Ok(Draft {
                body: feed.text_of(row).into(),
                values: Some(&row.values),
                due: schedule.map_or(Duration::ZERO, |schedule| schedule.due[index]),
            }))
        }))
    }

    /// Reads on a thread of its own, so that heartbeats go on while the input is silent.
    pub fn standard_input(waker: Waker) -> Self {
        let (sender, lines) = mpsc::sync_channel(LINES_AHEAD_MAX);
        thread::spawn(move || {
            for (number, line) in (1u64..).zip(io::stdin().lines()) {
                let line = line.with_context(|| format!("cannot read line {number} of the input"));
                if sender.send(line).is_err() {
                    break;
                }
                waker.wake();
            }
            drop(sender);
            waker.wake();
        });
        Self::new(iter::from_fn(move || match lines.try_recv() {
            Ok(line) => Some(Poll::Ready(line.map(|line| Draft {
                body: line.into(),
                ..Draft::default()
            }))),
            Err(TryRecvError::Empty) => Some(Poll::Pending),
            Err(TryRecvError::Disconnected) => None,
        }))
    }

    fn new(source: impl Iterator<Item = Poll<Result<Draft<'a>>>> + 'a) -> Self {
        Self {
            source: Box::new(source.fuse()),
            next: None,
            ended: false,
        }
    }

    /// `None` if there is no more, or none yet.
    pub fn peek(&mut self) -> Result<Option<&Draft<'a>>> {
        if self.next.is_none() {
            match self.source.next() {
                Some(Poll::Ready(draft)) => self.next = Some(draft?),
                Some(Poll::Pending) => {}
                None => self.ended = true,
            }
        }
        Ok(self.next.as_ref())
    }

    pub fn advance(&mut self) {
        self.next = None;
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }
}

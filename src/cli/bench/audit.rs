//! What subscribers are owed: on a topic each gets every message, and on a queue one of them does.

use super::Arguments;
use super::ledger::{Faults, Ledger};
use super::queue_ledger::QueueLedger;

pub enum Audit {
    Topic(Vec<Ledger>),
    Queue(QueueLedger),
}

impl Audit {
    pub fn new(arguments: &Arguments) -> Self {
        match arguments.queue {
            Some(_) => Self::Queue(QueueLedger::new(arguments.producers)),
            None => Self::Topic(Vec::new()),
        }
    }

    pub fn add_subscriber(&mut self) {
        match self {
            Self::Topic(ledgers) => ledgers.push(Ledger::default()),
            Self::Queue(ledger) => ledger.add_consumer(),
        }
    }

    /// Notes a delivery, when `published` messages have been sent. Returns whether it is news.
    #[inline(always)]
    pub fn record(&mut self, subscriber: usize, sequence: u64, published: u64) -> bool {
        match self {
            Self::Topic(ledgers) => ledgers[subscriber].record(sequence, published),
            Self::Queue(ledger) => ledger.record(subscriber, sequence, published),
        }
    }

    pub fn record_corrupt(&mut self, subscriber: usize) {
        match self {
            Self::Topic(ledgers) => ledgers[subscriber].record_corrupt(),
            Self::Queue(ledger) => ledger.record_corrupt(),
        }
    }

    /// Deliveries so far, to all subscribers.
    pub fn delivered(&self) -> u64 {
        match self {
            Self::Topic(ledgers) => ledgers.iter().map(Ledger::received).sum(),
            Self::Queue(ledger) => ledger.received(),
        }
    }

    /// The deliveries that `published` messages must come to.
    pub fn expected(&self, published: u64) -> u64 {
        match self {
            Self::Topic(ledgers) => published * ledgers.len() as u64,
            Self::Queue(_) => published,
        }
    }

    /// The verdict, if nothing more arrives.
    pub fn faults(&self, published: u64) -> Faults {
        match self {
            Self::Topic(ledgers) => ledgers.iter().map(|each| each.faults(published)).sum(),
            Self::Queue(ledger) => ledger.faults(published),
        }
    }
}

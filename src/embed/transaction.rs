//! Sends and acknowledgements that take effect together, or not at all.

use super::handle::Handle;
use super::{Broker, Error, ErrorKind, Message, Unsettled, address};
use crate::runtime::is_shard_thread;
use crate::shard::{Flow, Work};

/// Gathers messages to publish and deliveries to accept, on any queues and topics. The broker sees
/// none of it before [`commit`](Self::commit), which also reports any mistake.
///
/// Dropping it rolls it back: nothing is published, and each of its deliveries has failed once.
/// It has no order with what is still in a [`Publisher`](super::Publisher)'s ring, so flush that
/// first if it matters.
///
/// ```
/// use freshmq::Message;
/// # let broker = freshmq::Broker::builder().shards(1).start()?;
/// # broker.publisher("queue://ORDERS")?.publish(Message::text("buy ACME"))?;
///
/// let mut orders = broker.consumer("queue://ORDERS")?;
/// let mut transaction = broker.transaction();
/// transaction.accept(orders.recv()?);
/// transaction.publish("queue://INVOICES", Message::text("1 ACME"));
/// transaction.publish("TRADES", Message::text("ACME"));
/// transaction.commit()?;
///
/// let queues = broker.counters()?.queues;
/// assert_eq!((queues["ORDERS"].settled, queues["INVOICES"].pending), (1, 1));
/// # Ok::<(), freshmq::Error>(())
/// ```
#[must_use = "dropping it rolls it back"]
pub struct Transaction<'broker> {
    broker: &'broker Broker,
    /// Its receipts stay with `deliveries` until the commit, so that a drop fails them.
    work: Work,
    deliveries: Vec<Unsettled>,
    mistake: Option<Error>,
}

impl<'broker> Transaction<'broker> {
    pub(super) fn new(broker: &'broker Broker) -> Self {
        Self {
            broker,
            work: Work::default(),
            deliveries: Vec::new(),
            mistake: None,
        }
    }

    /// Adds a message for a topic, or for `queue://NAME`.
    pub fn publish(&mut self, address: &str, message: Message) {
        let bytes_max = self.broker.config.limits.message_bytes_max;
        let mistake = match (address::target(address), message.seal(bytes_max)) {
            (Ok(route), Ok(message)) => return self.work.sends.push_back((route, message)),
            (Err(error), _) => error,
            (_, Err(failure)) => failure.into(),
        };
        self.mistake.get_or_insert(mistake);
    }

    /// Adds a delivery to accept. Deliveries of several consumers need those to have been opened
    /// with the same [`shard`](super::ConsumeOptions::shard). That is required even with one
    /// shard, so that a program behaves alike on every machine.
    pub fn accept(&mut self, delivery: Unsettled) {
        self.deliveries.push(delivery);
    }

    /// Blocks until every destination has applied it. After an error it has been rolled back.
    pub fn commit(mut self) -> Result<(), Error> {
        if let Some(mistake) = self.mistake {
            return Err(mistake);
        } else if is_shard_thread() {
            return Err(Error::of(ErrorKind::OnShard));
        }
        let desk = match (self.deliveries.first(), self.work.sends.front()) {
            (Some(first), _) => {
                self.check_beside(first)?;
                first.check()?.desk.clone()
            }
            (None, Some((route, _))) => self.broker.home_desk(route).clone(),
            (None, None) => return Ok(()),
        };
        self.work.accepts = (self.deliveries.iter_mut().map(Unsettled::take_receipt)).collect();
        Handle::open(&desk, Flow::Commit(self.work)).map(drop)
    }

    /// The engine keeps a transaction on one shard, and settles only for that shard's consumers.
    fn check_beside(&self, first: &Unsettled) -> Result<(), Error> {
        let first = first.check()?;
        if !self.broker.has_desk(&first.desk) {
            let text = "the transaction has a delivery from another broker";
            return Err(Error::invalid(text));
        }
        for delivery in &self.deliveries {
            if !delivery.check()?.shares_shard_with(first) {
                let text = "the transaction has deliveries of several consumers; \
                            open them all with the same `shard`";
                return Err(Error::invalid(text));
            }
        }
        Ok(())
    }
}

impl std::fmt::Debug for Transaction<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transaction")
            .field("sends", &self.work.sends.len())
            .field("deliveries", &self.deliveries.len())
            .finish_non_exhaustive()
    }
}

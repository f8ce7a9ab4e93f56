//! What a consumer is given, and the outcomes that settle it.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::return_path::ReturnPath;
use super::{Error, ErrorKind, Message};
use crate::engine::{Answer, Errand, Lock, LockToken, Outcome, Shown};
use crate::message::Name;
use crate::shard::{Receipt, Word};

/// A [`Message`] that a [`Consumer`](super::Consumer) has received, and that the broker keeps until
/// it hears the outcome. Dropping it is the outcome [`fail`](Self::fail).
///
/// It can be settled on any thread and in any order, and that never waits. An error says that the
/// outcome came too late, since its lock has run out or the consumer has ended, and the message has
/// gone back. One given in the last instant of a lock can still reach the shard too late.
///
/// ```
/// use freshmq::Message;
/// # let broker = freshmq::Broker::builder().shards(1).start()?;
///
/// broker.publisher("queue://ORDERS")?.publish(Message::text("buy ACME"))?;
/// let mut consumer = broker.consumer("queue://ORDERS")?;
/// consumer.recv()?.fail()?;
///
/// let again = consumer.recv()?;
/// assert_eq!((again.as_text(), again.delivery_count()), (Some("buy ACME"), 2));
/// again.accept()?;
/// # Ok::<(), freshmq::Error>(())
/// ```
#[must_use = "dropping it fails the delivery"]
pub struct Unsettled {
    message: Message,
    destination: Name,
    failures: u32,
    path: Arc<ReturnPath>,
    sequence: u64,
    lock: Option<Lock>,
    /// `None` once it has an outcome, and for a browser's copy.
    claim: Option<Claim>,
}

/// What the broker knows a delivery by.
#[derive(Clone, Copy)]
enum Claim {
    Token(u64),
    Fetched(LockToken),
}

impl Unsettled {
    /// One without a token is a deferred message.
    pub(super) fn new(shown: Shown, path: Arc<ReturnPath>, token: Option<u64>) -> Self {
        Self {
            message: shown.message.into(),
            destination: shown.destination,
            failures: shown.failures,
            sequence: shown.sequence,
            lock: shown.lock,
            claim: match token {
                Some(token) => (!path.browses).then_some(Claim::Token(token)),
                None => shown.lock.map(|lock| Claim::Fetched(lock.token)),
            },
            path,
        }
    }

    /// The name of the queue, or of the topic that a subscription got it from.
    pub fn destination(&self) -> &str {
        self.destination.as_str()
    }

    /// 1 at first, and one more for each delivery that has failed or may have. It is JMS's
    /// `JMSXDeliveryCount`.
    pub fn delivery_count(&self) -> u32 {
        self.failures + 1
    }

    /// Its number in its queue or subscription.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// When the message goes back unless it is settled, where there is a `lock-duration`.
    pub fn locked_until(&self) -> Option<SystemTime> {
        (self.lock).map(|lock| SystemTime::UNIX_EPOCH + Duration::from_millis(lock.until.0))
    }

    /// Starts its lock again, if it has one. It blocks until the queue has answered.
    pub fn renew(&mut self) -> Result<(), Error> {
        if let Some(lock) = &mut self.lock
            && let Answer::Renewed(until) = self.path.ask(Errand::Renew(vec![lock.token]))?
        {
            lock.until = until;
        }
        Ok(())
    }

    /// Removes the message.
    pub fn accept(mut self) -> Result<(), Error> {
        self.settle(Outcome::Accepted)
    }

    /// Dead-letters the message, with `reason` as its `DeadLetterErrorDescription`.
    pub fn reject(mut self, reason: &str) -> Result<(), Error> {
        self.settle(Outcome::Rejected(Some(reason.into())))
    }

    /// Gives the message back, to be sent again at once. Nothing is counted.
    pub fn release(mut self) -> Result<(), Error> {
        self.settle(Outcome::Released)
    }

    /// Uses one of the message's attempts. It comes again after the redelivery delay, or is
    /// dead-lettered if that was the last.
    pub fn fail(mut self) -> Result<(), Error> {
        self.settle(Outcome::Failed)
    }

    /// Sets the message aside, until [`Consumer::recv_deferred`](super::Consumer::recv_deferred)
    /// asks for it by its [`sequence`](Self::sequence).
    pub fn defer(mut self) -> Result<(), Error> {
        self.settle(Outcome::Deferred)
    }

    /// Says that this consumer can never take the message. The `undeliverable` setting has it
    /// deferred, dead-lettered, or left to other consumers.
    pub fn undeliverable(mut self) -> Result<(), Error> {
        self.settle(Outcome::Undeliverable)
    }

    fn settle(&mut self, outcome: Outcome) -> Result<(), Error> {
        let claim = self.claim.take().ok_or_else(copy_error)?;
        let is_late = self
            .locked_until()
            .is_some_and(|end| end <= SystemTime::now());
        // The broker may not have noticed yet, and must do what the error says.
        let outcome = if is_late { Outcome::Failed } else { outcome };
        self.path.say(match claim {
            Claim::Token(token) => Word::Settle(token..=token, outcome),
            Claim::Fetched(token) => Word::Ask(Errand::Settle(vec![token], outcome, None), None),
        })?;
        if is_late {
            Err(Error::of(ErrorKind::LockLost))
        } else {
            Ok(())
        }
    }

    /// Gives its return path, if a transaction can settle it.
    pub(super) fn check(&self) -> Result<&ReturnPath, Error> {
        match self.claim.ok_or_else(copy_error)? {
            Claim::Token(_) => Ok(&self.path),
            Claim::Fetched(_) => {
                let text = "a deferred message cannot be accepted in a transaction";
                Err(Error::invalid(text))
            }
        }
    }

    /// The caller has checked it, and now owes the outcome.
    pub(super) fn take_receipt(&mut self) -> Receipt {
        let Some(Claim::Token(token)) = self.claim.take() else {
            unreachable!("it was checked");
        };
        let consumer = self.path.line.consumer;
        Receipt { consumer, token }
    }
}

fn copy_error() -> Error {
    Error::invalid("a browser's message is a copy, and cannot be settled")
}

impl Drop for Unsettled {
    fn drop(&mut self) {
        if self.claim.is_some() {
            // If the consumer has ended, the message has gone back without this.
            let _ = self.settle(Outcome::Failed);
        }
    }
}

impl Deref for Unsettled {
    type Target = Message;

    fn deref(&self) -> &Message {
        &self.message
    }
}

impl fmt::Debug for Unsettled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unsettled")
            .field("destination", &self.destination())
            .field("delivery_count", &self.delivery_count())
            .field("message", &self.message)
            .finish()
    }
}

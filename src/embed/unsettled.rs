//! What a consumer is given, and the outcomes that settle it.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::link::Link;
use super::{Error, Message};
use crate::engine::Outcome;
use crate::message::Name;
use crate::shard::{Receipt, Word};

/// A [`Message`] that a [`Consumer`](super::Consumer) has received, and that the broker keeps until
/// it hears the outcome. Dropping it is the outcome [`fail`](Self::fail).
///
/// It can be settled on any thread and in any order, and that never waits. An error says that the
/// outcome came too late, since the consumer has ended and the message has gone back.
#[must_use = "dropping it fails the delivery"]
pub struct Unsettled {
    message: Message,
    destination: Name,
    failures: u32,
    link: Arc<Link>,
    /// `None` once it has an outcome, and for a browser's copy.
    token: Option<u64>,
}

impl Unsettled {
    pub(super) fn new(
        message: Message,
        destination: Name,
        failures: u32,
        (link, token): (Arc<Link>, u64),
    ) -> Self {
        Self {
            message,
            destination,
            failures,
            token: (!link.browses).then_some(token),
            link,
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

    /// Says that this consumer can never take the message. The `undeliverable` setting has it
    /// dead-lettered, or left to other consumers.
    pub fn undeliverable(mut self) -> Result<(), Error> {
        self.settle(Outcome::Undeliverable)
    }

    fn settle(&mut self, outcome: Outcome) -> Result<(), Error> {
        self.check()?;
        let token = self.take_receipt().token;
        self.link.say(Word::Settle(token..=token, outcome))
    }

    /// Gives its link, if it can be settled.
    pub(super) fn check(&self) -> Result<&Link, Error> {
        let text = "a browser's message is a copy, and cannot be settled";
        (self.token.map(|_| &*self.link)).ok_or_else(|| Error::Invalid(text.to_owned()))
    }

    /// The caller has checked it, and now owes the outcome.
    pub(super) fn take_receipt(&mut self) -> Receipt {
        Receipt {
            consumer: self.link.line.consumer,
            token: self.token.take().expect("it was checked"),
        }
    }
}

impl Drop for Unsettled {
    fn drop(&mut self) {
        if self.token.is_some() {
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

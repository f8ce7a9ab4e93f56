//! What a subscriber is given.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use super::{Error, Message};
use crate::message::{Name, SharedBatch};

/// A received [`Message`], and the topic it came from.
///
/// A delivery that came in a burst keeps that whole burst in memory. To keep one for long, take
/// [`into_message`](Self::into_message). The shard may hold a burst for a few milliseconds more.
///
/// ```
/// use freshmq::Message;
/// # let broker = freshmq::Broker::builder().shards(1).start()?;
///
/// let mut subscriber = broker.subscriber("PRICES.*")?;
/// broker.publisher("PRICES.FX")?.publish(Message::text("1.0842"))?;
///
/// let delivery = subscriber.recv()?;
/// assert_eq!((delivery.topic(), delivery.as_text()), ("PRICES.FX", Some("1.0842")));
/// let kept: Message = delivery.into_message();
/// # Ok::<(), freshmq::Error>(())
/// ```
#[derive(Clone)]
pub struct Delivery(Inner);

// A message and its topic, with no tag beside them: it is moved for every message received.
const _: () = assert!(size_of::<Delivery>() == size_of::<Message>() + size_of::<Name>());
const _: () = assert!(size_of::<Result<Option<Delivery>, Error>>() == size_of::<Delivery>());

#[derive(Clone)]
enum Inner {
    Own(Message, Name),
    Shared(Burst, usize),
}

/// One subscriber's hold on a batch. The outer count is that subscriber's alone, so threads that
/// read the same batch share no counter.
pub type Burst = Arc<Arc<SharedBatch>>;

impl Delivery {
    #[inline]
    pub(super) fn own(message: Message, topic: Name) -> Self {
        Self(Inner::Own(message, topic))
    }

    #[inline]
    pub(super) fn shared(burst: Burst, place: usize) -> Self {
        Self(Inner::Shared(burst, place))
    }

    /// The topic's name.
    pub fn topic(&self) -> &str {
        match &self.0 {
            Inner::Own(_, topic) => topic.as_str(),
            Inner::Shared(burst, _) => burst.topic.as_str(),
        }
    }

    /// The message alone, to keep or to publish again.
    pub fn into_message(self) -> Message {
        match self.0 {
            Inner::Own(message, _) => message,
            Inner::Shared(burst, place) => burst.messages[place].clone(),
        }
    }
}

impl Deref for Delivery {
    type Target = Message;

    #[inline]
    fn deref(&self) -> &Message {
        match &self.0 {
            Inner::Own(message, _) => message,
            Inner::Shared(burst, place) => &burst.messages[*place],
        }
    }
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delivery")
            .field("topic", &self.topic())
            .field("message", &**self)
            .finish()
    }
}

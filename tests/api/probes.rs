//! The traits that the sources do not show, as the compiler finds them: the automatic ones, and
//! those that a macro implements.

use std::marker::PhantomData;

use freshmq::*;

/// An inherent constant is chosen before a trait's, but only where its bound holds.
macro_rules! has {
    ($type:ty: $bound:path) => {{
        struct Probe<T>(PhantomData<T>);
        #[allow(dead_code, reason = "one of the two constants is not chosen")]
        trait Otherwise {
            const HAS: bool = false;
        }
        impl<T> Otherwise for Probe<T> {}
        #[allow(dead_code, reason = "one of the two constants is not chosen")]
        impl<T: $bound> Probe<T> {
            const HAS: bool = true;
        }
        <Probe<$type>>::HAS
    }};
}

/// The name of a type, that of a trait, and whether the one has the other.
pub type Finding = (&'static str, &'static str, bool);

macro_rules! automatic {
    ($($type:ident),* $(,)?) => {
        [$(
            (stringify!($type), "Send", has!($type: Send)),
            (stringify!($type), "Sync", has!($type: Sync)),
            (stringify!($type), "Unpin", has!($type: Unpin)),
        )*]
    };
}

macro_rules! into_value {
    ($($type:ty),* $(,)?) => {
        [$(("Value", concat!("From<", stringify!($type), ">"), has!(Value: From<$type>))),*]
    };
}

pub fn findings() -> Vec<Finding> {
    let automatic = automatic! {
        Broker, Builder, Bytes, ConsumeOptions, Consumer, Counters, Delivery, Error, ErrorKind,
        Eviction, Io, Message, Next, PublishError, PublishOptions, Publisher, QueueCounters,
        ShardHandle, ShardPublisher, SubscribeOptions, Subscriber, SubscriptionCounters,
        TopicCounters, TopicPolicy, Transaction, Unsettled, Value,
    };
    let values = into_value! {
        bool, char, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, &'static str, &'static [u8],
    };
    [&automatic[..], &values].concat()
}

// A task that waits on a handle can move between threads.
const _: fn(Publisher, Subscriber, Consumer) = |mut publisher, mut subscriber, mut consumer| {
    fn is_send(_: impl Future + Send) {}
    is_send(publisher.publish_async(Message::default()));
    is_send(subscriber.recv_async());
    is_send(consumer.recv_async());
};

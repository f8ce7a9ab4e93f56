//! Durable messages with a number each, and reading the numbers back.

use fe2o3_amqp::link::delivery::Delivery;
use fe2o3_amqp::{Receiver, Sender};
use fe2o3_amqp_types::messaging::{AmqpValue, Header, Message};

use crate::broker::Broker;
use crate::client::Client;

/// Follows all other messages, to show that there are no more.
const END: u64 = u64::MAX;

impl Client {
    /// Returns once the broker has confirmed them all.
    pub async fn send(&mut self, address: &str, numbers: impl IntoIterator<Item = u64>) {
        let mut sender = self.sender(address).await;
        send_all(&mut sender, numbers.into_iter().map(message)).await;
        sender.close().await.unwrap();
    }
}

/// Lengths vary with the number, so that records end anywhere in a block.
pub fn message(number: u64) -> Message<AmqpValue<String>> {
    padded(number, 21 + (number % 389) as usize)
}

pub fn padded(number: u64, bytes: usize) -> Message<AmqpValue<String>> {
    let header = Header::builder().durable(true).build();
    let mut body = number.to_string();
    body += &" ".repeat(bytes - body.len());
    Message::builder().header(header).value(body).build()
}

pub fn number(delivery: &Delivery<String>) -> u64 {
    delivery.body().split_once(' ').unwrap().0.parse().unwrap()
}

/// Sends them all before it waits for the first confirm.
pub async fn send_all(
    sender: &mut Sender,
    messages: impl IntoIterator<Item = Message<AmqpValue<String>>>,
) {
    let mut outcomes = Vec::new();
    for message in messages {
        outcomes.push(sender.send_batchable(message).await.unwrap());
    }
    for outcome in outcomes {
        let outcome = outcome.await.unwrap();
        assert!(outcome.is_accepted(), "{outcome:?}");
    }
}

pub async fn accept(receiver: &mut Receiver) -> u64 {
    let delivery = receiver.recv().await.unwrap();
    receiver.accept(&delivery).await.unwrap();
    number(&delivery)
}

/// Takes for good all that a queue holds, or the durable subscription of the client named `address`.
pub async fn drain(broker: &Broker, address: &str) -> Vec<u64> {
    let mut client = Client::connect(broker, address).await;
    // Before the receiver attaches, since attaching would make a lost subscription anew.
    client.send(address, [END]).await;
    let mut receiver = client.receiver(address).await;
    let mut numbers = Vec::new();
    loop {
        match accept(&mut receiver).await {
            END => break,
            number => numbers.push(number),
        }
    }
    receiver.detach().await.unwrap();
    client.close().await;
    numbers
}

/// Makes the durable subscription that [`drain`] reads.
pub async fn subscribe(broker: &Broker, topic: &str) {
    let mut client = Client::connect(broker, topic).await;
    client.receiver(topic).await.detach().await.unwrap();
    client.close().await;
}

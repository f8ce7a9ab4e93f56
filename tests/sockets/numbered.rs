//! A client that sends durable messages with a number each, and reads the numbers back.

use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::link::delivery::Delivery;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use fe2o3_amqp_types::definitions::ReceiverSettleMode;
use fe2o3_amqp_types::messaging::{
    AmqpValue, Header, Message, Source, TerminusDurability, TerminusExpiryPolicy,
};
use tokio::net::TcpStream;

use crate::broker::Broker;
use crate::tap::{Settlements, Tap};

/// Follows all other messages, to show that there are no more.
const END: u64 = u64::MAX;

pub struct Client {
    pub connection: ConnectionHandle<()>,
    pub session: SessionHandle<()>,
    pub settlements: Settlements,
}

impl Client {
    pub async fn connect(broker: &Broker, name: &str) -> Self {
        let stream = TcpStream::connect(&broker.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let (tap, settlements) = Tap::new(stream);
        let builder = Connection::builder().container_id(name);
        let mut connection = builder.open_with_stream(tap).await.unwrap();
        let session = Session::begin(&mut connection).await.unwrap();
        Self {
            connection,
            session,
            settlements,
        }
    }

    pub async fn sender(&mut self, address: &str) -> Sender {
        let attach = Sender::attach(&mut self.session, format!("to {address}"), address);
        attach.await.unwrap()
    }

    /// It settles second. On a topic it is this client's durable subscription, which closing ends.
    pub async fn receiver(&mut self, address: &str) -> Receiver {
        self.receiver_with(address, CreditMode::default()).await
    }

    /// With credit for a single delivery.
    pub async fn receiver_of_one(&mut self, address: &str) -> Receiver {
        let mut receiver = self.receiver_with(address, CreditMode::Manual).await;
        receiver.set_credit(1).await.unwrap();
        receiver
    }

    async fn receiver_with(&mut self, address: &str, credit: CreditMode) -> Receiver {
        let mut source = Source::builder().address(address).build();
        if address.starts_with("topic://") {
            source.durable = TerminusDurability::UnsettledState;
            source.expiry_policy = TerminusExpiryPolicy::Never;
        }
        let builder = Receiver::builder().name(address).source(source);
        let builder = builder.receiver_settle_mode(ReceiverSettleMode::Second);
        let builder = builder.credit_mode(credit);
        builder.attach(&mut self.session).await.unwrap()
    }

    /// Returns once the broker has confirmed them all.
    pub async fn send(&mut self, address: &str, numbers: impl IntoIterator<Item = u64>) {
        let mut sender = self.sender(address).await;
        send_all(&mut sender, numbers.into_iter().map(message)).await;
        sender.close().await.unwrap();
    }

    /// Returns once the broker has synced this connection's settlements.
    pub async fn close(mut self) {
        self.session.end().await.unwrap();
        self.connection.close().await.unwrap();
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

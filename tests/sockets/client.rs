//! A connection of fe2o3-amqp, with one session.

use fe2o3_amqp::connection::ConnectionHandle;
use fe2o3_amqp::link::receiver::CreditMode;
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::session::SessionHandle;
use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use fe2o3_amqp_types::definitions::ReceiverSettleMode;
use fe2o3_amqp_types::messaging::{Source, Target, TerminusDurability, TerminusExpiryPolicy};
use tokio::net::TcpStream;

use crate::broker::Broker;
use crate::tap::{Settlements, Tap};

pub struct Client {
    pub connection: ConnectionHandle<()>,
    pub session: SessionHandle<()>,
    pub settlements: Settlements,
}

impl Client {
    pub async fn connect(broker: &Broker, name: &str) -> Self {
        Self::open(&broker.address, name, None).await
    }

    /// By way of SASL, and with frames so small that most messages need several.
    pub async fn log_in(broker: &Broker, name: &str) -> Self {
        let login = SaslProfile::Plain {
            username: name.into(),
            password: "unchecked".into(),
        };
        Self::open(&broker.address, name, Some(login)).await
    }

    pub async fn open(address: &str, name: &str, login: Option<SaslProfile>) -> Self {
        let mut builder = Connection::builder().container_id(name);
        if let Some(login) = login {
            builder = builder.sasl_profile(login).max_frame_size(1024);
        }
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let (tap, settlements) = Tap::new(stream);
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

    /// A sender whose messages each name their destination.
    pub async fn relay(&mut self) -> Sender {
        let builder = Sender::builder().name("relay").target(Target::default());
        builder.attach(&mut self.session).await.unwrap()
    }

    /// It accepts what it receives, and its credit is not renewed.
    pub async fn subscriber(&mut self, address: &str, credit: u32) -> Receiver {
        let builder = Receiver::builder().name(address).source(address);
        let builder = builder.credit_mode(CreditMode::Manual).auto_accept(true);
        let mut receiver = builder.attach(&mut self.session).await.unwrap();
        receiver.set_credit(credit).await.unwrap();
        receiver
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

    /// Returns once the broker has synced this connection's settlements.
    pub async fn close(mut self) {
        self.session.end().await.unwrap();
        self.connection.close().await.unwrap();
    }
}

//! Embedded handles and remote clients on the same topics and queues. The client is fe2o3-amqp.

use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use fe2o3_amqp_types::messaging::{
    self as amqp, AmqpValue, ApplicationProperties, Body, MessageId, Properties, Source,
};
use fe2o3_amqp_types::primitives::{Binary, SimpleValue};
use freshmq::{ConsumeOptions, Io, SubscribeOptions, Value};

use crate::*;

#[test]
fn messages_pass_between_handles_and_remote_clients_on_both_drivers() {
    for io in [Io::Auto, Io::Epoll] {
        block_on(exchange(
            builder().io(io).listen("127.0.0.1:0").start().unwrap(),
        ));
    }
}

async fn exchange(broker: Broker) {
    let url = format!("amqp://{}", broker.listen_addresses()[0]);
    let connection = Connection::builder()
        .container_id("remote")
        .max_frame_size(512);
    let mut connection = connection.open(&*url).await.unwrap();
    let mut session = Session::begin(&mut connection).await.unwrap();
    let mut receiver = Receiver::attach(&mut session, "in", "topic://out")
        .await
        .unwrap();
    let mut sender = Sender::attach(&mut session, "out", "topic://keyed.in")
        .await
        .unwrap();

    // Within a frame, with a body beyond one, and with properties beyond one.
    let mut publisher = broker.publisher("out").unwrap();
    for (body_bytes, note_bytes) in [(0, 0), (5000, 10), (10, 5000)] {
        let (text, note) = ("é".repeat(body_bytes), "n".repeat(note_bytes));
        let message = Message::text(&text)
            .with_property("note", &note)
            .with_property("size", 7);
        let message = message.with_ttl(Duration::from_secs(600)).with_priority(9);
        publisher.publish_async(message).await.unwrap();
        let got = receiver.recv::<String>().await.unwrap().into_message();
        let (header, properties) = (got.header.unwrap(), got.application_properties.unwrap());
        assert_eq!((got.body, header.priority.0), (text, 9));
        assert!(
            header
                .ttl
                .is_some_and(|ms| (500_000..=600_000).contains(&ms))
        );
        assert_eq!(properties.get("note"), Some(&SimpleValue::String(note)));
        assert_eq!(properties.get("size"), Some(&SimpleValue::Int(7)));
    }
    publisher
        .publish_async(Message::new(vec![0, 255]))
        .await
        .unwrap();
    let got = receiver.recv::<Body<String>>().await.unwrap().into_body();
    assert_eq!(got.try_into_data().unwrap().next().unwrap()[..], [0, 255]);

    // A remote publisher's key is the same key as an embedded one's.
    let mut subscriber = broker
        .subscriber(SubscribeOptions::new("keyed.in").credit(1))
        .unwrap();
    let mut local = broker.publisher("keyed.in").unwrap();
    local.publish(price("Z1")).unwrap();
    local.publish(price("A1")).unwrap();
    local.flush().unwrap();
    let properties = ApplicationProperties::builder()
        .insert("TICKER", "A")
        .insert("size", 7_u16);
    let message = amqp::Message::builder().application_properties(properties.build());
    sender
        .send(message.body(AmqpValue("A2")).build())
        .await
        .unwrap();
    local.flush().unwrap();
    assert_eq!(next(&mut subscriber), "Z1");
    let got = subscriber.recv_async().await.unwrap();
    assert_eq!(
        (got.as_text(), got.property("size")),
        (Some("A2"), Some(Value::Ushort(7)))
    );

    let halves = [b"ab", b"cd"].map(|half| Binary::from(half.to_vec()));
    let properties = ApplicationProperties::builder().insert("TICKER", "B");
    let message = amqp::Message::builder().application_properties(properties.build());
    sender
        .send(message.data_batch(halves.map(amqp::Data).to_vec()).build())
        .await
        .unwrap();
    assert_eq!(subscriber.recv_async().await.unwrap().body(), &b"abcd"[..]);
}

/// Runs a test with a remote client's session, on one shard and on two.
fn with_remote(test: impl AsyncFn(&Broker, &mut fe2o3_amqp::session::SessionHandle<()>)) {
    for shards in [1, 2] {
        let broker = builder().shards(shards).listen("127.0.0.1:0");
        let broker = broker.start().unwrap();
        let url = format!("amqp://{}", broker.listen_addresses()[0]);
        block_on(async {
            let mut connection = Connection::open("remote", &*url).await.unwrap();
            test(&broker, &mut Session::begin(&mut connection).await.unwrap()).await;
        });
    }
}

#[test]
fn a_program_answers_a_remote_request_on_its_temporary_queue() {
    with_remote(async |broker, session| {
        let replies = Receiver::builder().name("replies").target("");
        let replies = replies.source(Source::builder().dynamic(true).build());
        let mut replies = replies.attach(session).await.unwrap();
        let reply_to = replies.source().clone().unwrap().address.unwrap();
        let properties = Properties::builder().message_id(7).reply_to(&reply_to);
        let request = amqp::Message::builder().properties(properties.build());
        let mut requests = Sender::attach(session, "out", "queue://ask").await.unwrap();
        let sent = requests.send(request.value("ping").build()).await;
        assert!(sent.unwrap().is_accepted());

        let mut consumer = broker.consumer("queue://ask").unwrap();
        let request = consumer.recv_async().await.unwrap();
        assert_eq!(request.reply_to(), Some(format!("queue://{reply_to}")));
        let reply = Message::text("pong").with_correlation_id(request.id().unwrap());
        let mut transaction = broker.transaction();
        transaction.publish(&request.reply_to().unwrap(), reply);
        transaction.accept(request);
        transaction.commit().unwrap();

        let reply = replies.recv::<String>().await.unwrap().into_message();
        assert_eq!(reply.body, "pong");
        let correlation_id = reply.properties.unwrap().correlation_id;
        assert_eq!(correlation_id, Some(MessageId::Ulong(7)));
    });
}

#[test]
fn a_remote_client_answers_a_programs_request_and_sees_its_headers() {
    with_remote(async |broker, session| {
        let mut replies = broker.consumer(ConsumeOptions::temporary_queue()).unwrap();
        let request = price("A1").with_id("first").with_group("desk");
        let request = request.with_reply_to(replies.address()).with_priority(8);
        let request = request.with_persistent(true).with_ttl(PATIENCE * 100);
        send_all(broker, "queue://ask", [request]);

        let mut requests = Receiver::attach(session, "in", "queue://ask")
            .await
            .unwrap();
        let request = requests.recv::<String>().await.unwrap().into_message();
        let (header, properties) = (request.header.unwrap(), request.properties.unwrap());
        assert!(header.durable && header.priority.0 == 8 && header.ttl.is_some());
        assert_eq!(properties.group_id.as_deref(), Some("desk"));
        let ticker = request
            .application_properties
            .unwrap()
            .get("TICKER")
            .cloned();
        assert_eq!(ticker, Some(SimpleValue::String("A".into())));

        let answers = Sender::attach(session, "out", properties.reply_to.unwrap());
        let mut answers = answers.await.unwrap();
        let properties = Properties::builder().correlation_id(properties.message_id.unwrap());
        let reply = amqp::Message::builder().properties(properties.build());
        answers.send(reply.value("pong").build()).await.unwrap();
        let reply = replies.recv_async().await.unwrap();
        assert_eq!(reply.as_text(), Some("pong"));
        assert_eq!(reply.correlation_id(), Some(Value::String("first")));
    });
}

#[test]
fn a_delivery_that_the_program_failed_reaches_a_remote_consumer_with_its_count() {
    with_remote(async |broker, session| {
        send(broker, "queue://work", "A1");
        let mut consumer = broker.consumer("queue://work").unwrap();
        take(&mut consumer).fail().unwrap();
        drop(consumer);
        let mut remote = Receiver::attach(session, "in", "queue://work")
            .await
            .unwrap();
        let got = remote.recv::<String>().await.unwrap().into_message();
        assert_eq!((&*got.body, got.header.unwrap().delivery_count), ("A1", 1));
    });
}

//! Embedded handles and remote clients on the same topics. The client is fe2o3-amqp.

use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use fe2o3_amqp_types::messaging::{self as amqp, AmqpValue, ApplicationProperties, Body};
use fe2o3_amqp_types::primitives::{Binary, SimpleValue};
use freshmq::{Io, SubscribeOptions, Value};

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
    let url = format!("amqp://{}", broker.addresses()[0]);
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
        .subscribe(SubscribeOptions::new("keyed.in").credit(1))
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

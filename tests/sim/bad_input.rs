//! A client's mistake ends that client's connection, with the cause, and disturbs nobody else.

use freshmq::codec::amqp::*;

use crate::harness::*;

/// Lets a publisher misbehave beside a healthy feed, and returns how it was closed.
fn closed_after(misbehave: impl FnOnce(&mut Peer)) -> Option<String> {
    let mut sim = Sim::new("");
    let (feed, fast) = (sim.publisher(TOPIC), sim.subscriber(TOPIC, AMPLE));
    let bad = sim.publisher(TOPIC);
    misbehave(&mut sim[bad]);
    sim.publish(feed, "A1 A2");
    assert_eq!(sim[fast].labels(), ["A1", "A2"]);
    assert!(sim[bad].wire().finished);
    sim.advance(ms(1000));
    assert!(sim[bad].is_dropped());
    sim[bad].closed.clone()
}

#[test]
fn a_frame_of_an_impossible_size_is_refused_from_its_first_four_bytes() {
    let framing = "amqp:connection:framing-error";
    let closed = closed_after(|bad| bad.write(&[0x7f, 0xff, 0xff, 0xff]));
    assert_error(&closed, framing, "exceeds the limit of 131072");
    let closed = closed_after(|bad| bad.write(&[0, 0, 0, 3]));
    assert_error(&closed, framing, "smaller");
}

#[test]
fn a_length_that_lies_in_a_performative_is_a_decode_error() {
    let frame = [0, 0, 0, 14, 2, 0, 0, 0, 0x00, 0x53, 0x13, 0xc0, 200, 9];
    let closed = closed_after(|bad| bad.write(&frame));
    assert_error(&closed, "amqp:decode-error", "bytes");
}

#[test]
fn a_length_that_lies_anywhere_in_a_message_reaches_no_subscriber() {
    let honest = Price::new("A9").to("here").encode();
    for text in ["A9", "TICKER", "here"] {
        let mut lying = honest.clone();
        let place = lying
            .windows(text.len())
            .position(|at| at == text.as_bytes());
        lying[place.unwrap() - 1] = 250;
        let closed = closed_after(|bad| bad.send_encoded(&lying, false));
        assert_error(&closed, "amqp:decode-error", "bytes");
    }
}

#[test]
fn a_body_nested_too_deeply_is_refused() {
    let nested = |depth| {
        let list = (0..depth).fold(vec![0x40], |inner, _| {
            [&[0xc0, inner.len() as u8 + 1, 1], &inner[..]].concat()
        });
        [&[0x00, 0x53, 0x77], &list[..]].concat()
    };
    assert!(scan(&nested(64)).is_ok());
    let closed = closed_after(|bad| bad.send_encoded(&nested(65), false));
    assert_error(&closed, "amqp:decode-error", "more than 64 deep");
}

#[test]
fn frames_for_what_does_not_exist_or_already_does_are_refused() {
    let stray = Detach {
        handle: 7,
        ..Detach::default()
    };
    let closed = closed_after(|bad| bad.write_with(|out| write_frame(out, 0, &stray)));
    assert_error(&closed, "amqp:session:unattached-handle", "7");
    let closed = closed_after(|bad| bad.write_with(|out| write_frame(out, 9, &stray)));
    assert_error(&closed, "amqp:illegal-state", "channel 9");
    let closed = closed_after(|bad| bad.attach(&sender(Some(TOPIC))));
    assert_error(&closed, "amqp:session:handle-in-use", "0");
    let closed = closed_after(|bad| bad.transfer(&Transfer::default(), &[]));
    assert_error(&closed, "amqp:invalid-field", "delivery id");
}

#[test]
fn silence_before_login_is_closed_with_an_error() {
    let mut sim = Sim::new("");
    let [silent, header_only, in_sasl] = [(); 3].map(|()| sim.socket(0));
    sim[header_only].write(&AMQP_HEADER);
    sim[in_sasl].write(&SASL_HEADER);
    sim.advance(ms(9_000));
    // Heartbeats buy no time before login.
    sim[header_only].write(&EMPTY_FRAME);
    sim.advance(ms(999));
    assert!(!sim[silent].wire().finished);
    sim.advance(ms(1));
    assert!(sim[silent].wire().finished);
    let condition = "amqp:resource-limit-exceeded";
    assert_error(&sim[header_only].closed, condition, "`login-timeout`");
    assert_eq!(sim[in_sasl].sasl_outcome, Some(SaslCode::SystemTemporary));
}

#[test]
fn another_protocol_is_told_which_one_is_spoken_here() {
    let mut sim = Sim::new("");
    let peer = sim.socket(0);
    sim[peer].reads = false;
    sim[peer].write(b"AMQP\0\0\x09\x01");
    sim.run();
    assert!(sim[peer].wire().to_peer.iter().take(8).eq(&AMQP_HEADER));
    assert!(sim[peer].wire().finished);
}

#[test]
fn a_message_over_the_limit_ends_its_link_before_it_has_all_arrived() {
    let mut sim = Sim::with_limits("message-bytes-max = '100KiB'", "");
    let feed = sim.publisher(TOPIC);
    let part = Transfer {
        delivery_id: Some(sim[feed].start_delivery()),
        more: true,
        ..Transfer::default()
    };
    for _ in 0..3 {
        sim[feed].transfer(&part, &[0; 60_000]);
    }
    sim.run();
    let condition = "amqp:link:message-size-exceeded";
    assert_error(&sim[feed].detached, condition, "`message-bytes-max`");
    assert_eq!(sim[feed].closed, None);
}

#[test]
fn unfinished_messages_on_many_links_share_one_limit() {
    let mut sim = Sim::with_limits("message-bytes-max = '1KiB'", "");
    let feed = sim.publisher(TOPIC);
    for _ in 1..8 {
        let link = sim.link(feed);
        sim[link].attach(&sender(Some(TOPIC)));
        sim.run();
        let part = Transfer {
            delivery_id: Some(sim[link].handle),
            more: true,
            ..Transfer::default()
        };
        sim[link].transfer(&part, &[0; 1000]);
    }
    sim.run();
    assert_error(
        &sim[feed].closed,
        "amqp:resource-limit-exceeded",
        "unfinished",
    );
}

#[test]
fn a_connection_has_only_so_many_links() {
    let mut sim = Sim::with_limits("handles-max = 1", "");
    let feed = sim.publisher(TOPIC);
    sim.attach_beside(feed, &sender(Some(TOPIC)));
    assert_error(
        &sim[feed].closed,
        "amqp:resource-limit-exceeded",
        "`handles-max`",
    );
}

#[test]
fn a_client_that_asks_for_replies_and_reads_none_is_no_longer_read() {
    let mut sim = Sim::new("");
    let deaf = sim.subscriber(TOPIC, 0);
    sim[deaf].reads = false;
    sim[deaf].wire().capacity = 1 << 16;
    let echo = Flow {
        handle: Some(0),
        echo: true,
        ..Flow::default()
    };
    sim[deaf].write_with(|out| (0..100_000).for_each(|_| write_frame(out, 0, &echo)));
    sim.run();
    assert!(!sim[deaf].wire().to_broker.is_empty());
    sim[deaf].reads = true;
    sim.run();
    assert!(sim[deaf].wire().to_broker.is_empty());
}

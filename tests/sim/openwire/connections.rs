//! Greeting, logging in and out, keep-alives, and what is refused outright.

use super::*;

#[test]
fn the_broker_turns_off_all_but_the_loose_encoding_and_names_itself() {
    let mut sim = Sim::new("");
    let client = Client::connect(&mut sim, 0, "desk");
    let options = Map::decode(&client.options).unwrap();
    for name in [
        "TightEncodingEnabled",
        "CacheEnabled",
        "SizePrefixDisabled",
        "StackTraceEnabled",
    ] {
        assert_eq!(options.get(name), Some(Primitive::Bool(false)), "{name}");
    }
    assert_eq!(client.broker.as_deref(), Some("freshmq"));
}

#[test]
fn versions_before_ten_are_refused_by_number() {
    let mut sim = Sim::new("");
    for (version, is_refused) in [(9, true), (10, false), (11, false), (13, false)] {
        let mut client = Client::socket(&mut sim, 0, "desk");
        client.greet(&mut sim, version, 0);
        assert_eq!(client.is_closed(&mut sim), is_refused);
        assert_eq!(client.errors.concat().contains("version 9"), is_refused);
    }
}

#[test]
fn before_its_login_a_client_can_open_nothing_and_send_little() {
    let mut sim = Sim::with_queue("");
    type Attempt = fn(&mut Client, &mut Sim) -> String;
    let attempts: [(&str, Attempt); 4] = [
        ("ProducerInfo cannot come before", |client, sim| {
            client.produce(sim, Some(QUEUE), 0)
        }),
        ("Message cannot come before", |client, sim| {
            client.send(sim, QUEUE, "A1")
        }),
        ("network connections", |client, sim| {
            client.call(sim, BrokerInfo::default())
        }),
        ("exceeds the limit of 16384", |client, sim| {
            client.padding = 20_000;
            client.send(sim, QUEUE, "A1")
        }),
    ];
    for (words, attempt) in attempts {
        let mut client = Client::socket(&mut sim, 0, "desk");
        client.greet(&mut sim, 12, 0);
        let answer = attempt(&mut client, &mut sim);
        assert!(answer.contains(words), "{answer}");
        assert!(client.is_closed(&mut sim));
    }
    assert_eq!(sim.existing(), "");
}

#[test]
fn a_client_may_log_in_late_only_while_it_sends_keep_alives() {
    let mut sim = Sim::new("");
    let [mut lazy, mut mute] = [30_000, 0].map(|silence_ms| {
        let mut client = Client::socket(&mut sim, 0, "desk");
        client.greet(&mut sim, 12, silence_ms);
        client
    });
    for _ in 0..10 {
        sim.advance(seconds(10));
        assert!(mute.is_closed(&mut sim));
        lazy.tell(&mut sim, Command::KeepAliveInfo);
    }
    assert_eq!(lazy.call(&mut sim, lazy.login()), OK);
}

#[test]
fn the_lower_of_the_two_timeouts_sets_the_keep_alives_and_ends_a_silent_client() {
    for (asked_ms, agreed_ms) in [(3000, 3000), (90_000, 6000)] {
        let mut sim = Sim::with_limits("idle-timeout = '6s'", "");
        let mut client = Client::socket(&mut sim, 0, "desk");
        client.greet(&mut sim, 12, asked_ms);
        client.call(&mut sim, client.login());
        let agreed = Map::decode(&client.options)
            .unwrap()
            .get("MaxInactivityDuration");
        assert_eq!(agreed, Some(Primitive::Long(agreed_ms)));
        sim.advance(ms(agreed_ms as u64 - 1));
        assert!(!client.is_closed(&mut sim));
        assert_eq!(client.keep_alives, 2);
        sim.advance(ms(1));
        assert!(client.is_closed(&mut sim));
    }
}

#[test]
fn only_a_keep_alive_that_asks_for_one_is_answered() {
    let mut sim = Sim::new("");
    let mut client = Client::reader(&mut sim);
    client.tell(&mut sim, Command::KeepAliveInfo);
    assert_eq!(client.call(&mut sim, Command::KeepAliveInfo), WAITING);
    assert_eq!(client.keep_alives, 1);
}

#[test]
fn a_client_id_is_unique_across_protocols_and_a_refused_client_can_try_another() {
    let mut sim = Sim::new("");
    sim.sole_client(0, "desk");
    let mut client = Client::socket(&mut sim, 1, "desk");
    client.greet(&mut sim, 12, 0);
    let mut login = client.login();
    assert_thrown(
        &client.call(&mut sim, login),
        "InvalidClientIDException",
        "client id",
    );
    login.client_id = Some("other".into());
    assert_eq!(client.call(&mut sim, login), OK);

    let mut rival = Client::socket(&mut sim, 2, "other");
    rival.greet(&mut sim, 12, 0);
    assert_thrown(
        &rival.call(&mut sim, rival.login()),
        "InvalidClientIDException",
        "",
    );
    let amqp = sim.sole_client(0, "other");
    assert_error(&sim[amqp].closed, "amqp:invalid-field", "client id");
    assert!(!client.is_closed(&mut sim));
}

#[test]
fn a_logout_frees_everything_before_it_is_answered_and_the_socket_can_log_in_again() {
    let mut sim = Sim::with_queue("");
    let mut client = Client::reader(&mut sim);
    client.consume(&mut sim, QUEUE, 5);
    client.change(&mut sim, DestinationOperation::Add, "temp-queue://reader:1");
    client.send(&mut sim, QUEUE, "A1");
    sim.frozen = Some(HOME);
    let logout = ObjectId::Connection(client.connection_id());
    assert_eq!(client.remove(&mut sim, logout, ""), WAITING);
    sim.frozen = None;
    assert_eq!(client.last_answer(&mut sim), OK);
    sim.assert_nobody_is_left();

    assert_eq!(client.call(&mut sim, client.login()), OK);
    client.consume(&mut sim, QUEUE, 5);
    assert_eq!(client.got(&mut sim), "A1 A1");
}

#[test]
fn a_shutdown_is_announced_and_is_no_error() {
    let mut sim = Sim::new("");
    let mut client = Client::reader(&mut sim);
    sim.stop();
    assert!(client.is_closed(&mut sim) && client.is_shut_down);
    assert_eq!(client.errors, [""; 0]);
}

#[test]
fn a_connection_can_open_only_so_much() {
    let mut sim = Sim::with_entries("handles-max = 3", "", "");
    let mut client = Client::reader(&mut sim);
    let both = client.consume(&mut sim, "queue://a,b", 1);
    assert_eq!(
        client.change(&mut sim, DestinationOperation::Add, "temp-queue://t"),
        OK
    );
    let refusal = client.produce(&mut sim, None, 0);
    assert_thrown(&refusal, "ResourceAllocationException", "handles-max");
    client.close_consumer(&mut sim, both, "");
    assert_eq!(client.produce(&mut sim, None, 0), OK);
    (0..4).for_each(|_| client.begin(&mut sim));
    assert_eq!(client.errors.len(), 1);
    assert_thrown(
        &client.errors[0],
        "ResourceAllocationException",
        "open transactions",
    );
}

#[test]
fn a_client_that_reads_no_answers_is_no_longer_read() {
    let mut sim = Sim::new("");
    let mut client = Client::reader(&mut sim);
    sim[client.peer].wire().capacity = 1;
    for _ in 0..150_000 {
        client.write(&mut sim, Command::FlushCommand, true);
    }
    sim.run();
    assert!(client.unread_bytes(&sim) > 0);
    sim[client.peer].wire().capacity = usize::MAX;
    assert_eq!(client.last_answer(&mut sim), OK);
}

#[test]
fn where_there_are_users_a_login_cannot_be_put_off() {
    let mut sim = Sim::with_config(3, 2, "[[access-key]]\nname = 'ann'\nsecret = 'sesame'");
    let mut lazy = Client::socket(&mut sim, 0, "lazy");
    lazy.greet(&mut sim, 12, 30_000);
    sim.advance(seconds(10));
    assert!(lazy.is_closed(&mut sim));
}

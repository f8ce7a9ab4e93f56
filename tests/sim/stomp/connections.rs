//! From CONNECT to DISCONNECT or ERROR.

use super::client::*;
use crate::harness::*;

#[test]
fn the_newest_common_version_is_agreed_and_none_is_an_error() {
    let mut sim = Sim::new("");
    for (connect, version) in [
        ("CONNECT", "1.0"),
        ("STOMP|accept-version:1.0,1.1", "1.1"),
        ("CONNECT|accept-version:1.2,1.1,2.0", "1.2"),
        ("CONNECT|accept-version:2.0", "1.0,1.1,1.2"),
    ] {
        let mut client = Stomp::new(&mut sim, 0, false);
        let expected = if version.len() == 3 {
            "CONNECTED"
        } else {
            "ERROR"
        };
        assert_eq!(client.say(&mut sim, connect), expected);
        assert_eq!(client.heard[0].get("version"), Some(version));
    }
}

#[test]
fn a_client_may_say_everything_at_once_or_a_byte_at_a_time() {
    let script = [
        frame("CONNECT|accept-version:1.2|client-id:a", ""),
        frame("SUBSCRIBE|id:1|destination:/temp-topic/t|receipt:1", ""),
        frame("BEGIN|transaction:t", ""),
        frame(&format!("SEND|{ORDERS}|transaction:t|receipt:2"), "A1"),
        frame("COMMIT|transaction:t|receipt:3", ""),
        frame(&format!("SEND|{ORDERS}"), "A2"),
        frame("DISCONNECT|receipt:4", ""),
    ];
    for (step, is_tunnelled) in [(1, false), (1, true), (9999, false), (9999, true)] {
        let mut sim = Sim::with_handling("");
        let mut client = Stomp::new(&mut sim, 0, is_tunnelled);
        for piece in script.join(&b"\r\n"[..]).chunks(step) {
            client.write(&mut sim, piece.into());
            sim.run();
        }
        assert_eq!(client.got(&mut sim), "CONNECTED ok:1 ok:2 ok:3 ok:4");
        assert!(sim[client.peer].wire().finished);
        assert_eq!(sim.collect(QUEUE), "A1 A2");
        sim.assert_nobody_is_left();
    }
}

#[test]
fn a_client_id_is_free_again_once_its_disconnect_is_confirmed() {
    let mut sim = Sim::new("");
    let mut first = Stomp::connect(&mut sim, "|client-id:desk");
    let mut second = Stomp::new(&mut sim, 0, false);
    second.say(&mut sim, "CONNECT|client-id:desk");
    second.assert_closed(&mut sim, "another connection has this client id");
    let jms = sim.sole_client(1, "desk");
    assert!(sim[jms].closed.is_some());
    assert_eq!(first.say(&mut sim, "DISCONNECT|receipt:1"), "ok:1");
    Stomp::connect(&mut sim, "|client-id:desk");
}

#[test]
fn a_login_needs_an_access_key_if_there_are_any() {
    let mut sim = Sim::with_limits("[[access-key]]\nname = 'root'\nsecret = 'a:b\\n'", "");
    let mut stranger = Stomp::new(&mut sim, 0, false);
    assert_eq!(stranger.say(&mut sim, "CONNECT|login:root"), "ERROR");
    Stomp::connect(&mut sim, "|login:root|passcode:a:b\\n");
}

#[test]
fn heart_beats_go_both_ways_at_the_clients_periods() {
    for is_tunnelled in [false, true] {
        let mut sim = Sim::new("");
        let client = Stomp::new(&mut sim, 0, is_tunnelled);
        let mut client = client.connected(&mut sim, "|heart-beat:3000,1000");
        assert_eq!(client.heard[0].get("heart-beat"), Some("1000,3000"));
        for second in 1..=10 {
            client.write(&mut sim, b"\n".into());
            sim.advance(seconds(1));
            assert_eq!(client.got(&mut sim), "");
            assert!(client.beats >= second);
        }
        sim.advance(ms(4999));
        assert_eq!(client.got(&mut sim), "");
        sim.advance(ms(1));
        client.assert_closed(&mut sim, "heart-beat");
    }
}

#[test]
fn a_client_of_1_0_owes_no_heart_beats_whatever_it_offers() {
    let mut sim = Sim::new("");
    let mut client = Stomp::new(&mut sim, 0, false);
    assert_eq!(
        client.say(&mut sim, "CONNECT|heart-beat:1000,2000"),
        "CONNECTED"
    );
    assert_eq!(client.heard[0].get("heart-beat"), Some("2000,0"));
    sim.advance(seconds(60));
    assert_eq!(client.got(&mut sim), "");
}

#[test]
fn a_client_without_heart_beats_may_be_silent_but_not_before_its_login() {
    let mut sim = Sim::new("");
    let mut quiet = Stomp::connect(&mut sim, "");
    let mut slow = Stomp::new(&mut sim, 0, false);
    sim.advance(seconds(9));
    slow.write(&mut sim, b"CONNECT\n".into());
    sim.advance(seconds(1));
    slow.assert_closed(&mut sim, "`login-timeout`");
    sim.advance(seconds(3600));
    assert_eq!((&*quiet.got(&mut sim), quiet.beats), ("", 0));
}

#[test]
fn little_is_taken_before_a_login() {
    let mut sim = Sim::new("");
    for (start, words) in [
        (
            format!("CONNECT\na:{}", "x".repeat(16 << 10)),
            "16384 bytes",
        ),
        (format!("CONNECT\n{}", "a:\n".repeat(101)), "100 headers"),
        ("CONNECT\ncontent-length:9\n\n".to_owned(), "a body"),
    ] {
        let mut client = Stomp::new(&mut sim, 0, false);
        client.write(&mut sim, start.into());
        client.assert_closed(&mut sim, words);
    }
}

#[test]
fn a_mistake_is_answered_with_its_cause_and_its_receipt() {
    let mut sim = Sim::with_limits("handles-max = 2\nmessage-bytes-max = '1KiB'", "");
    let large = format!("SEND|{ORDERS}|a:{}", "x".repeat(1024));
    for (text, words) in [
        ("SEND", "`destination`"),
        ("SEND|destination:/topic/a.*", "wildcard"),
        ("SEND|destination:a|destination-type:BOTH", "ANYCAST or"),
        ("SEND|destination:a|priority:high", "`priority`"),
        ("SEND|destination:a|transaction:t", "no open transaction"),
        ("SEND|destination:/remote-temp-queue/a", "no such temporary"),
        (&large, "`message-bytes-max`"),
        ("SUBSCRIBE|destination:a|ack:never", "`ack` must be"),
        ("SUBSCRIBE|destination:a|selector:a >", ""),
        ("SUBSCRIBE|destination:a|activemq.prefetchSize:x", "number"),
        ("SUBSCRIBE|destination:/queue/a.>", "/topic/PATTERN"),
        (
            "SUBSCRIBE|destination:/topic/a|browser:true",
            "only a queue",
        ),
        ("SUBSCRIBE|destination:a,b,c", "`handles-max`"),
        ("UNSUBSCRIBE", "`id`"),
        ("ACK|id:7", "waits to be acknowledged"),
        ("COMMIT|transaction:t", "no open transaction"),
        ("CONNECT", "already connected"),
        ("MESSAGE", "only a broker"),
    ] {
        let mut client = Stomp::connect(&mut sim, "");
        let answer = client.say(&mut sim, &format!("{text}|receipt:a\\nb"));
        assert!(answer.starts_with("ERROR:a"), "{text}: {answer}");
        client.assert_closed(&mut sim, words);
        sim.assert_nobody_is_left();
    }
}

#[test]
fn stopping_tells_every_client() {
    let mut sim = Sim::new("");
    let clients = [false, true].map(|own| Stomp::new(&mut sim, 0, own).connected(&mut sim, ""));
    sim.stop();
    for mut client in clients {
        client.assert_closed(&mut sim, "shutting down");
    }
}

#[test]
fn a_client_that_asks_for_receipts_and_reads_none_is_no_longer_read() {
    let mut sim = Sim::new("");
    let mut deaf = Stomp::connect(&mut sim, "");
    sim[deaf.peer].wire().capacity = 1 << 16;
    let request = frame(
        &format!("UNSUBSCRIBE|id:1|receipt:{}", "x".repeat(9999)),
        "",
    );
    deaf.write(&mut sim, request.repeat(300));
    sim.run();
    assert!(!sim[deaf.peer].wire().to_broker.is_empty());
    assert_eq!(deaf.got(&mut sim).split(' ').count(), 300);
}

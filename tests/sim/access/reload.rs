//! What a reload does to those who are connected.

use super::*;

fn with_rights(rights: &str) -> String {
    config(&(key("ann") + &grant("'>'", &format!("create = 'ann'; {rights}"))))
}

#[test]
fn a_user_who_is_removed_or_has_a_new_password_is_disconnected() {
    for way in Way::ALL {
        for ann in [String::new(), key("ann").replace(PASSWORD, "another")] {
            let mut sim = broker(&key("ann"));
            let [mut gone, mut kept] = ["ann", "root"].map(|own| way.log_in(&mut sim, 0, own));
            sim.reload(&config(&ann));
            let ending = gone.ending(&mut sim).unwrap();
            assert!(ending.starts_with(way.sign(true)) && ending.contains("users have changed"));
            assert!(sim[gone.peer()].wire().finished);
            assert_eq!(kept.send(&mut sim, QUEUE, "A1"), Ok(()));
        }
    }
}

#[test]
fn a_consumer_that_loses_its_right_is_closed_and_gives_its_messages_back() {
    for way in Way::LOGINS {
        for address in [QUEUE, TOPIC] {
            let mut sim = Sim::with_config(3, 2, &with_rights("consume = 'ann'"));
            let mut client = way.log_in(&mut sim, SUBSCRIBERS, "ann");
            client.consume(&mut sim, address).unwrap();
            root(&mut sim).send(&mut sim, address, "A1").unwrap();
            sim.reload(&with_rights("consume = 'ann'; send = 'ann'"));
            assert_eq!(client.ending(&mut sim), None);
            sim.reload(&with_rights("send = 'ann'"));
            root(&mut sim).send(&mut sim, address, "A2").unwrap();
            assert!(client.ending(&mut sim).is_some(), "{way:?}");
            assert_eq!(client.received(&mut sim), "A1");
            assert_eq!(sim.totals().queues.in_flight, 0);
            if address == TOPIC {
                assert_eq!(sim.row("prices").counters.entered, 1, "{way:?}");
            }
        }
    }
}

#[test]
fn an_open_producer_follows_its_right_both_ways() {
    for target in [Some(QUEUE), None] {
        let mut sim = Sim::with_config(3, 2, &with_rights("send = 'ann'"));
        let peer = Way::Amqp.log_in(&mut sim, 0, "ann").peer();
        sim.act(peer, |own| own.attach(&sender(target)));
        for (rights, outcome) in [
            ("send = 'ann'", "accepted"),
            ("", UNAUTHORIZED),
            ("send = '*'", "accepted"),
        ] {
            sim.reload(&with_rights(rights));
            sim.send(peer, Price::new("A1").to(QUEUE));
            assert_error(&sim[peer].last_outcome(), outcome, "");
        }
        assert_eq!(sim.counters_of(QUEUE).entered, 2);
    }
}

#[test]
fn the_first_users_shut_out_those_who_came_in_without_a_login() {
    let mut sim = Sim::with_config(3, 2, "");
    let mut early = Way::LOGINS.map(|way| way.try_log_in(&mut sim, 0, ("root", "any")).unwrap());
    sim.reload(&config(""));
    assert!(early.iter_mut().all(|own| own.ending(&mut sim).is_some()));
}

//! Locks and deferral.

use std::time::SystemTime;

use freshmq::ConsumeOptions;

use crate::*;

const WORK: &str = "queue://work";

fn locked(duration: &str) -> String {
    format!("[[queue]]\nmatch = 'work'\nlock-duration = '{duration}'")
}

#[test]
fn a_deferred_message_is_received_by_its_number_and_takes_every_outcome() {
    on_every_shard("", |broker, shard| {
        send(broker, WORK, "A1 A2");
        let mut consumer = broker
            .consumer(ConsumeOptions::new(WORK).shard(shard))
            .unwrap();
        let first = take(&mut consumer);
        let sequence = first.sequence();
        assert_eq!(first.locked_until(), None);
        first.defer().unwrap();
        assert_eq!(accept(&mut consumer, 1), "A2");
        consumer.recv_deferred(sequence).unwrap().release().unwrap();
        consumer.recv_deferred(sequence).unwrap().fail().unwrap();
        let mut again = consumer.recv_deferred(sequence).unwrap();
        assert_eq!((again.as_text(), again.delivery_count()), (Some("A1"), 3));
        again.renew().unwrap();
        again.accept().unwrap();
        assert_eq!(kind(consumer.recv_deferred(sequence)), ErrorKind::NotFound);
        let queue = counters_of(broker, "work");
        assert_eq!(
            (
                queue.settled,
                queue.defers,
                queue.deferred,
                queue.abandons_by_client
            ),
            (2, 1, 0, 1)
        );
    });
}

#[test]
fn renewing_moves_the_end_of_a_lock() {
    on_every_shard(&locked("5m"), |broker, shard| {
        send(broker, WORK, "A1");
        let mut consumer = broker
            .consumer(ConsumeOptions::new(WORK).shard(shard))
            .unwrap();
        let mut delivery = take(&mut consumer);
        let first = delivery.locked_until().unwrap();
        assert!(first > SystemTime::now() + PATIENCE);
        while delivery.locked_until() == Some(first) {
            delivery.renew().unwrap();
        }
        assert!(delivery.locked_until() > Some(first));
        delivery.accept().unwrap();
    });
}

#[test]
fn whatever_comes_after_the_lock_is_told_that_it_is_lost() {
    let policy = format!("{}\nattempts-max = 'unlimited'", locked("5ms"));
    on_every_shard(&policy, |broker, shard| {
        send(broker, WORK, "A1");
        let mut consumer = broker
            .consumer(ConsumeOptions::new(WORK).shard(shard))
            .unwrap();
        // Each comes only once the one before has lost its lock.
        let [mut first, second, _third] = [(); 3].map(|()| take(&mut consumer));
        assert_eq!(kind(first.renew()), ErrorKind::LockLost);
        assert_eq!(kind(first.accept()), ErrorKind::LockLost);
        let mut transaction = broker.transaction();
        transaction.accept(second);
        assert_eq!(kind(transaction.commit()), ErrorKind::LockLost);
        let queue = counters_of(broker, "work");
        assert!(
            queue.settled == 0 && queue.abandons_by_lock >= 2,
            "{queue:?}"
        );
    });
}

#[test]
fn policies_keep_to_the_files_longest_lock_and_can_have_no_access_key() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let start = |max: &str, policies: &str| {
        let text = format!("data = false\nshards = 1\n[limits]\nlock-duration-max = '{max}'");
        std::fs::write(&file, text).unwrap();
        let builder = freshmq::Builder::from_file(file.path()).unwrap();
        let started = builder.without_listeners().policies(policies).start();
        started.err().map(|error| error.to_string())
    };
    assert_eq!(start("10m", &locked("10m")), None);
    assert!(
        start("1s", &locked("2s"))
            .unwrap()
            .contains("longer than 1s")
    );
    let refusal = start("1s", "[[access-key]]\nname = 'a'\nsecret = 'hunter2'").unwrap();
    assert!(refusal.contains("`access-key` is outside") && !refusal.contains("hunter2"));
}

//! A subscriber's options, the properties that the broker sets and reads, and what `sub` prints.

use freshmq::config::FeedOption;
use freshmq::engine::{DELETE_PROPERTY, LETTER_STAMPS, SKIPPED_PROPERTY, SNAPSHOT_PROPERTY};

use super::{Lines, assert_snapshot, fields};
use crate::process::Broker;

#[test]
fn what_clients_ask_for_and_get_is_as_promised() {
    let options = FeedOption::NAMED.iter();
    let mut lines: Lines =
        (options.map(|(name, _)| format!("a subscriber may ask for {name}"))).collect();
    let marks = [DELETE_PROPERTY, SKIPPED_PROPERTY, SNAPSHOT_PROPERTY];
    lines.extend(marks.map(|name| format!("a feed's message may have {name}")));
    lines.extend(LETTER_STAMPS.map(|name| format!("a dead letter may have {name}")));

    let broker = Broker::start("[[topic]]\nmatch = 'T'\nretain = true");
    for address in ["T", "queue://Q"] {
        let message = [address, "a", "--ttl=1h", "--persistent", "--group=g"];
        broker.publish(&message).exits_with(0);
    }
    broker.read(&["queue://Q", "--count=1", "--outcome=fail"]);
    for source in ["T?skips=true", "queue://Q"] {
        let message = broker.sub(&[source, "--count=1", "--json"]).json();
        lines.extend(fields("sub --json prints", &message));
    }
    assert_snapshot("messages", &lines);
}

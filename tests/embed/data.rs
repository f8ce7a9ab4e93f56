//! A broker with a data directory.

use freshmq::ConsumeOptions;

use crate::*;

#[test]
fn a_data_directory_keeps_persistent_messages_and_subscriptions_for_the_next_broker() {
    let directory = tempfile::tempdir().unwrap();
    let start = |shards| {
        Broker::builder()
            .shards(shards)
            .data(directory.path())
            .start()
    };
    let desk = || ConsumeOptions::new("news").durable("desk");
    let first = start(2).unwrap();
    drop(first.consumer(desk()).unwrap());
    for address in ["queue://orders", "news"] {
        let labels = ["A1", "b2", "C3", "D4"].into_iter();
        let messages = labels.map(|label| price(label).with_persistent(label != "b2"));
        send_all(&first, address, messages);
    }
    let mut orders = first.consumer("queue://orders").unwrap();
    assert_eq!(accept(&mut orders, 1), "A1");
    drop(orders);
    assert_says(&start(1).unwrap_err(), ErrorKind::InUse, "in use by");
    first.shutdown();

    let second = start(3).unwrap();
    assert_eq!(counters_of(&second, "orders").pending, 2);
    let mut orders = second.consumer("queue://orders").unwrap();
    let both = [take(&mut orders), take(&mut orders)];
    assert_eq!(
        both.each_ref().map(|each| each.as_text().unwrap()),
        ["C3", "D4"]
    );
    assert_eq!(accept(&mut second.consumer(desk()).unwrap(), 3), "A1 C3 D4");
}

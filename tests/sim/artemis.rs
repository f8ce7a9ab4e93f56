//! Addresses, queues and diverts as a `broker.xml` defines them.

use crate::harness::*;

/// The address `orders` has these queues, and a divert that copies to `audit`.
fn broker(queues: &str) -> Sim {
    let config = format!(
        "<core><addresses><address name='orders'>{queues}</address></addresses>
         <diverts><divert name='copy'>
           <address>orders</address><forwarding-address>audit</forwarding-address>
         </divert></diverts></core>"
    );
    Sim::with_config(3, 2, &config)
}

fn selecting(queue: &str, ticker: char) -> String {
    format!("<queue name='{queue}'><filter string=\"TICKER = '{ticker}'\"/></queue>")
}

fn routed<const N: usize>(mut sim: Sim, address: &str, queues: [&str; N]) -> [String; N] {
    let feed = sim.publisher(address);
    sim.publish(feed, "A1 B1 C1");
    queues.map(|name| sim.collect(&*format!("queue://{name}")))
}

#[test]
fn an_anycast_address_drops_what_no_queue_selects_and_diverts_all() {
    let queues = selecting("orders", 'A') + &selecting("b", 'B');
    let sim = broker(&format!("<anycast>{queues}</anycast>"));
    let found = routed(sim, "queue://orders", ["orders", "b", "audit"]);
    assert_eq!(found, ["A1", "B1", "A1 B1 C1"]);
}

#[test]
fn the_namesake_of_an_anycast_address_has_what_the_others_leave() {
    let queues = selecting("b", 'B');
    let sim = broker(&format!(
        "<anycast><queue name='orders'/>{queues}</anycast>"
    ));
    let found = routed(sim, "queue://orders", ["orders", "b", "audit"]);
    assert_eq!(found, ["A1 C1", "B1", "A1 B1 C1"]);
}

#[test]
fn a_multicast_address_copies_to_each_queue_and_is_diverted_once() {
    let queues = selecting("b", 'B');
    let sim = broker(&format!(
        "<multicast><queue name='orders'/>{queues}</multicast>"
    ));
    let found = routed(sim, "topic://orders", ["orders", "b", "audit"]);
    assert_eq!(found, ["A1 B1 C1", "B1", "A1 B1 C1"]);
}

#[test]
fn a_queue_made_for_one_source_can_be_named_with_its_address() {
    let config = "<address-setting match='orders'>
          <dead-letter-address>DLQ</dead-letter-address>
          <auto-create-dead-letter-resources>true</auto-create-dead-letter-resources>
          <expiry-address>ExpiryQueue</expiry-address>
          <auto-create-expiry-resources>true</auto-create-expiry-resources>
          <expiry-delay>1000</expiry-delay>
        </address-setting>";
    let mut sim = Sim::with_config(3, 2, config);
    let readers =
        ["DLQ::DLQ.orders", "ExpiryQueue::EXP.orders"].map(|own| sim.consumer(from(own), AMPLE));
    let (feed, worker) = sim.pair(from("queue://orders"), 1);
    sim.publish(feed, "A1 B1");
    sim.settle(worker, "A1", REJECTED);
    sim.advance(std::time::Duration::from_secs(2));
    assert_eq!(
        readers.map(|one| sim.got(one)),
        ["A1:Rejected", "B1:TTLExpiredException"]
    );
}

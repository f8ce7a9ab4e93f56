//! Links that an embedded broker's config file gives it.

use crate::*;

fn from_text(text: &str) -> Broker {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Builder::from_file(&file)
        .unwrap()
        .shards(1)
        .start()
        .unwrap()
}

#[test]
fn two_brokers_link_on_their_activemq_files() {
    let far = from_text(
        "<broker><transportConnectors>
           <transportConnector uri='tcp://127.0.0.1:0'/>
         </transportConnectors></broker>",
    );
    let mut subscriber = far
        .subscriber(freshmq::SubscribeOptions::new("prices"))
        .unwrap();
    let near = from_text(&format!(
        "<broker><networkConnectors><networkConnector uri='static:(tcp://{})'>
           <staticallyIncludedDestinations><topic physicalName='prices'/></staticallyIncludedDestinations>
         </networkConnector></networkConnectors></broker>",
        far.listen_addresses()[0]
    ));
    send(&near, "topic://prices", "A1");
    assert_eq!(next(&mut subscriber), "A1");
}

#[test]
fn policies_cannot_have_a_link() {
    let started = builder().policies("[[link]]\nname = 'a'").start();
    assert!(
        started
            .err()
            .unwrap()
            .to_string()
            .contains("`link` is outside")
    );
}

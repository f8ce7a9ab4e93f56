//! Virtual topics, composite destinations and mirrors.

use super::{assert_notes, assert_refused, broker, loaded};
use crate::config::Forward;
use crate::message::Name;

fn virtual_destinations(inside: &str) -> String {
    let interceptors = format!(
        "<destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>{inside}\
         </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>"
    );
    broker("", &interceptors)
}

fn composite(attributes: &str, targets: &str) -> String {
    virtual_destinations(&format!(
        "<compositeQueue name='IN' {attributes}><forwardTo>{targets}</forwardTo></compositeQueue>"
    ))
}

fn feeder(text: &str, queue: &str) -> Option<String> {
    let rules = loaded(text).config.virtual_topics;
    let topic = (rules.iter()).find_map(|rule| rule.topic_of(&Name::new(queue).unwrap()));
    topic.map(|name| name.to_string())
}

/// Each as `move` or `copy`, its selector, and where it takes a message sent to `IN`.
fn forwards(text: &str) -> Vec<String> {
    let shown = |rule: &Forward| {
        let mut words = vec![if rule.is_exclusive { "move" } else { "copy" }.to_owned()];
        words.extend(rule.selector.iter().map(|own| own.as_str().to_owned()));
        let targets = rule.to.iter().map(|target| target.address.fill("IN"));
        words.extend(targets.map(|(kind, name)| format!("{kind}://{name}")));
        words.join(" ")
    };
    loaded(text).config.forwards.iter().map(shown).collect()
}

#[test]
fn the_default_virtual_topic_holds_until_the_file_has_interceptors() {
    let fed = |text: &str| feeder(text, "Consumer.A.VirtualTopic.X").is_some();
    assert!(fed(&broker("", "")) && fed("<policyEntry queue='A'/>"));
    assert!(!fed(&broker("useVirtualTopics='false'", "")));
    assert!(!fed(&virtual_destinations("")));
}

#[test]
fn a_virtual_topic_has_its_own_names() {
    let text = virtual_destinations(
        "<virtualTopic name='A.>,B' prefix='To.*.' postfix='.Q' selectorAware='true'/>",
    );
    assert_eq!(feeder(&text, "To.me.A.1.Q").unwrap(), "A.1");
    assert_eq!(feeder(&text, "To.me.B.Q").unwrap(), "B");
    assert_eq!(feeder(&text, "To.me.B"), None);
    assert!(loaded(&text).config.virtual_topics[0].is_selector_aware);
    assert_eq!(
        feeder(&virtual_destinations("<virtualTopic/>"), "Consumer.me.X").unwrap(),
        "X"
    );
    assert_notes(
        &virtual_destinations("<virtualTopic prefix='To-'/>"),
        &[(2, "feeds no queue")],
    );
}

#[test]
fn a_composite_keeps_what_its_attributes_say() {
    let filtered = "<filteredDestination selector='n &gt; 1' topic='BIG'/>";
    assert_eq!(
        forwards(&composite("", filtered)),
        ["move n > 1 topic://BIG", "move"]
    );
    assert_eq!(
        forwards(&composite("forwardOnly='false'", filtered)),
        ["copy n > 1 topic://BIG"]
    );
    let unmatched = composite("forwardOnly='false' sendWhenNotMatched='true'", filtered);
    assert_eq!(forwards(&unmatched), ["move n > 1 topic://BIG"]);

    let plain = composite(
        "",
        "<queue physicalName='A, topic://B'/><topic physicalName='C'/>",
    );
    assert_eq!(forwards(&plain), ["move queue://A topic://B topic://C"]);
    assert_notes(&plain, &[]);
    assert_notes(&composite("", ""), &[(2, "discards every message")]);
}

#[test]
fn a_mirror_copies_every_queue_to_a_topic() {
    assert_eq!(
        forwards(&broker("useMirroredQueues='true'", "")),
        ["copy topic://VirtualTopic.Mirror.IN"]
    );
    let own = "<destinationInterceptors><mirroredQueue prefix='' postfix='.tap'/></destinationInterceptors>";
    let text = broker("useMirroredQueues='true'", own);
    assert_eq!(forwards(&text), ["copy topic://IN.tap"]);
    assert_notes(&text, &[(1, "beside <destinationInterceptors>")]);
}

#[test]
fn a_target_that_cannot_be_reached_stops_start_up() {
    for (target, remedy) in [
        (
            "<filteredDestination selector='n >' queue='A'/>",
            "`selector` is wrong",
        ),
        ("<filteredDestination queue='A'/>", "needs `selector`"),
        (
            "<filteredDestination selector='TRUE'/>",
            "one `queue` or one `topic`",
        ),
        ("<queue physicalName='A.*'/>", "wildcard"),
    ] {
        assert_refused(&composite("", target), 2, remedy);
    }
}

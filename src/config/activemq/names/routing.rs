//! What is inside `destinationInterceptors`.

use super::{JAVA_CODE, Section, WIRING, adjusted, applied, not_needed, unsupported};

const COPIES: &str = "each target gets its copy without waiting for the others";

#[rustfmt::skip]
pub const SECTIONS: &[Section] = &[
    Section { inside: "destinationInterceptors", rows: &[
        applied("<virtualDestinationInterceptor>", "virtual topics and composite destinations"),
        applied("<mirroredQueue>", "a `[[forward]]` that copies every queue to a topic"),
        unsupported("<bean> <ref>", JAVA_CODE),
    ]},
    Section { inside: "mirroredQueue", rows: &[
        applied("prefix postfix", "the text before and after the queue's name; default `VirtualTopic.Mirror.` and none"),
        not_needed("copyMessage", COPIES),
        not_needed("<brokerService>", WIRING),
    ]},
    Section { inside: "virtualDestinationInterceptor", rows: &[
        applied("<virtualDestinations>", "virtual topics and composite destinations"),
    ]},
    Section { inside: "virtualDestinations", rows: &[
        applied("<virtualTopic>", "a `[[virtual-topic]]`"),
        applied("<compositeQueue> <compositeTopic>", "a `[[forward]]` for each selector"),
    ]},
    Section { inside: "virtualTopic", rows: &[
        applied("name", "the topics; default `>`"),
        applied("prefix postfix", "the words before and after the topic's name in a queue's; default `Consumer.*.` and none"),
        applied("selectorAware", "whether a queue gets only what one of its consumers selects"),
        unsupported("dropOnResourceLimit", "a full queue does what its own policy says").unless("false"),
        unsupported("transactedSend", "the copies are not written in one transaction").unless("false"),
        unsupported("setOriginalDestination", "a copy's `JMSDestination` stays the topic"),
        not_needed("concurrentSend", COPIES),
        adjusted("local", "a virtual topic applies on the broker that a message is sent to, and again only to what is always forwarded"),
    ]},
    Section { inside: "compositeQueue compositeTopic", rows: &[
        applied("name", "where messages are taken from"),
        applied("<forwardTo>", "where they go"),
        applied("forwardOnly", "unless `false`, the destination itself keeps nothing"),
        applied("sendWhenNotMatched", "the destination keeps just what goes nowhere else"),
        not_needed("concurrentSend copyMessage", COPIES),
    ]},
    Section { inside: "forwardTo", rows: &[
        applied("<filteredDestination>", "a destination for the messages that a selector matches"),
    ]},
    Section { inside: "filteredDestination", rows: &[
        applied("selector", "the messages that go there"),
        applied("queue topic <destination>", "where they go"),
        unsupported("filter <filter>", JAVA_CODE),
    ]},
];

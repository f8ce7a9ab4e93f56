//! Reads what takes a message to other destinations: virtual topics and mirrors.

use super::attribute::flag;
use crate::config::entries::Entries;
use crate::config::xml::Node;
use crate::config::{Forward, ForwardTarget, Template, VirtualTopic};
use crate::message::{Kind, Pattern};

pub(super) fn read(broker: Node, entries: &mut Entries) {
    if broker
        .children()
        .any(|own| own.name() == "destinationInterceptors")
    {
        return;
    }
    let pattern = |text| Pattern::new(text).expect("it is a pattern");
    if flag(broker, "useVirtualTopics") != Some(false) {
        let topic = VirtualTopic {
            topics: pattern("VirtualTopic.>"),
            prefix: pattern("Consumer.*"),
            suffix: None,
            is_selector_aware: false,
        };
        entries.add_virtual_topic(None, topic);
    }
    if let Some(switch) = broker.attribute("useMirroredQueues")
        && switch.flag() == Some(true)
    {
        let mirror = Forward {
            kind: Some(Kind::Queue),
            from: pattern(">"),
            selector: None,
            to: vec![ForwardTarget {
                address: Template::new("topic://VirtualTopic.Mirror.{name}").expect("it is a name"),
                is_kind_stated: true,
            }],
            is_exclusive: false,
        };
        entries.add_forward(Some(switch.origin().clone()), mirror);
    }
}

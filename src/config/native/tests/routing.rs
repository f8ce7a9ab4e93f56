use super::{assert_refused, loaded};
use crate::config::{ForwardTarget, Template};
use crate::message::{Kind, Name};

#[test]
fn a_forward_keeps_the_kinds_that_it_states() {
    let text =
        "[[forward]]\nfrom = 'topic://A.>'\nto = ['queue://B', 'C.{name}']\nselector = 'x > 1'
                [[forward]]\nfrom = 'D'\nto = []\nexclusive = true";
    let forwards = loaded(text).config.forwards;
    let [copy, discard] = &forwards[..] else {
        panic!("{forwards:?}");
    };
    let target = |address, is_kind_stated| ForwardTarget {
        address: Template::new(address).unwrap(),
        is_kind_stated,
    };
    assert_eq!((copy.kind, copy.from.as_str()), (Some(Kind::Topic), "A.>"));
    assert_eq!(copy.to, [target("B", true), target("C.{name}", false)]);
    assert_eq!(copy.selector.as_ref().unwrap().as_str(), "x > 1");
    assert!(!copy.is_exclusive);
    assert!(discard.kind.is_none() && discard.to.is_empty() && discard.is_exclusive);
}

#[test]
fn a_virtual_topic_needs_no_keys() {
    let text = "[[virtual-topic]]
                [[virtual-topic]]\nmatch = 'T.*'\nprefix = 'in.*.'\nsuffix = 'q'\nselector-aware = true";
    let rules = loaded(text).config.virtual_topics;
    let topic = |rule: usize, queue| rules[rule].topic_of(&Name::new(queue).unwrap());
    assert_eq!(
        topic(0, "Consumer.A.VirtualTopic.B"),
        Name::new("VirtualTopic.B").ok()
    );
    assert_eq!(topic(1, "in.A.T.B.q"), Name::new("T.B").ok());
    assert!(!rules[0].is_selector_aware && rules[1].is_selector_aware);
}

#[test]
fn a_rule_that_cannot_work_is_refused() {
    assert_refused("[[forward]]\nto = 'B'", 1, "add `from");
    assert_refused("[[forward]]\nfrom = 'A'\nto = []", 1, "`exclusive = true`");
    assert_refused("[[forward]]\nfrom = 'A'\nto = 'B.*'", 3, "wildcard");
    assert_refused(
        "[[forward]]\nfrom = 'A'\nto = 'B'\nselector = 'x >'",
        4,
        "`selector` is wrong",
    );
    assert_refused("[[virtual-topic]]\nprefix = 'A.>'", 2, "without `>`");
    assert_refused(
        "[[virtual-topic]]\nmatch = 'queue://A'",
        2,
        "remove `queue://`",
    );
    assert_refused("notification-topic = 'A.*'", 1, "one topic");
}

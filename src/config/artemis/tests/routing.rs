use super::*;
use crate::config::{Forward, ForwardTarget};

/// Each as `source [selector] -> targets`, with `=>` if it is exclusive.
#[track_caller]
fn forwards(inside: &str) -> Vec<String> {
    let target = |target: &ForwardTarget| match target.address.fill("") {
        (kind, name) if target.is_kind_stated => format!(" {kind}:{name}"),
        (_, name) => format!(" {name}"),
    };
    let show = |forward: &Forward| {
        let kind = forward
            .kind
            .map(|kind| format!("{kind}:"))
            .unwrap_or_default();
        let selector = forward
            .selector
            .as_ref()
            .map(|own| format!(" [{}]", own.as_str()));
        let arrow = if forward.is_exclusive { "=>" } else { "->" };
        let to: String = forward.to.iter().map(target).collect();
        format!(
            "{kind}{}{} {arrow}{to}",
            forward.from,
            selector.unwrap_or_default()
        )
    };
    loaded(&core(inside))
        .config
        .forwards
        .iter()
        .map(show)
        .collect()
}

fn address(name: &str, routing_type: &str, queues: &[(&str, &str)]) -> String {
    let queues: String = (queues.iter())
        .map(|(name, filter)| format!("<queue name='{name}'><filter string=\"{filter}\"/></queue>"))
        .collect();
    format!(
        "<addresses><address name='{name}'><{routing_type}>{queues}</{routing_type}></address></addresses>"
    )
}

fn divert(from: &str, to: &str, more: &str) -> String {
    format!(
        "<diverts><divert name='d'><address>{from}</address>\
         <forwarding-address>{to}</forwarding-address>{more}</divert></diverts>"
    )
}

const EXCLUSIVE: &str = "<exclusive>true</exclusive>";

#[test]
fn a_divert_copies_unless_it_is_exclusive() {
    assert_eq!(forwards(&divert("a.#", "b, c", "")), ["a.> -> b c"]);
    let filter = format!("<filter string='AMQPriority > 4'/>{EXCLUSIVE}");
    assert_eq!(
        forwards(&divert("a", "b", &filter)),
        ["a [AMQPriority > 4] => b"]
    );
}

#[test]
fn a_target_has_the_kind_that_the_file_gives_it() {
    let declared = address("b", "multicast", &[]) + &address("c", "anycast", &[]);
    assert_eq!(
        forwards(&(declared + &divert("a", "b,c", ""))),
        ["a -> topic:b queue:c"]
    );
    let stated = divert("a", "b", "<routing-type>MULTICAST</routing-type>");
    assert_eq!(forwards(&stated), ["a -> topic:b"]);
    let by_default = entries(&[("b.#", "default-address-routing-type=MULTICAST")]);
    assert_eq!(
        forwards(&(by_default + &divert("a", "b.c", ""))),
        ["a -> topic:b.c"]
    );
}

#[test]
fn a_multicast_address_feeds_each_of_its_queues() {
    let text = address("a", "multicast", &[("b", ""), ("c", "x = 1")]);
    assert_eq!(
        forwards(&text),
        ["topic:a -> queue:b", "topic:a [x = 1] -> queue:c"]
    );
}

#[test]
fn an_anycast_address_keeps_nothing_that_none_of_its_queues_would() {
    let anycast = |queues| forwards(&address("a", "anycast", queues));
    assert!(anycast(&[("a", "")]).is_empty());
    assert_eq!(anycast(&[("b", "")]), ["queue:a => queue:b"]);
    assert_eq!(
        anycast(&[("a", "x = 1")]),
        ["queue:a [x = 1] => queue:a", "queue:a =>"]
    );
    assert_eq!(
        anycast(&[("b", "x = 1"), ("a", "")]),
        ["queue:a [x = 1] => queue:b"]
    );
}

#[test]
fn queues_that_would_take_turns_do_not_each_get_a_copy() {
    let text = address("a", "anycast", &[("b", ""), ("c", "")]);
    assert_eq!(forwards(&text), ["queue:a => queue:b"]);
    assert_note(&core(&text), 2, Verdict::Unsupported, "`c` gets no share");
}

#[test]
fn an_address_that_feeds_a_queue_is_still_diverted() {
    let fed = address("a", "anycast", &[("b", "")]);
    let copied = forwards(&(fed.clone() + &divert("a", "z", "")));
    assert_eq!(copied, ["a -> z", "queue:a => queue:b", "queue:a => z"]);
    assert_eq!(forwards(&(fed + &divert("a", "z", EXCLUSIVE))), ["a => z"]);

    let partly = address("a", "anycast", &[("a", ""), ("b", "x = 1")]);
    let copied = forwards(&(partly + &divert("a", "z", "<filter string='y = 2'/>")));
    assert_eq!(copied[2], "queue:a [((x = 1)) AND (y = 2)] => z");
}

#[test]
fn a_loose_queue_is_plain_unless_its_address_has_others() {
    let loose =
        |name, address| format!("<queue name='{name}'><address>{address}</address></queue>");
    let text = format!(
        "<queues>{}{}{}</queues>",
        loose("a", "a"),
        loose("b", "b"),
        loose("c", "b")
    );
    assert_eq!(
        forwards(&text),
        ["topic:b -> queue:b", "topic:b -> queue:c"]
    );
}

#[test]
fn dead_letters_are_sorted_by_their_origin() {
    let text = address("dead", "multicast", &[("b", "_AMQ_ORIG_ADDRESS='x'")]);
    let expected = "topic:dead [DeadLetterOrigin IN ('queue://x', 'topic://x')] -> queue:b";
    assert_eq!(forwards(&text), [expected]);
}

#[test]
fn what_a_route_cannot_do_is_reported() {
    for (inside, verdict, words) in [
        (
            divert(
                "a",
                "b",
                "<transformer-class-name>T</transformer-class-name>",
            ),
            Verdict::Unsupported,
            "unchanged",
        ),
        (
            divert("a", "b", "<filter string=\"AMQAddress = 'a'\"/>"),
            Verdict::Unsupported,
            "finds it null",
        ),
        (
            divert("a", "b", "<filter string='x ='/>"),
            Verdict::Refused,
            "selector",
        ),
        (
            divert("a*", "b", ""),
            Verdict::Unsupported,
            "<divert> has no effect",
        ),
        (divert("a", "b.*", ""), Verdict::Refused, "no wildcard"),
        (
            "<diverts><divert><address>a</address></divert></diverts>".into(),
            Verdict::Refused,
            "needs <forwarding-address>",
        ),
        (
            address("a.#", "multicast", &[("b", "")]),
            Verdict::Unsupported,
            "has a wildcard",
        ),
        (
            address("a", "anycast", &[("c", "")]) + &address("b", "anycast", &[("c", "")]),
            Verdict::Refused,
            "one address",
        ),
        (
            "<addresses><address name='a'/></addresses>".into(),
            Verdict::Refused,
            "no routing type",
        ),
    ] {
        assert_note(&core(&inside), 2, verdict, words);
    }
}

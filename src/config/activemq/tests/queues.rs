//! Queue entries, dead letters, plugins and declared destinations.

use std::time::Duration;

use super::{assert_notes, assert_refused, broker, entries, handling, loaded};
use crate::config::entries::TIME_MAX;
use crate::config::{Config, DeadLetters, Expiry, Handling, Redelivery, Template, Undeliverable};
use crate::message::Kind::{self, Queue, Topic};
use crate::message::Name;

fn dead_letter_address(config: &Config, kind: Kind, name: &str) -> Option<String> {
    let (kind, name) = handling(config, kind, name)
        .dead_letters
        .address?
        .fill(name);
    Some(format!("{kind}://{name}"))
}

fn strategy(strategy: &str) -> String {
    format!(
        "<policyEntry queue='>'><deadLetterStrategy>\n{strategy}</deadLetterStrategy></policyEntry>"
    )
}

fn redelivery_plugin(attributes: &str, policies: &str) -> String {
    format!(
        "<plugins><redeliveryPlugin {attributes}><redeliveryPolicyMap><redeliveryPolicyMap>\
         <redeliveryPolicyEntries>{policies}</redeliveryPolicyEntries>\
         </redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin></plugins>"
    )
}

fn one_redelivery_policy(attributes: &str) -> String {
    let policy = format!("<redeliveryPolicy queue='A' {attributes}/>");
    broker("", &redelivery_plugin("", &policy))
}

fn redelivery(attributes: &str) -> Redelivery {
    handling(
        &loaded(&one_redelivery_policy(attributes)).config,
        Queue,
        "A",
    )
    .redelivery
}

#[test]
fn activemqs_defaults_hold_with_an_entry_or_without() {
    let config =
        loaded("<policyEntries><policyEntry queue='A'/><policyEntry topic='A'/></policyEntries>")
            .config;
    let expected = Handling {
        redelivery: Redelivery {
            attempts_max: Some(7),
            ..Redelivery::default()
        },
        undeliverable: Undeliverable::DeadLetter,
        dead_letters: DeadLetters {
            address: Template::new("ActiveMQ.DLQ").ok(),
            takes_non_persistent: false,
            takes_expired: true,
            ttl: None,
        },
        priority_order: false,
        ..Handling::default()
    };
    for (kind, name) in [(Queue, "A"), (Queue, "B"), (Topic, "A"), (Topic, "B")] {
        assert_eq!(handling(&config, kind, name), expected, "{kind} {name}");
    }
    assert_eq!(config.declared, []);
}

#[test]
fn a_queue_entry_leaves_topics_alone() {
    let text = "<policyEntry queue='A.>, B' prioritizedMessages='true' allConsumersExclusiveByDefault='TRUE'/>";
    let config = loaded(text).config;
    let policy = config.queues.lookup(&Name::new("B").unwrap());
    assert!(policy.exclusive && policy.handling.priority_order);
    assert!(!handling(&config, Topic, "B").priority_order);
    assert_notes(text, &[]);
}

#[test]
fn only_their_own_entries_match_temporary_destinations() {
    let text = entries(
        "<policyEntry queue='>' prioritizedMessages='true'/>
         <policyEntry tempTopic='true' prioritizedMessages='true'/>",
    );
    let config = loaded(&text).config;
    let ordered = |kind, name| handling(&config, kind, name).priority_order;
    assert!(ordered(Queue, "A") && !ordered(Queue, "$temp.1"));
    assert!(!ordered(Topic, "A") && ordered(Topic, "$temp.1"));
}

#[test]
fn idle_destinations_are_deleted_only_if_the_broker_purges() {
    let inside = entries(
        "<policyEntry queue='A' gcInactiveDestinations='true'/>
         <policyEntry queue='B' gcInactiveDestinations='true' inactiveTimeoutBeforeGC='2000'/>
         <policyEntry queue='C' gcInactiveDestinations='true' inactiveTimoutBeforeGC='3000'/>
         <policyEntry queue='D' inactiveTimeoutBeforeGC='4000'/>",
    );
    let seconds = |text: &str| {
        let config = loaded(text).config;
        ["A", "B", "C", "D"].map(|name| Some(handling(&config, Queue, name).idle_delete?.as_secs()))
    };
    let purging = broker("schedulePeriodForDestinationPurge='500'", &inside);
    assert_eq!(seconds(&purging), [Some(60), Some(2), Some(3), None]);
    assert_notes(
        &purging,
        &[(4, "read as"), (5, "without gcInactiveDestinations")],
    );

    let never = broker("schedulePeriodForDestinationPurge='0'", &inside);
    assert_eq!(seconds(&never), [None; 4]);
    let unless = "unless <broker> has";
    assert_notes(
        &never,
        &[
            (2, unless),
            (3, unless),
            (3, unless),
            (4, "read as"),
            (4, unless),
            (4, unless),
            (5, "without"),
        ],
    );
}

#[test]
fn each_strategy_gives_its_address() {
    for (element, expected) in [
        ("<sharedDeadLetterStrategy/>", Some("queue://ActiveMQ.DLQ")),
        ("<sharedDeadLetterStrategy deadLetterQueue='DEAD'/>", Some("queue://DEAD")),
        (
            "<sharedDeadLetterStrategy><deadLetterQueue><topic physicalName='DEAD'/></deadLetterQueue>
             </sharedDeadLetterStrategy>",
            Some("topic://DEAD"),
        ),
        ("<individualDeadLetterStrategy/>", Some("queue://ActiveMQ.DLQ.Queue.A")),
        (
            "<individualDeadLetterStrategy queuePrefix='' queueSuffix='.DEAD'
             useQueueForQueueMessages='false'/>",
            Some("topic://A.DEAD"),
        ),
        ("<discarding/>", None),
    ] {
        let text = strategy(element);
        assert_eq!(dead_letter_address(&loaded(&text).config, Queue, "A").as_deref(), expected);
        assert_notes(&text, &[]);
    }
}

#[test]
fn a_strategy_says_what_it_takes_and_for_how_long() {
    let text = strategy(
        "<sharedDeadLetterStrategy processExpired='false' processNonPersistent='true' expiration='9000'/>",
    );
    let found = handling(&loaded(&text).config, Queue, "A").dead_letters;
    assert!(found.takes_non_persistent && !found.takes_expired);
    assert_eq!(found.ttl, Some(Duration::from_secs(9)));
}

#[test]
fn the_default_entry_serves_both_kinds_and_is_noted_once() {
    let text = "<policyMap><defaultEntry><policyEntry inactiveTimeoutBeforeGC='1'>
        <deadLetterStrategy><individualDeadLetterStrategy queuePrefix='Q.' topicPrefix='T.'/>
        </deadLetterStrategy></policyEntry></defaultEntry></policyMap>";
    let config = loaded(text).config;
    assert_eq!(
        dead_letter_address(&config, Queue, "A").unwrap(),
        "queue://Q.A"
    );
    assert_eq!(
        dead_letter_address(&config, Topic, "A").unwrap(),
        "queue://T.A"
    );
    assert_notes(text, &[(1, "without gcInactive")]);
}

#[test]
fn a_redelivery_policy_keeps_activemqs_series_of_delays() {
    let second = Duration::from_secs(1);
    let plain = Redelivery {
        attempts_max: Some(7),
        initial_delay: Some(second),
        delay: second,
        multiplier: 1.0,
        jitter: 0.0,
        delay_max: TIME_MAX,
    };
    assert_eq!(redelivery(""), plain);
    assert_eq!(redelivery("useCollisionAvoidance='true'").jitter, 0.15);
    assert_eq!(
        redelivery(
            "useExponentialBackOff='true' initialRedeliveryDelay='3000' maximumRedeliveryDelay='60000'"
        ),
        Redelivery {
            initial_delay: Some(3 * second),
            delay: 3 * second,
            multiplier: 5.0,
            delay_max: 60 * second,
            ..plain
        }
    );
    let from_zero =
        redelivery("useExponentialBackOff='true' backOffMultiplier='2' initialRedeliveryDelay='0'");
    assert_eq!(from_zero.delay.mul_f64(from_zero.multiplier), second);
}

#[test]
fn attempts_are_one_more_than_redeliveries() {
    let attempts = |count: i32| redelivery(&format!("maximumRedeliveries='{count}'")).attempts_max;
    assert_eq!(
        [0, 3, 65534, -1, i32::MAX].map(attempts),
        [Some(1), Some(4), Some(65535), None, None]
    );
}

#[test]
fn redelivery_patterns_and_policy_patterns_apply_independently() {
    let policies = entries("<policyEntry queue='A.>' prioritizedMessages='true'/>");
    let plugin = redelivery_plugin(
        "",
        "<redeliveryPolicy queue='*.SLOW' maximumRedeliveries='1'/>",
    );
    let config = loaded(&broker("", &format!("{plugin}{policies}"))).config;
    let found = ["A.SLOW", "A.FAST", "B.SLOW", "B.FAST"].map(|name| {
        let handling = handling(&config, Queue, name);
        (
            handling.priority_order,
            handling.redelivery.attempts_max.unwrap(),
        )
    });
    assert_eq!(found, [(true, 2), (true, 7), (false, 2), (false, 7)]);
}

#[test]
fn the_redelivery_plugins_default_entry_serves_both_kinds() {
    let text = broker(
        "",
        "<plugins><redeliveryPlugin><redeliveryPolicyMap><redeliveryPolicyMap>
           <defaultEntry><redeliveryPolicy maximumRedeliveries='2'/></defaultEntry>
         </redeliveryPolicyMap></redeliveryPolicyMap></redeliveryPlugin></plugins>",
    );
    for kind in [Queue, Topic] {
        assert_eq!(
            handling(&loaded(&text).config, kind, "A")
                .redelivery
                .attempts_max,
            Some(3)
        );
    }
    assert_notes(&text, &[]);
}

#[test]
fn the_redelivery_plugin_may_discard_with_a_policy_or_without() {
    let kept = |attribute| {
        let plugin = redelivery_plugin(attribute, "<redeliveryPolicy queue='A'/>");
        let config = loaded(&broker("", &plugin)).config;
        ["A", "B"].map(|name| dead_letter_address(&config, Queue, name).is_some())
    };
    assert_eq!(kept("sendToDlqIfMaxRetriesExceeded='false'"), [false, true]);
    assert_eq!(kept("fallbackToDeadLetter='false'"), [true, false]);
}

#[test]
fn redelivery_on_an_entry_holds_where_the_plugin_has_no_policy() {
    let policies = entries(
        "<policyEntry queue='>' maximumRedeliveries='2' useExponentialBackoff='true'/>
         <policyEntry queue='C'><redeliveryPolicy maximumRedeliveries='4'/></policyEntry>",
    );
    let text = broker(
        "",
        &(policies + &redelivery_plugin("", "<redeliveryPolicy queue='B'/>")),
    );
    let loaded = loaded(&text);
    let found = ["A", "B", "C"].map(|name| {
        let redelivery = handling(&loaded.config, Queue, name).redelivery;
        let origins = loaded.origins.queues.lookup(&Name::new(name).unwrap());
        let line = origins.values.get("attempts-max").map(|own| own.line);
        (
            redelivery.attempts_max.unwrap(),
            redelivery.multiplier,
            line,
        )
    });
    assert_eq!(
        found,
        [(3, 5.0, Some(2)), (7, 1.0, None), (5, 1.0, Some(3))]
    );
    let only = "takes it only there";
    assert_notes(&text, &[(2, "read as"), (2, only), (2, only), (3, only)]);
}

#[test]
fn the_discarding_plugin_drops_every_dead_letter() {
    let config = loaded(&broker(
        "",
        "<plugins><discardingDLQBrokerPlugin/></plugins>",
    ))
    .config;
    assert_eq!(dead_letter_address(&config, Topic, "A"), None);
}

#[test]
fn time_stamping_reaches_every_destination() {
    let plugin = "<plugins><timeStampingBrokerPlugin ttlCeiling='5000' zeroExpirationOverride='9000'/></plugins>";
    let config = loaded(&broker("", &(entries("<policyEntry queue='A'/>") + plugin))).config;
    let ceiling = Some(Duration::from_secs(5));
    let expected = Expiry {
        ttl_default: ceiling,
        ttl_max: ceiling,
        on_broker_clock: true,
        ..Expiry::default()
    };
    for (kind, name) in [(Queue, "A"), (Queue, "B"), (Topic, "A")] {
        assert_eq!(handling(&config, kind, name).expiry, expected);
    }
}

#[test]
fn destinations_are_declared_once_each() {
    let text = broker(
        "",
        "<destinations><queue physicalName='A,B'/><topic physicalName='A'/><queue physicalName='A'/>
         <topic physicalName='C.>'/></destinations>",
    );
    let expected = [(Queue, "A"), (Queue, "B"), (Topic, "A")];
    assert_eq!(
        loaded(&text).config.declared,
        expected.map(|(kind, name)| (kind, Name::new(name).unwrap()))
    );
    assert_notes(&text, &[(3, "declares no topic")]);
}

#[test]
fn what_does_not_map_gets_a_note() {
    let noted = |text: String, words| assert_notes(&text, &[(2, words)]);
    let plugins = |plugin| broker("", &format!("<plugins>{plugin}</plugins>"));
    noted(plugins("<statisticsBrokerPlugin/>"), "get no answer");
    noted(
        plugins("<timeStampingBrokerPlugin futureOnly='true'/>"),
        "`futureOnly`",
    );
    noted(
        plugins("<timeStampingBrokerPlugin ttlCeiling='1'/>"),
        "unlike in ActiveMQ",
    );
    noted(
        strategy("<discardingDeadLetterStrategy/>"),
        "read as `discarding`",
    );
    noted(
        strategy("<individualDeadLetterStrategy topicPrefix='T.'/>"),
        "in an entry for queues",
    );
    noted(
        strategy("<sharedDeadLetterStrategy processNotPersistent='true'/>"),
        "read as `processNonPersistent`",
    );
    noted(
        one_redelivery_policy("useExponentialBackoff='true'"),
        "read as `useExponentialBackOff`",
    );
    noted(
        one_redelivery_policy("backOffMultiplier='2'"),
        "without useExponentialBackOff",
    );
    noted(
        one_redelivery_policy("maximumRedeliveries='70000'"),
        "no limit",
    );
    assert_notes(
        "<policyEntry queue='A'><messageEvictionStrategy><oldestMessageEvictionStrategy/>
         </messageEvictionStrategy></policyEntry>",
        &[(1, "no effect here, as in ActiveMQ")],
    );
}

#[test]
fn a_mistake_names_its_line_and_remedy() {
    let bad = |text: String, remedy| assert_refused(&text, 2, remedy);
    bad(
        strategy("<sharedDeadLetterStrategy expiration='1h'/>"),
        "milliseconds",
    );
    bad(
        strategy("<sharedDeadLetterStrategy processExpired='maybe'/>"),
        "true or false",
    );
    bad(
        strategy("<sharedDeadLetterStrategy deadLetterQueue='#dlq'/>"),
        "Spring bean",
    );
    bad(
        strategy("<individualDeadLetterStrategy queuePrefix='$temp.'/>"),
        "only clients",
    );
    bad(
        strategy("<discarding/><sharedDeadLetterStrategy/>"),
        "keep only one",
    );
    bad(one_redelivery_policy("maximumRedeliveries='-2'"), "from -1");
    bad(
        broker(
            "",
            &redelivery_plugin("", "<redeliveryPolicy queue='A,A'/>"),
        ),
        "already has an entry",
    );
    bad(
        broker("", "<destinations><queue physical='A'/></destinations>"),
        "needs `physicalName`",
    );
    bad(
        broker(
            "",
            "<destinations><queue physicalName='$temp.A'/></destinations>",
        ),
        "cannot be declared",
    );
    bad(
        entries("<policyEntry queue='>'/>\n<policyEntry queue='>'/>"),
        "merge the two",
    );
    bad(entries("\n<policyEntry qeue='A'/>"), "instead of `qeue`");
    bad(
        entries("\n<policyEntry tempQueue='false'/>"),
        "names no destination",
    );
}

//! Reports every part of the file that no reader took, so that nothing is ignored silently.

use super::PARENTS;
use crate::config::Verdict;
use crate::config::xml::Node;

pub(super) fn judge(part: Node) {
    let own = part.name();
    let home = PARENTS.iter().find(|(known, _)| *known == own);
    let advice = match (home, consequence(own)) {
        (Some((_, home)), _) if part.parent().map(Node::name) != Some(home) => {
            format!("it belongs in <{home}>")
        }
        (Some(_), _) if part.children().next().is_none() => "it is empty".to_owned(),
        (Some(_), _) => "it is not read for queues".to_owned(),
        (None, Some(consequence)) => consequence.to_owned(),
        (None, None) => return part.dismiss_unknown(PARENTS.iter().map(|&(known, _)| known)),
    };
    part.dismiss(
        Verdict::Unsupported,
        format!("{part} has no effect; {advice}"),
    );
}

/// What an operator loses, for the elements whose absence changes what clients see.
fn consequence(element: &str) -> Option<&'static str> {
    Some(match element {
        "persistenceAdapter" => "messages are held in memory only",
        "systemUsage" => "memory is bounded per queue and per subscriber",
        "networkConnectors" => "no messages pass to or from other brokers",
        "destinationInterceptors" => "a message reaches only the destination it is sent to",
        "subscriptionRecoveryPolicy" => "a subscriber gets nothing sent before it subscribed",
        "abortSlowConsumerStrategy" | "abortSlowAckConsumerStrategy" => {
            "a slow subscriber stays connected"
        }
        _ => return None,
    })
}

//! The names of broker connections, bridges and their connectors.

use super::Fate::{NotNeeded, Read, Unsupported, UnsupportedUnless};
use super::{Scope, Term};

const NEVER_GIVES_UP: &str = "a link never gives up";

pub const AMQP_CONNECTION: Scope = Scope {
    place: "amqp-connection",
    terms: &[
        Term("name user password", Read("The keys of the same names.")),
        Term("uri", Read("`address`. Several are tried in turn.")),
        Term(
            "retry-interval",
            Read("`retry-delay` and `retry-delay-max`. The default is 5000."),
        ),
        Term("auto-start", Read("With `false`, there is no link.")),
        Term(
            "sender receiver",
            Read("`send` and `receive`, by `address-match` or `queue-name`"),
        ),
        Term(
            "reconnect-attempts",
            UnsupportedUnless("-1", NEVER_GIVES_UP),
        ),
        Term("mirror", Unsupported("no copy of this broker is kept")),
        Term(
            "peer federation bridge",
            Unsupported(
                "its messages do not cross; docs/links.md has links that forward on demand",
            ),
        ),
    ],
};

pub const BRIDGE: Scope = Scope {
    place: "bridge",
    terms: &[
        Term("name user password", Read("The keys of the same names.")),
        Term("queue-name", Read("`send`")),
        Term(
            "static-connectors",
            Read("`address`, from the `connectors` that it names"),
        ),
        Term(
            "forwarding-address routing-type",
            Read("There is a link only if messages go to a queue of the same name."),
        ),
        Term(
            "filter transformer transformer-class-name discovery-group-ref",
            Read("With one of these, there is no link."),
        ),
        Term(
            "retry-interval retry-interval-multiplier max-retry-interval",
            Read(
                "`retry-delay` and `retry-delay-max`. The defaults are 2000, 1 and 2000. A multiplier above 1 is 2.",
            ),
        ),
        Term(
            "reconnect-attempts initial-connect-attempts reconnect-attempts-same-node",
            UnsupportedUnless("-1", NEVER_GIVES_UP),
        ),
        Term(
            "ha failover-on-server-shutdown",
            UnsupportedUnless("false", "only the connectors that it names are tried"),
        ),
        Term(
            "use-duplicate-detection",
            UnsupportedUnless(
                "false",
                "a message crosses once to freshmq, and at least once to Artemis",
            ),
        ),
        Term(
            "check-period connection-ttl",
            NotNeeded("a silent link is found by `idle-timeout`"),
        ),
        Term(
            "confirmation-window-size producer-window-size min-large-message-size concurrency pending-ack-timeout client-id",
            NotNeeded("it tunes Artemis's own protocol"),
        ),
    ],
};

pub const CONNECTORS: Scope = Scope {
    place: "connectors",
    terms: &[Term(
        "connector",
        NotNeeded("it counts only if a bridge that becomes a link names it"),
    )],
};

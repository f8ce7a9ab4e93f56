//! What is inside `networkConnectors`.

use super::{JAVA_CODE, Section, WIRING, adjusted, applied, not_needed, unsupported};

#[rustfmt::skip]
pub const SECTIONS: &[Section] = &[
    Section { inside: "networkConnectors", rows: &[
        applied("<networkConnector>", "a `[[link]]` to each broker that it names"),
        unsupported("<multicastNetworkConnector> <ldapNetworkConnector>", "other brokers are not discovered, so there is no link; list them in a `<networkConnector>`"),
        unsupported("<bean> <ref>", JAVA_CODE),
    ]},
    Section { inside: "networkConnector", rows: &[
        applied("uri", "`address`, `retry-delay` and `retry-delay-max`"),
        applied("name", "the start of each link's `name`"),
        applied("autoStart", "with `false`, there is no link"),
        applied("userName password", "`user` and `password`"),
        applied("duplex", "`duplex`, and what is statically included crosses both ways"),
        applied("networkTTL messageTTL consumerTTL", "`hops-max`; default 1, and -1 is 32"),
        applied("prefetchSize", "`prefetch`; default 1000"),
        applied("expiryThreshold", "`expiry-threshold`, in milliseconds or `adaptive`; only freshmq has it"),
        applied("<excludedDestinations>", "`exclude`"),
        applied("<dynamicallyIncludedDestinations>", "`on-demand`; if it is empty, all"),
        applied("<staticallyIncludedDestinations>", "`send`, and with `duplex` also `receive`"),
        applied("staticBridge", "with `true`, nothing crosses on demand"),
        adjusted("conduitSubscriptions", "a topic's message crosses once for all subscribers beyond, and their selectors still hold"),
        adjusted("conduitNetworkQueueSubscriptions", "a link counts as one consumer of a queue, and the selectors of those beyond still hold"),
        adjusted("decreaseNetworkConsumerPriority", "local consumers always come first, and then the nearest").unless("true"),
        adjusted("consumerPriorityBase", "local consumers come first, whatever their priority"),
        adjusted("dynamicOnly", "a durable subscription beyond is served while its subscriber is away").unless("false"),
        adjusted("suppressDuplicateQueueSubscriptions suppressDuplicateTopicSubscriptions", "of several ways to a consumer, the shortest is used").unless("true"),
        unsupported("bridgeTempDestinations", "temporary destinations cross any link that forwards on demand").unless("true"),
        unsupported("destinationFilter", "demand for every destination is heard; use `<dynamicallyIncludedDestinations>`"),
        unsupported("<durableDestinations>", "only durable subscriptions that exist create demand"),
        unsupported("useVirtualDestSubs", "the consumers of a virtual topic's queues create demand for those queues, not for the topic").unless("false"),
        unsupported("useCompression", "messages cross as they are").unless("false"),
        unsupported("remoteUserName remotePassword", "the link logs in with `userName` and `password`"),
        unsupported("discoveryAgent <discoveryAgent> connectionFilter <connectionFilter> <bridgeFactory>", JAVA_CODE),
        not_needed("syncDurableSubs gcDestinationViews gcSweepTime", "all demand is told afresh at each connection"),
        not_needed("alwaysSyncSend checkDuplicateMessagesOnDuplex", "each crossing is confirmed, and a repeat is dropped"),
        not_needed("advisoryPrefetchSize advisoryAckPercentage advisoryForFailedForward", "demand does not travel by advisories"),
        not_needed("dispatchAsync", "there is one thread for each shard"),
        not_needed("brokerName brokerURL localUri clientIdToken useBrokerNamesAsIdSeed objectName <objectName> <brokerService>", WIRING),
    ]},
    Section { inside: "excludedDestinations dynamicallyIncludedDestinations staticallyIncludedDestinations", rows: &[
        applied("<queue> <topic>", "a name or a pattern"),
        unsupported("<tempQueue> <tempTopic>", "temporary destinations cross any link that forwards on demand, and no other"),
    ]},
];

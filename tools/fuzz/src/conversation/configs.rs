//! The brokers that a conversation can be held with. Their limits are small enough to be reached.

/// Each is what comes before the entries, the policy of queues, and that of topics.
const CONFIGS: [[&str; 3]; 12] = [
    ["", "", ""],
    [
        "",
        "attempts-max = 2; ring-size = 3; unsettled-max = 4",
        "key = 'TICKER'; pending-limit = 1; redelivery-delay = '5ms'; keys-max = 4",
    ],
    [
        "handles-max = 6; unsettled-max = 3; transaction-bytes-max = '1KiB'",
        "max-size-messages = 2; when-full = 'page'; page-size-bytes = '64KiB'",
        "pending-limit = 2; when-full = 'page'; max-size-messages = 2; page-size-bytes = '64KiB'",
    ],
    [
        "",
        "max-size-messages = 2; when-full = 'block'; block-timeout = '1s'",
        "pending-limit = 2; when-full = 'block'; block-timeout = '1s'; max-size-messages = 2",
    ],
    [
        "frame-bytes-max = '512B'",
        "max-size-messages = 2; when-full = 'fail'; exclusive = true; idle-delete = '20ms'",
        "pending-limit = 2; eviction = 'oldest-lowest-priority'; advise-discards = true; \
         max-size-messages = 2; when-full = 'drop'; idle-delete = '20ms'",
    ],
    [
        "",
        "service-bus = true; lock-duration = '50ms'; attempts-max = 2",
        "lock-duration = '50ms'; attempts-max = 2",
    ],
    [
        "",
        "last-value-key = 'TICKER'; ttl-max = '30ms'; expiry-address = 'expired'; groups-max = 1",
        "key = 'TICKER'; retain = true; pending-limit = 1; max-staleness = '20ms'; \
         key-interval = '5ms'",
    ],
    [
        "",
        "slow-consumer = 'silence'; slow-silence = '30ms'; slow-duration-max = '10ms'; \
         slow-check-period = '10ms'; consumer-rate-max = 100",
        "slow-consumer = 'full-buffer'; slow-duration-max = '10ms'; slow-check-period = '10ms'; \
         slow-action = 'close-connection'; retain = true; retained-max = 3",
    ],
    [
        "[[virtual-topic]]; selector-aware = true; \
         [[forward]]; from = 'queue://orders'; to = ['copy', 'topic://prices']; selector = 'n > 1'; \
         [[forward]]; from = 'topic://prices'; to = 'audit'",
        "attempts-max = 1; dead-letter = 'DLQ.{name}'; undeliverable = 'other-consumers'",
        "attempts-max = 1; dead-letter-expired = true; subscriber-rate-max = 100",
    ],
    [
        "[[access-key]]; name = 'root'; secret = 'sesame'; roles = 'root'; connections-max = 3; \
         [[grant]]; match = '>'; send = 'root'; consume = 'root'; create = 'root'; \
         [[grant]]; match = ['healthy.>', 'prices']; send = '*'; consume = '*'; create = '*'",
        "",
        "",
    ],
    [
        "[[access-key]]; name = 'root'; secret = 's3cret'",
        "service-bus = true",
        "",
    ],
    [
        "",
        "as-topic = true",
        "key = 'TICKER'; pending-limit = '1x prefetch'; eviction-grace = '10ms'",
    ],
];

pub fn configs() -> impl ExactSizeIterator<Item = String> {
    (0..CONFIGS.len() as u8).map(nth)
}

pub fn nth(number: u8) -> String {
    let [rest, queues, topics] = CONFIGS[usize::from(number) % CONFIGS.len()];
    let text = format!(
        "allow-anonymous = true; [limits]; idle-timeout = 0; message-bytes-max = '64KiB'; {rest}; \
         [[queue]]; match = '>'; shard = 1; {queues}; [[topic]]; match = '>'; {topics}; \
         [[queue]]; match = 'healthy.>'; [[topic]]; match = 'healthy.>'"
    );
    text.replace("; ", "\n")
}

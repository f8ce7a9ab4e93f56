# Prometheus alert rules for freshmq. They expect a scrape job named `freshmq`.
# docs/metrics.md describes the metrics.
groups:
  - name: freshmq
    rules:
      - alert: FreshmqDown
        # A standby has no metrics, so this is for all the brokers that share a `broker` label.
        expr: max without (instance) (up{job="freshmq", broker!=""}) == 0 or up{job="freshmq", broker=""} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ or $labels.broker $labels.instance }} gives no metrics."
          action: Run `freshmq health`, and read the broker's log.

      - alert: FreshmqDiskFull
        expr: freshmq_disk_full == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} holds back durable producers for lack of disk."
          action: Free some, or find the backlog with `freshmq stat destinations --sort -disk_bytes`.

      - alert: FreshmqDiskFilling
        expr: |
          freshmq_disk_free_bytes / freshmq_disk_size_bytes < 0.15
          or 1 - freshmq_disk_bytes / freshmq_disk_max_bytes < 0.15
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk left."
          action: Find the backlog with `freshmq stat destinations --sort -disk_bytes`.

      - alert: FreshmqMemoryHigh
        expr: freshmq_memory_bytes / freshmq_memory_max_bytes > 0.9
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Messages take {{ $value | humanizePercentage }} of their memory on {{ $labels.instance }}."
          action: Find them with `freshmq stat destinations --sort -memory_bytes`.

      - alert: FreshmqProducersBlocked
        expr: rate(freshmq_destination_blocked_seconds_total[2m]) > 0.5
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.destination }} holds back its producers."
          action: See with `freshmq stat` whether its consumers are slow or missing.

      - alert: FreshmqMessagesRefused
        expr: increase(freshmq_messages_refused_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refuses messages."
          action: Find where with `freshmq stat destinations --sort -refused`.

      - alert: FreshmqSlowConsumer
        expr: freshmq_destination_slow_consumers > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.destination }} has a slow consumer."
          action: "`freshmq stat consumers --slow` says who and why."

      - alert: FreshmqBacklogOld
        # Dead letters are meant to wait, and have an alert of their own.
        expr: freshmq_destination_oldest_pending_seconds > 600 unless freshmq_destination_dead_letters > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A message has waited {{ $value | humanizeDuration }} in {{ $labels.kind }} {{ $labels.destination }}."
          action: See with `freshmq stat` whether its consumers are slow or missing.

      - alert: FreshmqMessagesLost
        # Not eviction or expiry, which a policy asks for.
        expr: increase(freshmq_messages_dropped_total{kind="queue", cause="discarded"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "Queues on {{ $labels.instance }} have discarded messages."
          action: Find which with `freshmq stat queues --sort -discarded`. `freshmq stat jobs` shows any purge.

      - alert: FreshmqDeadLetters
        expr: increase(freshmq_messages_dropped_total{cause="dead_lettered"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has new dead letters."
          action: "`freshmq dead-letters` gives the reasons, and `freshmq retry` sends them back."

      - alert: FreshmqLocksRunningOut
        expr: rate(freshmq_destination_abandons_total{cause="lock"}[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Consumers of {{ $labels.kind }} {{ $labels.destination }} keep losing their locks."
          action: Raise `lock-duration`, or have them renew their locks.

      - alert: FreshmqLinkDown
        expr: freshmq_link_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The link {{ $labels.link }} of {{ $labels.instance }} is down."
          action: "`freshmq stat links` gives the cause."

      - alert: FreshmqLinkSkipping
        expr: rate(freshmq_link_messages_skipped_total[5m]) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The link {{ $labels.link }} skips messages that would expire on the way."
          action: It is offered more than it can carry. `freshmq stat links` gives its delay.

      - alert: FreshmqShardSaturated
        expr: rate(freshmq_shard_busy_seconds_total[5m]) > 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Shard {{ $labels.shard }} of {{ $labels.instance }} is busy {{ $value | humanizePercentage }} of the time."
          action: Add shards, or spread the busy destinations with `shard`.

      - alert: FreshmqFeedLate
        expr: histogram_quantile(0.5, rate(freshmq_time_in_broker_seconds_bucket{kind="topic"}[5m])) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Half of the topic messages wait over 100 ms in {{ $labels.instance }}."
          action: Look at the load and the slow consumers in `freshmq top`.

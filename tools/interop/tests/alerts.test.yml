# For `promtool test rules`. Series are a minute apart. Broker `a` is unwell, and `b` is healthy.
rule_files:
  - ../../../deploy/alerts.yml

tests:
  - name: a standby is no failure while its partner runs
    interval: 1m
    input_series:
      - {series: 'up{job="freshmq", instance="a"}', values: 0x5}
      - {series: 'up{job="freshmq", instance="b"}', values: 1x5}
      - {series: 'up{job="freshmq", instance="active", broker="pair"}', values: 1 1 1 0 0 0}
      - {series: 'up{job="freshmq", instance="standby", broker="pair"}', values: 0x5}
    promql_expr_test:
      - expr: count by (instance, broker) (ALERTS)
        eval_time: 2m
        exp_samples: [{labels: '{instance="a"}', value: 1}]
      - expr: count by (instance, broker) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{instance="a"}', value: 1}
          - {labels: '{broker="pair"}', value: 1}

  - name: each alert fires for the broker that is unwell, and none for the other
    interval: 1m
    input_series:
      - {series: 'freshmq_disk_full{instance="a"}', values: 1x20}
      - {series: 'freshmq_disk_full{instance="b"}', values: 0x20}
      - {series: 'freshmq_disk_free_bytes{instance="a"}', values: 10x20}
      - {series: 'freshmq_disk_free_bytes{instance="b"}', values: 50x20}
      - {series: 'freshmq_disk_size_bytes{instance="a"}', values: 100x20}
      - {series: 'freshmq_disk_size_bytes{instance="b"}', values: 100x20}
      - {series: 'freshmq_disk_bytes{instance="a"}', values: 10x20}
      - {series: 'freshmq_disk_bytes{instance="b"}', values: 10x20}
      - {series: 'freshmq_disk_max_bytes{instance="a"}', values: 100x20}
      - {series: 'freshmq_disk_max_bytes{instance="b"}', values: 100x20}
      - {series: 'freshmq_memory_bytes{instance="a"}', values: 95x20}
      - {series: 'freshmq_memory_bytes{instance="b"}', values: 80x20}
      - {series: 'freshmq_memory_max_bytes{instance="a"}', values: 100x20}
      - {series: 'freshmq_memory_max_bytes{instance="b"}', values: 100x20}
      - {series: 'freshmq_destination_blocked_seconds_total{instance="a", kind="queue", destination="orders"}', values: 0+60x20}
      - {series: 'freshmq_destination_blocked_seconds_total{instance="b", kind="queue", destination="orders"}', values: 0+5x20}
      - {series: 'freshmq_messages_refused_total{instance="a"}', values: 0+1x20}
      - {series: 'freshmq_messages_refused_total{instance="b"}', values: 7x20}
      - {series: 'freshmq_destination_slow_consumers{instance="a", kind="queue", destination="orders"}', values: 1x20}
      - {series: 'freshmq_destination_slow_consumers{instance="b", kind="queue", destination="orders"}', values: 0x17 1 0 1}
      - {series: 'freshmq_destination_oldest_pending_seconds{instance="a", kind="queue", destination="orders"}', values: 0+60x20}
      - {series: 'freshmq_destination_oldest_pending_seconds{instance="b", kind="queue", destination="orders"}', values: 0+60x20}
      - {series: 'freshmq_destination_dead_letters{instance="a", kind="queue", destination="orders"}', values: 0x20}
      - {series: 'freshmq_destination_dead_letters{instance="b", kind="queue", destination="orders"}', values: 3x20}
      - {series: 'freshmq_messages_dropped_total{instance="a", kind="queue", cause="discarded"}', values: 0+1x20}
      - {series: 'freshmq_messages_dropped_total{instance="b", kind="queue", cause="discarded"}', values: 7x20}
      - {series: 'freshmq_messages_dropped_total{instance="a", kind="queue", cause="dead_lettered"}', values: 0+1x20}
      - {series: 'freshmq_messages_dropped_total{instance="b", kind="queue", cause="dead_lettered"}', values: 7x20}
      - {series: 'freshmq_messages_dropped_total{instance="a", kind="subscription", cause="evicted"}', values: 0+900x20}
      - {series: 'freshmq_messages_dropped_total{instance="b", kind="subscription", cause="evicted"}', values: 0+900x20}
      - {series: 'freshmq_destination_abandons_total{instance="a", kind="queue", destination="orders", cause="lock"}', values: 0+1x20}
      - {series: 'freshmq_destination_abandons_total{instance="b", kind="queue", destination="orders", cause="lock"}', values: 7x20}
      - {series: 'freshmq_link_up{instance="a", link="east"}', values: 0x20}
      - {series: 'freshmq_link_up{instance="b", link="east"}', values: 1x18 0 1}
      - {series: 'freshmq_link_messages_skipped_total{instance="a", link="east"}', values: 0+9x20}
      - {series: 'freshmq_link_messages_skipped_total{instance="b", link="east"}', values: 7x20}
      - {series: 'freshmq_shard_busy_seconds_total{instance="a", shard="0"}', values: 0+57x20}
      - {series: 'freshmq_shard_busy_seconds_total{instance="b", shard="0"}', values: 0+30x20}
      - {series: 'freshmq_time_in_broker_seconds_bucket{instance="a", kind="topic", le="0.1"}', values: 0+10x20}
      - {series: 'freshmq_time_in_broker_seconds_bucket{instance="b", kind="topic", le="0.1"}', values: 0+90x20}
      - {series: 'freshmq_time_in_broker_seconds_bucket{instance="a", kind="topic", le="1.0"}', values: 0+100x20}
      - {series: 'freshmq_time_in_broker_seconds_bucket{instance="b", kind="topic", le="1.0"}', values: 0+100x20}
      - {series: 'freshmq_time_in_broker_seconds_bucket{instance="a", kind="topic", le="+Inf"}', values: 0+100x20}
      - {series: 'freshmq_time_in_broker_seconds_bucket{instance="b", kind="topic", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: count by (instance, alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{instance="a", alertname="FreshmqDiskFull"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqDiskFilling"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqMemoryHigh"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqProducersBlocked"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqMessagesRefused"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqSlowConsumer"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqBacklogOld"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqMessagesLost"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqDeadLetters"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqLocksRunningOut"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqLinkDown"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqLinkSkipping"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqShardSaturated"}', value: 1}
          - {labels: '{instance="a", alertname="FreshmqFeedLate"}', value: 1}
    alert_rule_test:
      - alertname: FreshmqBacklogOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: queue, destination: orders}
            exp_annotations:
              summary: A message has waited 20m 0s in queue orders.
              action: See with `freshmq stat` whether its consumers are slow or missing.

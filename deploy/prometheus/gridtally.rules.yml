# What to do about each: docs/how-to/monitoring.md. Every server reports on the whole installation, hence `max by (job)`.
groups:
  - name: gridtally
    rules:
      - alert: GridtallyDown
        expr: up{job=~"gridtally.*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: GridtallyNotReady
        expr: gridtally_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its store or Kafka."

      - alert: GridtallyNotSampling
        # Without samples, the rules on sources and backlogs are blind.
        expr: >-
          count by (job) (gridtally_info)
          unless max by (job) (time() - gridtally_sample_timestamp_seconds < 600)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No server has looked at the books lately.

      - alert: GridtallyBacklog
        # A few batches are always on their way; these never drain.
        expr: sum by (job) (max by (job, topic) (gridtally_consumer_lag_messages)) > 20
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} batches wait in Kafka."

      - alert: GridtallyNoWorker
        expr: >-
          max by (job) (gridtally_consumer_lag_messages) > 0
          unless count by (job) (gridtally_info{role="worker"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Usage waits in Kafka, and no worker is running.

      - alert: GridtallyBalancesLate
        expr: >-
          histogram_quantile(0.95, sum by (job, le) (rate(gridtally_booking_delay_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Records take over a minute to reach the balances.

      - alert: GridtallySourceSilent
        expr: max by (job, site, cluster) (gridtally_source_age_seconds and gridtally_source_silent == 1)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.site }}/{{ $labels.cluster }} was last heard {{ $value | humanizeDuration }} ago."

      - alert: GridtallySourceBehind
        expr: max by (job, site, cluster) (gridtally_source_behind) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.site }}/{{ $labels.cluster }} is heard, but its usage is late."

      - alert: GridtallyManyRecordsSetAside
        expr: >-
          sum by (job) (increase(gridtally_records_total{outcome="set_aside"}[15m])) > 10
          and sum by (job) (increase(gridtally_records_total{outcome="set_aside"}[15m]))
          > 0.05 * sum by (job) (increase(gridtally_records_total[15m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the records that arrive are set aside.

      - alert: GridtallyRecordsWaiting
        expr: max by (job) (gridtally_set_aside_records) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} records are set aside, and not charged."

      - alert: GridtallyReratingSlow
        expr: max by (job) (gridtally_rerating) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A change has not reached all held jobs after an hour.

      - alert: GridtallyAlertsUnsent
        expr: max by (job) (gridtally_outbox_age_seconds) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An alert has waited over an hour to be sent.

      - alert: GridtallyCallsFailing
        # Refusals of a caller's own mistakes do not count.
        expr: >-
          sum by (job) (rate(gridtally_rpc_seconds_count{status=~"INTERNAL|UNAVAILABLE"}[10m]))
          > 0.05 * sum by (job) (rate(gridtally_rpc_seconds_count[10m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of calls fail in the server.

      - alert: GridtallyBalancesSlow
        expr: >-
          histogram_quantile(0.95, sum by (job, le) (rate(gridtally_rpc_seconds_bucket{method="GetBalances"}[10m]))) > 2.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Balances take over 2.5 s to answer.

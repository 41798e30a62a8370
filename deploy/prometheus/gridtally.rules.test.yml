# promtool test rules gridtally.rules.test.yml
# Each rule has an installation in trouble, the job `gridtally`, and most a sound one, `gridtally-ok`.
rule_files: [gridtally.rules.yml]
evaluation_interval: 1m

tests:
  - name: processes
    interval: 1m
    input_series:
      - {series: 'up{job="gridtally", instance="a"}', values: 1 0x20}
      - {series: 'up{job="gridtally-ok", instance="restarted"}', values: 1 0 0 1x20}
      - {series: 'up{job="node", instance="other"}', values: 0x20}
      - {series: 'gridtally_ready{job="gridtally", instance="b"}', values: 1 0x20}
      - {series: 'gridtally_ready{job="gridtally-ok", instance="c"}', values: 0 1x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: GridtallyDown}
      - eval_time: 7m
        alertname: GridtallyDown
        exp_alerts:
          - exp_labels: {job: gridtally, instance: a, severity: critical}
            exp_annotations: {summary: a does not answer.}
      - eval_time: 7m
        alertname: GridtallyNotReady
        exp_alerts:
          - exp_labels: {job: gridtally, instance: b, severity: critical}
            exp_annotations: {summary: b cannot reach its store or Kafka.}

  - name: a sample that hangs, and none at all
    interval: 1m
    input_series:
      - {series: 'gridtally_info{job="gridtally", role="server"}', values: 1x30}
      - {series: 'gridtally_sample_timestamp_seconds{job="gridtally"}', values: 0x30}
      - {series: 'gridtally_info{job="gridtally-2", role="worker"}', values: 1x30}
      - {series: 'gridtally_info{job="gridtally-ok", role="server"}', values: 1x30}
      - {series: 'gridtally_sample_timestamp_seconds{job="gridtally-ok"}', values: 0+60x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: GridtallyNotSampling
        exp_alerts:
          - exp_labels: {job: gridtally, severity: warning}
            exp_annotations: {summary: No server has looked at the books lately.}
          - exp_labels: {job: gridtally-2, severity: warning}
            exp_annotations: {summary: No server has looked at the books lately.}

  - name: two servers report one backlog
    interval: 1m
    input_series:
      - {series: 'gridtally_consumer_lag_messages{job="gridtally", instance="a", topic="usage"}', values: 30x20}
      - {series: 'gridtally_consumer_lag_messages{job="gridtally", instance="b", topic="usage"}', values: 30x20}
      - {series: 'gridtally_consumer_lag_messages{job="gridtally", instance="a", topic="charges"}', values: 5x20}
      - {series: 'gridtally_consumer_lag_messages{job="gridtally-ok", topic="usage"}', values: 900x9 3x10}
      - {series: 'gridtally_info{job="gridtally-ok", role="worker"}', values: 1x20}
    alert_rule_test:
      - eval_time: 16m
        alertname: GridtallyBacklog
        exp_alerts:
          - exp_labels: {job: gridtally, severity: warning}
            exp_annotations: {summary: 35 batches wait in Kafka.}
      - eval_time: 6m
        alertname: GridtallyNoWorker
        exp_alerts:
          - exp_labels: {job: gridtally, severity: critical}
            exp_annotations: {summary: "Usage waits in Kafka, and no worker is running."}

  - name: delays
    interval: 1m
    input_series:
      - {series: 'gridtally_booking_delay_seconds_bucket{job="gridtally", le="60.0"}', values: 0+8x30}
      - {series: 'gridtally_booking_delay_seconds_bucket{job="gridtally", le="300.0"}', values: 0+10x30}
      - {series: 'gridtally_booking_delay_seconds_bucket{job="gridtally", le="+Inf"}', values: 0+10x30}
      - {series: 'gridtally_booking_delay_seconds_bucket{job="gridtally-ok", le="60.0"}', values: 0+99x30}
      - {series: 'gridtally_booking_delay_seconds_bucket{job="gridtally-ok", le="300.0"}', values: 0+100x30}
      - {series: 'gridtally_booking_delay_seconds_bucket{job="gridtally-ok", le="+Inf"}', values: 0+100x30}
      - {series: 'gridtally_rpc_seconds_bucket{job="gridtally", method="GetBalances", le="2.5"}', values: 0+5x30}
      - {series: 'gridtally_rpc_seconds_bucket{job="gridtally", method="GetBalances", le="10.0"}', values: 0+10x30}
      - {series: 'gridtally_rpc_seconds_bucket{job="gridtally", method="GetBalances", le="+Inf"}', values: 0+10x30}
      - {series: 'gridtally_rpc_seconds_bucket{job="gridtally-ok", method="Rerate", le="2.5"}', values: 0x30}
      - {series: 'gridtally_rpc_seconds_bucket{job="gridtally-ok", method="Rerate", le="10.0"}', values: 0+10x30}
      - {series: 'gridtally_rpc_seconds_bucket{job="gridtally-ok", method="Rerate", le="+Inf"}', values: 0+10x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: GridtallyBalancesLate
        exp_alerts:
          - exp_labels: {job: gridtally, severity: warning}
            exp_annotations: {summary: Records take over a minute to reach the balances.}
      - eval_time: 20m
        alertname: GridtallyBalancesSlow
        exp_alerts:
          - exp_labels: {job: gridtally, severity: warning}
            exp_annotations: {summary: Balances take over 2.5 s to answer.}

  - name: a probe that reports once an hour is not silent
    interval: 1m
    input_series:
      - {series: 'gridtally_source_age_seconds{job="gridtally", site="north", cluster="alpha"}', values: 300+60x40}
      - {series: 'gridtally_source_silent{job="gridtally", site="north", cluster="alpha"}', values: 1x40}
      - {series: 'gridtally_source_behind{job="gridtally", site="north", cluster="alpha"}', values: 0x40}
      - {series: 'gridtally_source_age_seconds{job="gridtally", site="south", cluster="beta"}', values: 900+60x40}
      - {series: 'gridtally_source_silent{job="gridtally", site="south", cluster="beta"}', values: 0x40}
      - {series: 'gridtally_source_behind{job="gridtally", site="south", cluster="beta"}', values: 1x40}
    alert_rule_test:
      - eval_time: 15m
        alertname: GridtallySourceSilent
        exp_alerts:
          - exp_labels: {job: gridtally, site: north, cluster: alpha, severity: critical}
            exp_annotations: {summary: north/alpha was last heard 20m 0s ago.}
      - eval_time: 35m
        alertname: GridtallySourceBehind
        exp_alerts:
          - exp_labels: {job: gridtally, site: south, cluster: beta, severity: warning}
            exp_annotations: {summary: "south/beta is heard, but its usage is late."}

  - name: shares of records and of calls
    interval: 1m
    input_series:
      - {series: 'gridtally_records_total{job="gridtally", outcome="accepted"}', values: 0+100x30}
      - {series: 'gridtally_records_total{job="gridtally", outcome="set_aside"}', values: 0+10x30}
      - {series: 'gridtally_records_total{job="gridtally-ok", outcome="accepted"}', values: 0+1000x30}
      - {series: 'gridtally_records_total{job="gridtally-ok", outcome="set_aside"}', values: 0+10x30}
      - {series: 'gridtally_records_total{job="gridtally-idle", outcome="set_aside"}', values: 0x9 1x20}
      - {series: 'gridtally_rpc_seconds_count{job="gridtally", status="OK"}', values: 0+90x30}
      - {series: 'gridtally_rpc_seconds_count{job="gridtally", status="UNAVAILABLE"}', values: 0+10x30}
      - {series: 'gridtally_rpc_seconds_count{job="gridtally-ok", status="NOT_FOUND"}', values: 0+90x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: GridtallyManyRecordsSetAside
        exp_alerts:
          - exp_labels: {job: gridtally, severity: critical}
            exp_annotations: {summary: Over 5% of the records that arrive are set aside.}
      - eval_time: 20m
        alertname: GridtallyCallsFailing
        exp_alerts:
          - exp_labels: {job: gridtally, severity: critical}
            exp_annotations: {summary: Over 5% of calls fail in the server.}

  - name: what waits in the books
    interval: 1m
    input_series:
      - {series: 'gridtally_set_aside_records{job="gridtally"}', values: 3x70}
      - {series: 'gridtally_set_aside_records{job="gridtally-ok"}', values: 3x30 0x40}
      - {series: 'gridtally_rerating{job="gridtally"}', values: 1x70}
      - {series: 'gridtally_rerating{job="gridtally-ok"}', values: 1x30 0 1x39}
      - {series: 'gridtally_outbox_age_seconds{job="gridtally"}', values: 0+60x70}
      - {series: 'gridtally_outbox_age_seconds{job="gridtally-ok"}', values: 900x70}
    alert_rule_test:
      - eval_time: 68m
        alertname: GridtallyRecordsWaiting
        exp_alerts:
          - exp_labels: {job: gridtally, severity: warning}
            exp_annotations: {summary: "3 records are set aside, and not charged."}
      - eval_time: 68m
        alertname: GridtallyReratingSlow
        exp_alerts:
          - exp_labels: {job: gridtally, severity: warning}
            exp_annotations: {summary: A change has not reached all held jobs after an hour.}
      - eval_time: 68m
        alertname: GridtallyAlertsUnsent
        exp_alerts:
          - exp_labels: {job: gridtally, severity: warning}
            exp_annotations: {summary: An alert has waited over an hour to be sent.}

# Run with: promtool test rules alerts_test.yaml
# A check with no exp_alerts expects silence.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one notifier is enough, and none is not
    interval: 1m
    input_series:
      - {series: 'auditsift_problems{instance="a"}', values: 3x5 stale}
      - {series: 'auditsift_problems{instance="b"}', values: 3x20 stale}
    alert_rule_test:
      - {alertname: AuditsiftNotReporting, eval_time: 20m}
      - {alertname: AuditsiftNotReporting, eval_time: 25m}
      - alertname: AuditsiftNotReporting
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No serve or notify process is being scraped, so nothing is filed and most other alerts are blind.
              action: Start serve or notify, or mend the scrape config.

  - name: a short loss of the broker is let pass
    interval: 1m
    input_series:
      - {series: 'auditsift_ready{instance="a"}', values: 1 0x3 1x5 0x10}
      - {series: 'auditsift_ready{instance="b"}', values: 1x21}
    alert_rule_test:
      - {alertname: AuditsiftNotReady, eval_time: 4m}
      - {alertname: AuditsiftNotReady, eval_time: 14m}
      - alertname: AuditsiftNotReady
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: a is running but not ready.
              action: Read its /readyz and its log. Most often it cannot reach NATS, or NATS refuses its credential.

  - name: two replicas raise one alert for a silent cluster
    interval: 1m
    input_series:
      - {series: 'auditsift_cluster_silent{cluster="eu",instance="a"}', values: 0x9 1x10}
      - {series: 'auditsift_cluster_silent{cluster="eu",instance="b"}', values: 0x9 1x10}
      - {series: 'auditsift_cluster_silent{cluster="us",instance="a"}', values: 0x20}
      - {series: 'auditsift_clusters_silent{instance="a"}', values: 0x9 1x10}
    alert_rule_test:
      - {alertname: AuditsiftClusterSilent, eval_time: 14m}
      - alertname: AuditsiftClusterSilent
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: eu}
            exp_annotations:
              summary: Nothing arrives from the cluster eu.
              action: Check its shipper's log, and that its API servers still write an audit log. If it is gone for good, run auditsift mute --cluster NAME.

  - name: silent clusters raise an alert without a read token
    interval: 1m
    input_series:
      - {series: 'auditsift_clusters_silent{instance="a"}', values: 0x9 2x10}
      - {series: 'auditsift_clusters_silent{instance="b"}', values: 0x9 2x10}
    alert_rule_test:
      - {alertname: AuditsiftClusterSilent, eval_time: 14m}
      - alertname: AuditsiftClusterSilent
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Nothing arrives from 2 of the clusters; auditsift status says which.
              action: Check its shipper's log, and that its API servers still write an audit log. If it is gone for good, run auditsift mute --cluster NAME.

  - name: a detector stops
    interval: 1m
    input_series:
      - {series: 'auditsift_detector_lag_seconds{detector="get-storm"}', values: 0+60x30}
      - {series: 'auditsift_detector_lag_seconds{detector="list-storm"}', values: 600x30}
    alert_rule_test:
      - {alertname: AuditsiftDetectorLagging, eval_time: 20m}
      - alertname: AuditsiftDetectorLagging
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, detector: get-storm}
            exp_annotations:
              summary: The detector get-storm is 25m 0s behind.
              action: Start detect, or give it more replicas or CPU. After a new rule or version, it is replaying and will catch up. If you removed it, run auditsift detectors forget NAME.

  - name: a new loss is told across a restart, and an old one is not
    interval: 1m
    input_series:
      - {series: 'auditsift_detector_missed_batches{detector="get-storm",instance="a"}', values: 7x10 stale}
      - {series: 'auditsift_detector_missed_batches{detector="get-storm",instance="b"}', values: _x12 9x80}
      - {series: 'auditsift_detector_missed_batches{detector="list-storm",instance="b"}', values: _x12 7x80}
    alert_rule_test:
      - {alertname: AuditsiftDetectorMissedEvents, eval_time: 10m}
      - {alertname: AuditsiftDetectorMissedEvents, eval_time: 75m}
      - alertname: AuditsiftDetectorMissedEvents
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, detector: get-storm}
            exp_annotations:
              summary: Events expired before the detector get-storm had judged them.
              action: Bring detect back or speed it up, and raise store.events. Ship the logs of the gap again if you have them.

  - name: neither a full store nor a lag is enough alone
    interval: 1m
    input_series:
      - {series: 'auditsift_store_used_ratio', values: 0.5x9 0.95x30}
      - {series: 'auditsift_detector_lag_seconds{detector="get-storm"}', values: 900x9 0x9 900x20}
    alert_rule_test:
      - {alertname: AuditsiftStoreFullWhileLagging, eval_time: 9m}
      - {alertname: AuditsiftStoreFullWhileLagging, eval_time: 19m}
      - alertname: AuditsiftStoreFullWhileLagging
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The store is 95% full while a detector is behind, so events may expire unjudged.
              action: Raise store.events.maxSize, and give detect more replicas or CPU.

  - name: the broker stays down
    interval: 1m
    input_series:
      - {series: 'auditsift_ingest_http_requests_total{code="200"}', values: 0+100x40}
      - {series: 'auditsift_ingest_http_requests_total{code="503"}', values: 0 5x19 6+10x20}
    alert_rule_test:
      - {alertname: AuditsiftIntakeFailing, eval_time: 15m}
      - {alertname: AuditsiftIntakeFailing, eval_time: 28m}
      - alertname: AuditsiftIntakeFailing
        eval_time: 33m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The intake cannot store what it is sent.
              action: Check that NATS has a quorum and free disk. If it has, look in the log for a Fluent Bit with a bad token, which also gets 503.

  - name: one sender keeps failing, and another failed once
    interval: 1m
    input_series:
      - {series: 'auditsift_ingest_http_requests_total{code="200"}', values: 0+100x30}
      - {series: 'auditsift_ingest_http_requests_total{code="400"}', values: 0 1x29}
      - {series: 'auditsift_ingest_http_requests_total{code="401"}', values: 0+2x30}
    alert_rule_test:
      - {alertname: AuditsiftSendersRefused, eval_time: 14m}
      - alertname: AuditsiftSendersRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, code: "401"}
            exp_annotations:
              summary: The intake keeps answering 401.
              action: Find the sender in the intake's log. Mend its token for 401, its cluster name for 403 and its format for 400 or 413. For 429, raise ingest.rateLimit.

  - name: a drop is told for a quarter of an hour
    interval: 1m
    input_series:
      - {series: 'auditsift_ingest_raw_dropped_total', values: 0x9 40x30}
    alert_rule_test:
      - {alertname: AuditsiftRawMessagesDropped, eval_time: 9m}
      - {alertname: AuditsiftRawMessagesDropped, eval_time: 30m}
      - alertname: AuditsiftRawMessagesDropped
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The intake fell behind the raw subject, and lost messages.
              action: Add ingest replicas, or move the sender to HTTP, where it is made to wait.

  - name: one sink is refused, and another is not
    interval: 1m
    input_series:
      - {series: 'auditsift_sink_refused{sink="bugs",instance="a"}', values: 0x4 1x10}
      - {series: 'auditsift_sink_refused{sink="bugs",instance="b"}', values: 0x15}
      - {series: 'auditsift_sink_refused{sink="chat",instance="a"}', values: 0x15}
    alert_rule_test:
      - {alertname: AuditsiftSinkRefused, eval_time: 9m}
      - alertname: AuditsiftSinkRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, sink: bugs}
            exp_annotations:
              summary: The sink bugs refuses auditsift's calls.
              action: Run auditsift status, which gives the refusal and its remedy.

  - name: failures matter only with a backlog
    interval: 1m
    input_series:
      - {series: 'auditsift_sink_failures_total{sink="bugs"}', values: 0+1x40}
      - {series: 'auditsift_sink_pending_problems{sink="bugs"}', values: 2x40}
      - {series: 'auditsift_sink_failures_total{sink="chat"}', values: 0+1x40}
      - {series: 'auditsift_sink_pending_problems{sink="chat"}', values: 0x40}
      - {series: 'auditsift_sink_failures_total{sink="hook"}', values: 4x40}
      - {series: 'auditsift_sink_pending_problems{sink="hook"}', values: 2x40}
    alert_rule_test:
      - {alertname: AuditsiftSinkFailing, eval_time: 29m}
      - alertname: AuditsiftSinkFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, sink: bugs}
            exp_annotations:
              summary: Calls to the sink bugs keep failing, and problems are waiting.
              action: Run auditsift status for the last error. The problems are filed once the sink is back.

  - name: a rule file stays broken
    interval: 1m
    input_series:
      - {series: 'auditsift_rules_broken', values: 0 1 1 0x6 1x10}
    alert_rule_test:
      - {alertname: AuditsiftRulesBroken, eval_time: 2m}
      - {alertname: AuditsiftRulesBroken, eval_time: 9m}
      - alertname: AuditsiftRulesBroken
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The rule files do not load. The last good rules run until the next restart, which will fail.
              action: Run auditsift rules test on them, and mend or revert the change.

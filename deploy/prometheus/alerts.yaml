# No rule names a job, so any scrape config will do. Several replicas report the
# same cluster, detector or sink, so each rule takes the worst of them.
groups:
  - name: auditsift
    rules:
      - alert: AuditsiftNotReporting
        expr: absent(auditsift_problems)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No serve or notify process is being scraped, so nothing is filed and most other alerts are blind.
          action: Start serve or notify, or mend the scrape config.

      - alert: AuditsiftNotReady
        expr: auditsift_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is running but not ready."
          action: Read its /readyz and its log. Most often it cannot reach NATS, or NATS refuses its credential.

      - alert: AuditsiftClusterSilent
        # A scrape with no read token gets only the count.
        expr: max by (cluster) (auditsift_cluster_silent) == 1 or (max(auditsift_clusters_silent) > 0 unless on () auditsift_cluster_silent)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Nothing arrives from {{ if $labels.cluster }}the cluster {{ $labels.cluster }}{{ else }}{{ $value }} of the clusters; auditsift status says which{{ end }}."
          action: Check its shipper's log, and that its API servers still write an audit log. If it is gone for good, run auditsift mute --cluster NAME.

      - alert: AuditsiftDetectorLagging
        expr: max by (detector) (auditsift_detector_lag_seconds) > 600
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The detector {{ $labels.detector }} is {{ $value | humanizeDuration }} behind."
          action: Start detect, or give it more replicas or CPU. After a new rule or version, it is replaying and will catch up. If you removed it, run auditsift detectors forget NAME.

      # The gauge only rises, so this holds for an hour after a loss, across restarts too.
      - alert: AuditsiftDetectorMissedEvents
        expr: |
          max by (detector) (auditsift_detector_missed_batches)
            > min by (detector) (min_over_time(auditsift_detector_missed_batches[1h]))
        labels: {severity: critical}
        annotations:
          summary: "Events expired before the detector {{ $labels.detector }} had judged them."
          action: Bring detect back or speed it up, and raise store.events. Ship the logs of the gap again if you have them.

      # A full store is no fault: it drops its oldest events. The danger is in dropping ones not yet judged.
      - alert: AuditsiftStoreFullWhileLagging
        expr: max(auditsift_store_used_ratio) > 0.9 and max(auditsift_detector_lag_seconds) > 600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The store is {{ $value | humanizePercentage }} full while a detector is behind, so events may expire unjudged."
          action: Raise store.events.maxSize, and give detect more replicas or CPU.

      - alert: AuditsiftIntakeFailing
        expr: sum(rate(auditsift_ingest_http_requests_total{code=~"5.."}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The intake cannot store what it is sent.
          action: Check that NATS has a quorum and free disk. If it has, look in the log for a Fluent Bit with a bad token, which also gets 503.

      - alert: AuditsiftSendersRefused
        expr: sum by (code) (rate(auditsift_ingest_http_requests_total{code=~"4.."}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The intake keeps answering {{ $labels.code }}."
          action: Find the sender in the intake's log. Mend its token for 401, its cluster name for 403 and its format for 400 or 413. For 429, raise ingest.rateLimit.

      - alert: AuditsiftRawMessagesDropped
        expr: sum(increase(auditsift_ingest_raw_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The intake fell behind the raw subject, and lost messages.
          action: Add ingest replicas, or move the sender to HTTP, where it is made to wait.

      - alert: AuditsiftSinkRefused
        expr: max by (sink) (auditsift_sink_refused) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The sink {{ $labels.sink }} refuses auditsift's calls."
          action: Run auditsift status, which gives the refusal and its remedy.

      - alert: AuditsiftSinkFailing
        expr: |
          sum by (sink) (increase(auditsift_sink_failures_total[15m])) > 0
            and max by (sink) (auditsift_sink_pending_problems) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Calls to the sink {{ $labels.sink }} keep failing, and problems are waiting."
          action: Run auditsift status for the last error. The problems are filed once the sink is back.

      - alert: AuditsiftRulesBroken
        expr: max(auditsift_rules_broken) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rule files do not load. The last good rules run until the next restart, which will fail.
          action: Run auditsift rules test on them, and mend or revert the change.

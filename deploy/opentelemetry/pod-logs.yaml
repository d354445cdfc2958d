# The OpenTelemetry Collector's k8s or contrib distribution, 0.123 or later, on every node.
# Set AUDITSIFT_HOST, CLUSTER, NODE_NAME and AUDITSIFT_TOKEN, the cluster's ingest token,
# and put auditsift's CA at tls.ca_file.
extensions:
  file_storage:
    directory: /var/lib/otelcol/auditsift
    create_directory: true

receivers:
  filelog:
    include: [/var/log/pods/*/*/*.log]
    # Its own errors about sending would be more to send.
    exclude: [/var/log/pods/*/opentelemetry-collector/*.log]
    # By default it starts at the end, and forgets its place on a restart.
    start_at: beginning
    storage: file_storage
    # The container operator takes the namespace, pod and container from the path.
    include_file_path: true
    operators:
      - type: container
    # A static pod is named for its node, which auditsift takes off again.
    resource:
      k8s.node.name: ${env:NODE_NAME}

exporters:
  otlphttp:
    logs_endpoint: https://${env:AUDITSIFT_HOST}:8080/v1/ingest/${env:CLUSTER}
    encoding: json
    headers:
      Authorization: Bearer ${env:AUDITSIFT_TOKEN}
    tls:
      ca_file: /etc/auditsift/ca.crt
    # By default it drops a request after five minutes.
    retry_on_failure:
      max_elapsed_time: 0
    # By default the queue is in memory, and drops what does not fit.
    sending_queue:
      storage: file_storage
      block_on_overflow: true

service:
  extensions: [file_storage]
  pipelines:
    logs:
      receivers: [filelog]
      exporters: [otlphttp]

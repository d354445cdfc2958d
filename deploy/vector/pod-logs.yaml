# Vector 0.49 or later, on every node. Change the URI. Put the cluster's ingest token in
# /etc/auditsift/token and auditsift's CA in /etc/auditsift/ca.crt. The source needs
# VECTOR_SELF_NODE_NAME and leave to list and watch pods, namespaces and nodes, as Vector's
# own chart gives it.
data_dir: /var/lib/vector

secret:
  auditsift:
    type: directory
    path: /etc/auditsift
    remove_trailing_whitespace: true

sources:
  pods:
    type: kubernetes_logs
    # By default it drops lines over 32 KiB.
    max_line_bytes: 2097152
    # By default it looks for new containers once a minute, and misses one that crashes sooner.
    glob_minimum_cooldown_ms: 5000

transforms:
  # Labels and annotations are most of each record, and auditsift reads none of them.
  lean:
    type: remap
    inputs: [pods]
    source: |
      .kubernetes = {
        "pod_namespace": .kubernetes.pod_namespace,
        "pod_name": .kubernetes.pod_name,
        "pod_node_name": .kubernetes.pod_node_name,
        "container_name": .kubernetes.container_name
      }

sinks:
  # The nats sink sends each line by itself, which costs the broker far more.
  auditsift:
    type: http
    inputs: [lean]
    uri: https://auditsift.example.com:8080/v1/ingest/my-cluster
    auth:
      strategy: bearer
      token: SECRET[auditsift.token]
    tls:
      ca_file: /etc/auditsift/ca.crt
    encoding: {codec: json}
    framing: {method: newline_delimited}
    compression: gzip
    batch: {timeout_secs: 5}
    buffer: {type: disk, max_size: 1073741824, when_full: block}

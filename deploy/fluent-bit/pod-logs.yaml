# Fluent Bit 3.2 or later, on every node. Set AUDITSIFT_HOST, CLUSTER, NODE_NAME and
# AUDITSIFT_TOKEN, the cluster's ingest token, and put auditsift's CA at tls.ca_file.
# The folder /var/lib/fluent-bit must exist.
service:
  flush: 5
  # Chunks wait on disk, through a restart and an outage.
  storage.path: /var/lib/fluent-bit/auditsift-pods

pipeline:
  inputs:
    - name: tail
      tag: kube.*
      path: /var/log/containers/*.log
      # Its own errors about sending would be more to send.
      exclude_path: /var/log/containers/fluent-bit-*
      # This joins only what the runtime has split. auditsift joins stack traces.
      multiline.parser: cri, docker
      # By default the first line over 32 kB abandons the whole file.
      buffer_max_size: 2M
      skip_long_lines: on
      # By default it starts at the end, and forgets its place on a restart.
      read_from_head: on
      db: /var/lib/fluent-bit/auditsift-pods.db
      # By default it looks for new containers once a minute, and misses one that crashes sooner.
      refresh_interval: 5
      rotate_wait: 60
      storage.type: filesystem

  filters:
    # The namespace, pod and container come from the file's name, so it needs no API access.
    - name: kubernetes
      match: kube.*
      use_tag_for_meta: on
    # A static pod is named for its node, which auditsift takes off again.
    - name: record_modifier
      match: kube.*
      record: hostname ${NODE_NAME}

  outputs:
    - name: http
      match: kube.*
      host: ${AUDITSIFT_HOST}
      port: 8080
      uri: /v1/ingest/${CLUSTER}
      # The password is the token. Any user name will do.
      http_user: fluent-bit
      http_passwd: ${AUDITSIFT_TOKEN}
      tls: on
      tls.ca_file: /etc/auditsift/ca.crt
      # By default it takes a certificate for any name.
      tls.verify_hostname: on
      format: json_lines
      compress: gzip
      # By default it drops a chunk after one retry.
      retry_limit: no_limits
      # Past this it drops the oldest chunks. By default it fills the node's disk.
      storage.total_limit_size: 1G

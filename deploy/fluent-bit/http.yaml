# Fluent Bit 3.2 or later, on each control-plane node. Set AUDITSIFT_HOST, CLUSTER and
# AUDITSIFT_TOKEN, the cluster's ingest token, and put auditsift's CA at tls.ca_file.
service:
  flush: 1
  # Chunks wait on disk, through a restart and an outage.
  storage.path: /var/lib/fluent-bit/auditsift

pipeline:
  inputs:
    - name: tail
      tag: audit
      path: /var/log/kubernetes/audit/audit.log
      # By default the first line over 32 kB abandons the whole file.
      buffer_chunk_size: 1M
      buffer_max_size: 64M
      skip_long_lines: on
      # By default it starts at the end, and forgets its place on a restart.
      read_from_head: on
      db: /var/lib/fluent-bit/auditsift.db
      # By default it leaves a rotated file after 5 s, read to its end or not.
      rotate_wait: 60
      storage.type: filesystem

  outputs:
    - name: http
      match: audit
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

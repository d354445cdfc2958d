# Prefer http.yaml. This output has no acknowledgement, retry, TLS or
# authentication, and no setting adds them: what it sends while NATS or
# `auditsift ingest` is down is lost, and a broker that asks for a token refuses it.
#
# A chunk passes 2 MB, and NATS drops one that is over max_payload. The broker in
# `auditsift serve` takes 8 MiB; give your own `max_payload: 8MB`.
#
# Set NATS_HOST and CLUSTER.
service:
  # Frequent flushes keep chunks small.
  flush: 0.5

pipeline:
  inputs:
    - name: tail
      # The tag becomes the subject.
      tag: auditsift.raw.${CLUSTER}
      path: /var/log/kubernetes/audit/audit.log
      # By default the first line over 32 kB abandons the whole file. A line over
      # this size is skipped, since it would take its whole chunk with it.
      buffer_chunk_size: 256k
      buffer_max_size: 3M
      skip_long_lines: on
      read_from_head: on
      db: /var/lib/fluent-bit/auditsift.db
      rotate_wait: 60

  outputs:
    - name: nats
      match: auditsift.raw.*
      host: ${NATS_HOST}
      port: 4222

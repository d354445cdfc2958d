# Vector 0.49 or later, on each control-plane node. Set NATS_URL (tls://HOST:4222),
# CLUSTER and AUDITSIFT_TOKEN, the cluster's ingest token, and put auditsift's CA at
# tls.ca_file.
data_dir: /var/lib/vector

sources:
  audit:
    type: file
    include: [/var/log/kubernetes/audit/audit*.log]
    read_from: beginning
    # By default it drops lines over 100 KiB. This is as much as fits the 8 MiB
    # that the broker in `auditsift serve` takes; give your own `max_payload: 8MB`.
    max_line_bytes: 8000000

sinks:
  auditsift:
    type: nats
    inputs: [audit]
    url: ${NATS_URL}
    subject: auditsift.raw.${CLUSTER}
    auth:
      strategy: token
      token:
        value: "${AUDITSIFT_TOKEN}"
    tls:
      # Without this it ignores the CA.
      enabled: true
      ca_file: /etc/auditsift/ca.crt
    encoding: {codec: text}
    # By default it forgets an event once it is written to the socket. With these it
    # waits for auditsift to answer that the event is stored. Make no stream for the
    # subject: it would store Secrets before auditsift has removed them.
    jetstream: {enabled: true}
    acknowledgements: {enabled: true}
    buffer: {type: disk, max_size: 1073741824, when_full: block}

# Two replicas of each service, on a NATS cluster that is installed apart.
mode: scaled
nats:
  url: tls://nats-0.nats:4222,tls://nats-1.nats:4222,tls://nats-2.nats:4222
  secret: auditsift-nats
  keys: {token-file: token, ca: ca.crt}
auth:
  secret: auditsift-tokens
  credentials:
    - {name: production, role: ingest, clusters: ["prod-*"]}
    - {name: viewer, role: read}
    - {name: admin, role: write}
tls:
  secret: auditsift-tls
sinksSecret: auditsift-sinks
config:
  ingest:
    rateLimit: {eventsPerSecond: 5000, burst: 1000000}
  sinks:
    - name: bugs
      jira:
        url: https://jira.example.com
        edition: datacenter
        project: OPS
        tokenFile: /etc/auditsift/sinks/jira

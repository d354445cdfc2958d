# One pod that watches the cluster it runs in.
auth:
  secret: auditsift-tokens
  credentials:
    - {name: home, role: ingest, clusters: [home]}
    - {name: admin, role: write}
tls:
  secret: auditsift-tls
config:
  store:
    events: {maxAge: 48h}
shipper:
  enabled: true
  cluster: home
  nats:
    secret: auditsift-shipper
    keys: {token-file: token, ca: ca.crt}

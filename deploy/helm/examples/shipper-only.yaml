# An OpenShift cluster that reports to a broker elsewhere.
mode: shipper-only
config:
  ingest:
    dropBodies: [configmaps]
shipper:
  cluster: prod-eu-1
  labels: {platform: aws}
  logs:
    - {folder: /var/log/kube-apiserver, file: audit.log}
    - {folder: /var/log/openshift-apiserver, file: audit.log}
  nats:
    url: tls://auditsift.example.com:4222
    secret: auditsift-shipper
    keys: {token-file: token, ca: ca.crt}
  pod:
    seLinuxOptions: {type: spc_t}

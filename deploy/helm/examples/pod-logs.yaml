# Every node's pod logs, sent by auditsift ship to a broker elsewhere.
mode: shipper-only
shipper:
  cluster: prod-eu-1
  logs:
    - {folder: /var/log/pods, file: "*/*/*.log"}
  nats:
    url: tls://auditsift.example.com:4222
    secret: auditsift-shipper
    keys: {token-file: token, ca: ca.crt}
  pod:
    # The default keeps it to the control plane.
    nodeSelector: null
    tolerations: [{operator: Exists}]

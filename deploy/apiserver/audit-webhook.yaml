# Change the URL, and put auditsift's CA and the cluster's ingest token at the paths
# below, where the API server can read them. Give this file to kube-apiserver with:
#
#   --audit-policy-file=audit-policy.yaml
#   --audit-webhook-config-file=audit-webhook.yaml
#   --audit-webhook-batch-max-wait=5s            # by default events wait for 30 s
#   --audit-webhook-batch-buffer-size=100000     # by default it drops past 10,000
#   --audit-webhook-initial-backoff=30s          # by default it gives up in 90 s or so
#
# The webhook has no disk buffer, so a longer outage loses events. Where that
# matters, write a log file and use `auditsift ship --follow`.
apiVersion: v1
kind: Config
clusters:
  - name: auditsift
    cluster:
      # The API server sends its token only over https.
      server: https://auditsift.example.com:8080/v1/ingest/my-cluster
      certificate-authority: /etc/kubernetes/auditsift/ca.crt
users:
  - name: auditsift
    user:
      tokenFile: /etc/kubernetes/auditsift/token
contexts:
  - name: auditsift
    context: {cluster: auditsift, user: auditsift}
current-context: auditsift

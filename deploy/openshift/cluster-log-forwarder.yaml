# OpenShift Logging 6. Change the URL. Then, with the cluster's ingest token in the file
# `token` and auditsift's CA in `ca.crt`:
#
#   oc -n openshift-logging create secret generic auditsift --from-literal=token="$(head -n 1 token)" --from-file=ca.crt
#   oc -n openshift-logging create serviceaccount auditsift
#   oc -n openshift-logging adm policy add-cluster-role-to-user collect-audit-logs -z auditsift
#   oc apply -f cluster-log-forwarder.yaml
apiVersion: observability.openshift.io/v1
kind: ClusterLogForwarder
metadata:
  name: auditsift
  namespace: openshift-logging
spec:
  serviceAccount: {name: auditsift}
  inputs:
    # The built-in input `audit` also has auditd and OVN, which are not API requests.
    - name: api-audit
      type: audit
      audit:
        sources: [kubeAPI, openshiftAPI]
  outputs:
    - name: auditsift
      type: http
      http:
        url: https://auditsift.example.com:8080/v1/ingest/my-cluster
        method: POST
        authentication:
          token:
            from: secret
            secret: {name: auditsift, key: token}
        # By default it waits 10 s.
        timeout: 60
        tuning:
          compression: gzip
          # This buffers on disk through a restart.
          deliveryMode: AtLeastOnce
      tls:
        ca: {secretName: auditsift, key: ca.crt}
  pipelines:
    # Add no kubeAPIAudit filter: by default one drops 404, 409, 422 and 429, which
    # are what the detectors look for.
    - name: audit
      inputRefs: [api-audit]
      outputRefs: [auditsift]

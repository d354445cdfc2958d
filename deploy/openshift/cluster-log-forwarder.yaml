# OpenShift Logging 6. Change the URL, then:
#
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
        url: http://auditsift.example.com:8080/v1/ingest/my-cluster
        method: POST
        # By default it waits 10 s.
        timeout: 60
        tuning:
          compression: gzip
          # This buffers on disk through a restart.
          deliveryMode: AtLeastOnce
  pipelines:
    # Add no kubeAPIAudit filter: by default one drops 404, 409, 422 and 429, which
    # are what the detectors look for.
    - name: audit
      inputRefs: [api-audit]
      outputRefs: [auditsift]

{{- define "auditsift.serveArgs" }}
- serve
- --data-dir=/var/lib/auditsift
- --nats-listen=:4222
- --sync={{ .Values.serve.sync }}
{{- include "auditsift.listenerFlags" . }}
{{- end }}

{{- if eq .Values.mode "all-in-one" }}
{{- $serve := dict "root" . "component" "serve" "pod" .Values.pod "resources" .Values.serve.resources
  "args" (include "auditsift.serveArgs" .)
  "secrets" (dict "tokens" .Values.auth.secret "tls" .Values.tls.secret "sinks" .Values.sinksSecret)
  "mounts" "- {name: data, mountPath: /var/lib/auditsift}" }}
{{- /* It has no disruption budget: for one pod, that could only stop a node's drain. */}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "auditsift.metadata" $serve | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "auditsift.name" . }}-serve
  {{- /* Under the default policy, a pod that a bad config keeps unready blocks the upgrade that mends it. */}}
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "auditsift.selector" $serve | nindent 6 }}
  template:
    {{- include "auditsift.pod" $serve | nindent 4 }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.serve.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ .Values.serve.storage.size }}}}
---
{{ include "auditsift.service" $serve }}
{{- end }}

{{- if eq .Values.mode "scaled" }}
{{- range $component := list "ingest" "detect" "notify" }}
{{- $values := get $.Values $component }}
{{- $args := print "- " $component (include "auditsift.natsFlags" $.Values.nats) }}
{{- $secrets := dict "nats" $.Values.nats.secret }}
{{- $takesRequests := ne $component "detect" }}
{{- if $takesRequests }}
  {{- $args = print $args (include "auditsift.listenerFlags" $) }}
  {{- $secrets = merge $secrets (dict "tokens" $.Values.auth.secret "tls" $.Values.tls.secret) }}
{{- end }}
{{- if eq $component "notify" }}
  {{- $_ := set $secrets "sinks" $.Values.sinksSecret }}
{{- end }}
{{- $stage := dict "root" $ "component" $component "pod" $.Values.pod "resources" $values.resources "args" $args "secrets" $secrets }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "auditsift.metadata" $stage | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "auditsift.selector" $stage | nindent 6 }}
  template:
    {{- include "auditsift.pod" $stage | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "auditsift.metadata" $stage | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* Every replica is unready while NATS is down, which must not stop a node's drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "auditsift.selector" $stage | nindent 6 }}
{{- if $takesRequests }}
---
{{ include "auditsift.service" $stage }}
{{- end }}
{{- end }}
{{- end }}

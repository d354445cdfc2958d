{{- define "auditsift.shipperArgs" }}
{{- $shipper := .Values.shipper }}
{{- $embedded := printf "%s://%s-serve.%s.svc:4222" (empty .Values.tls.secret | ternary "nats" "tls") (include "auditsift.name" .) .Release.Namespace }}
{{- $url := $shipper.nats.url | default (eq .Values.mode "scaled" | ternary .Values.nats.url $embedded) }}
- ship
- --follow
{{- range $shipper.logs }}
- {{ print "/node" (clean .folder) "/" .file | quote }}
{{- end }}
- {{ print "--cluster=" $shipper.cluster | quote }}
{{- range $key, $value := $shipper.labels }}
- {{ print "--label=" $key "=" $value | quote }}
{{- end }}
- --offsets=/var/lib/auditsift/{{ .Release.Namespace }}.{{ .Release.Name }}.json
{{- include "auditsift.natsFlags" (merge (dict "url" $url) $shipper.nats) }}
{{- end }}

{{- if or .Values.shipper.enabled (eq .Values.mode "shipper-only") }}
{{- $mounts := list (dict "name" "state" "mountPath" "/var/lib/auditsift") }}
{{- $volumes := list (dict "name" "state" "hostPath" (dict "path" .Values.shipper.stateFolder "type" "DirectoryOrCreate")) }}
{{- $folders := list }}
{{- range .Values.shipper.logs }}
  {{- $folders = append $folders (clean .folder) }}
{{- end }}
{{- /* The type Directory makes a wrong folder an error, where the shipper would wait for ever. */}}
{{- range $index, $folder := uniq $folders }}
  {{- $mounts = append $mounts (dict "name" (print "logs-" $index) "mountPath" (print "/node" $folder) "readOnly" true) }}
  {{- $volumes = append $volumes (dict "name" (print "logs-" $index) "hostPath" (dict "path" $folder "type" "Directory")) }}
{{- end }}
{{- $shipper := dict "root" . "component" "shipper" "pod" .Values.shipper.pod "resources" .Values.shipper.resources
  "args" (include "auditsift.shipperArgs" .) "secrets" (dict "nats" .Values.shipper.nats.secret)
  "mounts" (toYaml $mounts) "volumes" (toYaml $volumes) }}
{{- /* The account has no role. It is what a policy that allows host paths is granted to. */}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "auditsift.metadata" $shipper | nindent 2 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "auditsift.metadata" $shipper | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "auditsift.selector" $shipper | nindent 6 }}
  template:
    {{- include "auditsift.pod" $shipper | nindent 4 }}
{{- end }}

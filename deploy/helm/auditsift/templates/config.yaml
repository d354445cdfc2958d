apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "auditsift.metadata" (dict "root" . "component" "config") | nindent 2 }}
data:
  auditsift.yaml: |
    {{- include "auditsift.config" . | nindent 4 }}
{{- with .Values.rules }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "auditsift.metadata" (dict "root" $ "component" "rules") | nindent 2 }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}

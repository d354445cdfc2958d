{{/* Short enough for a StatefulSet's name, which its pods' labels lengthen. */}}
{{- define "auditsift.name" -}}
{{- $name := contains "auditsift" .Release.Name | ternary .Release.Name (print .Release.Name "-auditsift") -}}
{{- $name | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{/* These two take a dict of `root` and `component`. */}}
{{- define "auditsift.selector" -}}
app.kubernetes.io/name: auditsift
app.kubernetes.io/instance: {{ quote .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "auditsift.metadata" -}}
name: {{ include "auditsift.name" .root }}-{{ .component }}
namespace: {{ quote .root.Release.Namespace }}
labels:
  {{- include "auditsift.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

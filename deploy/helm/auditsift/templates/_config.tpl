{{- define "auditsift.config" -}}
{{- $config := deepCopy .Values.config }}
{{- $auth := dict }}
{{- with .Values.auth.credentials }}
  {{- $credentials := list }}
  {{- range . }}
    {{- $credentials = append $credentials (merge (dict "tokenFile" (print "/etc/auditsift/tokens/" .name)) .) }}
  {{- end }}
  {{- $_ := set $auth "credentials" $credentials }}
{{- end }}
{{- with .Values.auth.proxy }}
  {{- $_ := set $auth "proxy" . }}
{{- end }}
{{- with $auth }}
  {{- $_ := set $config "auth" . }}
{{- end }}
{{- if .Values.rules }}
  {{- $_ := set $config "rules" (list "/etc/auditsift/rules") }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* The flags of a listener that serves more than probes and metrics. */}}
{{- define "auditsift.listenerFlags" -}}
{{- if .Values.tls.secret }}
- --tls-cert=/etc/auditsift/tls/tls.crt
- --tls-key=/etc/auditsift/tls/tls.key
{{- end }}
{{- if .Values.auth.allowUnauthenticated }}
- --allow-unauthenticated
{{- end }}
{{- end }}

{{/* Takes a dict of `url`, `secret` and `keys`. */}}
{{- define "auditsift.natsFlags" -}}
{{- if ne (empty .secret) (empty .keys) }}
{{- fail "nats.secret and nats.keys go together, for the shipper too" }}
{{- end }}
- {{ print "--nats=" .url | quote }}
{{- range $flag, $key := .keys }}
- --nats-{{ $flag }}=/etc/auditsift/nats/{{ $key }}
{{- end }}
{{- end }}

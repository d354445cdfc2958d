{{- /* What the schema could refuse too, but not in words that help. */}}
{{- with .Values }}
{{- if and (ne .mode "shipper-only") (not .auth.credentials) (not .auth.allowUnauthenticated) }}
{{- fail "anyone who can reach the pods could read and write everything: set auth.credentials and auth.secret, or else auth.allowUnauthenticated=true" }}
{{- end }}
{{- if and .auth.credentials (not .auth.secret) }}
{{- fail "auth.credentials needs auth.secret, the Secret with their tokens" }}
{{- end }}
{{- if and (eq .mode "scaled") (not .nats.url) }}
{{- fail "the scaled mode needs nats.url" }}
{{- end }}
{{- if and (eq .mode "shipper-only") (not .shipper.nats.url) }}
{{- fail "the shipper-only mode needs shipper.nats.url" }}
{{- end }}
{{- if and (or .shipper.enabled (eq .mode "shipper-only")) (not .shipper.cluster) }}
{{- fail "the shipper needs shipper.cluster, this cluster's name in the fleet" }}
{{- end }}
{{- if and .shipper.enabled (eq .mode "all-in-one") .auth.credentials (not .shipper.nats.secret) }}
{{- fail "the broker would refuse the shipper: give its ingest token with shipper.nats.secret and shipper.nats.keys" }}
{{- end }}
{{- end }}

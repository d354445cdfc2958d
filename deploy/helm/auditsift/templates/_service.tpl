{{/* Takes a dict of `root` and `component`. */}}
{{- define "auditsift.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "auditsift.metadata" . | nindent 2 }}
  {{- with .root.Values.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .root.Values.service.type }}
  selector:
    {{- include "auditsift.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if eq .component "serve" }}
    - {name: nats, port: 4222, targetPort: nats}
    {{- end }}
{{- end }}

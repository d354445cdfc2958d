{{/*
The pod template of every workload. It takes a dict of:
  root, component
  pod, resources   the values of those names
  args             a YAML list, to which --config and --listen are added
  secrets          Secrets' names, by their folder under /etc/auditsift; an empty one is left out
  mounts, volumes  optional YAML lists of more
*/}}
{{- define "auditsift.pod" -}}
{{- $values := .root.Values }}
{{- $name := include "auditsift.name" .root }}
{{- $scheme := empty .secrets.tls | ternary "HTTP" "HTTPS" }}
{{- $rules := and $values.rules (has .component (list "serve" "detect")) -}}
metadata:
  labels:
    {{- include "auditsift.selector" . | nindent 4 }}
  annotations:
    {{- /* The config is read once, so a change has to replace the pods. */}}
    {{- $annotations := dict "checksum/config" (include "auditsift.config" .root | sha256sum)
      "prometheus.io/scrape" "true" "prometheus.io/port" "8080" "prometheus.io/scheme" (lower $scheme) }}
    {{- mergeOverwrite $annotations .pod.annotations | toYaml | nindent 4 }}
spec:
  {{- if eq .component "shipper" }}
  serviceAccountName: {{ $name }}-shipper
  {{- end }}
  automountServiceAccountToken: false
  {{- /* A Service's variables would start with AUDITSIFT_, as those of flags do. */}}
  enableServiceLinks: false
  terminationGracePeriodSeconds: 40
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  {{- range $key, $value := pick .pod "nodeSelector" "tolerations" "priorityClassName" }}
  {{- with $value }}
  {{ $key }}: {{ toJson . }}
  {{- end }}
  {{- end }}
  {{- if has .component (list "ingest" "detect" "notify") }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "auditsift.selector" . | nindent 10 }}
  {{- end }}
  securityContext:
    runAsNonRoot: {{ ne (toString .pod.runAsUser) "0" }}
    seccompProfile: {type: RuntimeDefault}
    {{- range $key, $value := pick .pod "runAsUser" "runAsGroup" "fsGroup" }}
    {{ $key }}: {{ toJson $value }}
    {{- end }}
    {{- with .pod.seLinuxOptions }}
    seLinuxOptions: {{ toJson . }}
    {{- end }}
  containers:
    - name: auditsift
      image: {{ print $values.image.repository ":" (default .root.Chart.AppVersion $values.image.tag) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args:
        {{- concat (fromYamlArray .args) (list "--config=/etc/auditsift/config/auditsift.yaml" "--listen=:8080") | toYaml | nindent 8 }}
      env:
        - name: GOMEMLIMIT
          valueFrom: {resourceFieldRef: {resource: limits.memory}}
      ports:
        - {name: http, containerPort: 8080}
        {{- if eq .component "serve" }}
        - {name: nats, containerPort: 4222}
        {{- end }}
      {{- /* After a crash, `serve` checks its whole store before it listens. */}}
      startupProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 2
        failureThreshold: 300
      livenessProbe:
        httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
        periodSeconds: 5
        timeoutSeconds: 5
      resources: {{ toJson .resources }}
      securityContext:
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        - {name: config, mountPath: /etc/auditsift/config, readOnly: true}
        {{- if $rules }}
        - {name: rules, mountPath: /etc/auditsift/rules, readOnly: true}
        {{- end }}
        {{- range $folder, $secret := .secrets }}
        {{- if $secret }}
        - {name: {{ $folder }}, mountPath: /etc/auditsift/{{ $folder }}, readOnly: true}
        {{- end }}
        {{- end }}
        {{- with .mounts }}
        {{- trim . | nindent 8 }}
        {{- end }}
  volumes:
    - {name: tmp, emptyDir: {}}
    - {name: config, configMap: {name: {{ $name }}-config}}
    {{- if $rules }}
    - {name: rules, configMap: {name: {{ $name }}-rules}}
    {{- end }}
    {{- range $folder, $secret := .secrets }}
    {{- if $secret }}
    - {name: {{ $folder }}, secret: {secretName: {{ quote $secret }}}}
    {{- end }}
    {{- end }}
    {{- with .volumes }}
    {{- trim . | nindent 4 }}
    {{- end }}
{{- end }}

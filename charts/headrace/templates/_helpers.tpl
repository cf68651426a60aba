{{/* Names are fixed: the CRDs allow one Headrace in a cluster, and users look for headrace-gateway. */}}

{{/* Takes a component's name. */}}
{{- define "headrace.selector" -}}
app.kubernetes.io/name: headrace
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "headrace.labels" -}}
{{- $ := first . -}}
{{ include "headrace.selector" (last .) }}
app.kubernetes.io/instance: {{ $.Release.Name }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "headrace.metadata" -}}
name: headrace-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels:
  {{- include "headrace.labels" . | nindent 2 }}
{{- end }}

{{/* Through JSON, or a tag of digits in a values file would be printed as 2.0270131e+07. */}}
{{- define "headrace.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion | toJson | trimAll "\"" }}
{{- end }}

{{- define "headrace.gatewayUrl" -}}
{{- $ingress := .Values.gateway.ingress -}}
{{- if .Values.gateway.url -}}
{{ .Values.gateway.url | trimSuffix "/" }}
{{- else if $ingress.host -}}
{{- $_ := required "tokens would reach the Ingress in the clear: set gateway.ingress.tlsSecretName, or set gateway.url to the https:// address at which something else ends TLS" $ingress.tlsSecretName -}}
https://{{ $ingress.host }}
{{- else -}}
http://headrace-gateway.{{ .Release.Namespace }}.svc
{{- end -}}
{{- end }}

{{/* In maintenance NATS moves to a port that the workers do not know. */}}
{{- define "headrace.natsPort" -}}
{{ .Values.maintenance | ternary 4223 4222 }}
{{- end }}

{{/* What operator and gateway need to reach NATS. */}}
{{- define "headrace.natsEnv" -}}
{{- if .Values.nats.external -}}
- name: HEADRACE_NATS_URL
  value: {{ .Values.nats.external | quote }}
- name: HEADRACE_EXTERNAL_LOGIN_DIR
  value: /var/run/headrace/login
{{- else if .Values.nats.externalLogin -}}
{{- fail "nats.externalLogin is for a NATS of your own: set nats.external too" -}}
{{- else -}}
- name: HEADRACE_NATS_URL
  value: {{ .Values.nats.tls | ternary "tls" "nats" }}://headrace-nats.{{ .Release.Namespace }}.svc:{{ include "headrace.natsPort" . }}
{{- end -}}
{{- end }}

{{- define "headrace.mounts" -}}
- {name: tmp, mountPath: /tmp}
- {name: login, mountPath: /var/run/headrace/login, readOnly: true}
{{- end }}

{{- define "headrace.volumes" -}}
- {name: tmp, emptyDir: {}}
{{- with .Values.nats.externalLogin }}
- {name: login, secret: {secretName: {{ . | quote }}}}
{{- else }}
- {name: login, emptyDir: {}}
{{- end }}
{{- end }}

{{/* The part of a pod's spec that all components share. Takes (list $ COMPONENT). */}}
{{- define "headrace.pod" -}}
{{- $ := first . -}}
{{- $component := last . -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  {{- with $.Values.runAsUser }}
  runAsUser: {{ int . }}
  runAsGroup: {{ int . }}
  fsGroup: {{ int . }}
  fsGroupChangePolicy: OnRootMismatch
  {{- end }}
topologySpreadConstraints:
  {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
  - topologyKey: {{ . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "headrace.selector" $component | nindent 8 }}
  {{- end }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick (get $.Values $component) "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* The part of a container that all components share. Takes the component's values. */}}
{{- define "headrace.container" -}}
imagePullPolicy: IfNotPresent
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ toJson .resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "headrace.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 1
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 2
  timeoutSeconds: 5
{{- end }}

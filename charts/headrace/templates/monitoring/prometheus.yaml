{{- if .Values.monitoring.enabled }}
{{- range $component, $port := dict "operator" "http" "gateway" "metrics" }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "headrace.metadata" (list $ $component) | nindent 2 }}
    {{- with $.Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "headrace.selector" $component | nindent 6 }}
  podMetricsEndpoints:
    # `namespace` is the queue's, not the pod's.
    - {port: {{ $port }}, honorLabels: true}
---
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "headrace.metadata" (list $ "alerts") | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}

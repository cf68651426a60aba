{{- range $component := list "operator" "gateway" "nats" }}
{{- $values := get $.Values $component }}
{{- if and (gt (int $values.replicas) 1) (not $values.external) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "headrace.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "headrace.selector" $component | nindent 6 }}
{{- end }}
{{- end }}

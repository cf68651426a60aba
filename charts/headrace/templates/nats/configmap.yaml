{{- if not .Values.nats.external }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "headrace.metadata" (list $ "nats") | nindent 2 }}
data:
  nats.conf: |
    {{- include "headrace.natsConfig" . | nindent 4 }}
{{- end }}

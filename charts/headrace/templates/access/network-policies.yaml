{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headrace.metadata" (list $ "operator") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headrace.selector" "operator" | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.metricsFrom }}
  ingress:
    - ports: [{port: http}]
      from: {{ toJson . }}
  {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headrace.metadata" (list $ "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headrace.selector" "gateway" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports: [{port: metrics}]
      from: {{ toJson . }}
    {{- end }}
{{- if not .Values.nats.external }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headrace.metadata" (list $ "nats") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headrace.selector" "nats" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: client}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: headrace}
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              {{- include "headrace.selector" "worker" | nindent 14 }}
    - ports: [{port: cluster}]
      from:
        - podSelector:
            matchLabels:
              {{- include "headrace.selector" "nats" | nindent 14 }}
{{- end }}
{{- end }}

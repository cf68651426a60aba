{{- if not .Values.nats.external }}
apiVersion: v1
kind: Service
metadata:
  {{- include "headrace.metadata" (list $ "nats") | nindent 2 }}
spec:
  selector:
    {{- include "headrace.selector" "nats" | nindent 4 }}
  ports:
    # The server speaks first, so a service mesh must not wait for the client to learn the protocol.
    - {name: client, port: {{ include "headrace.natsPort" . }}, targetPort: client, appProtocol: tcp}
---
apiVersion: v1
kind: Service
metadata:
  name: headrace-nats-headless
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "headrace.labels" (list $ "nats") | nindent 4 }}
spec:
  clusterIP: None
  # Servers become ready only after they have found each other.
  publishNotReadyAddresses: true
  selector:
    {{- include "headrace.selector" "nats" | nindent 4 }}
  ports:
    - {name: cluster, port: 6222, appProtocol: tcp}
{{- end }}

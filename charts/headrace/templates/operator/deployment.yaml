apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headrace.metadata" (list $ "operator") | nindent 2 }}
spec:
  replicas: {{ .Values.maintenance | ternary 1 .Values.operator.replicas }}
  selector:
    matchLabels:
      {{- include "headrace.selector" "operator" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headrace.labels" (list $ "operator") | nindent 8 }}
    spec:
      {{- include "headrace.pod" (list $ "operator") | nindent 6 }}
      serviceAccountName: headrace-operator
      {{- if .Values.maintenance }}
      terminationGracePeriodSeconds: 1
      {{- end }}
      containers:
        - name: operator
          image: {{ include "headrace.image" . | quote }}
          {{- include "headrace.container" .Values.operator | nindent 10 }}
          {{- if .Values.maintenance }}
          # Only a place to run backup and restore in.
          command: [sleep, infinity]
          {{- else }}
          command: [python, -m, headrace_operator]
          {{- include "headrace.probes" . | nindent 10 }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          env:
            - name: HEADRACE_NAMESPACE
              value: {{ .Release.Namespace | quote }}
            - name: HEADRACE_POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: HEADRACE_IMAGE
              value: {{ include "headrace.image" . | quote }}
            - name: HEADRACE_IMAGE_PULL_SECRETS
              value: {{ toJson .Values.image.pullSecrets | quote }}
            - name: HEADRACE_PLATFORM_PICKS_USER
              value: {{ empty .Values.runAsUser | quote }}
            - name: HEADRACE_GATEWAY_URL
              value: {{ include "headrace.gatewayUrl" . | quote }}
            - name: HEADRACE_NATS_REPLICAS
              value: {{ .Values.nats.replicas | quote }}
            - name: HEADRACE_NATS_HOSTS
              value: '["*.headrace-nats-headless.{{ .Release.Namespace }}.svc"]'
            {{- include "headrace.natsEnv" . | nindent 12 }}
            {{- with .Values.namespaceQuota }}
            - name: HEADRACE_NAMESPACE_QUOTA
              value: {{ . | quote }}
            {{- end }}
          volumeMounts:
            {{- include "headrace.mounts" . | nindent 12 }}
      volumes:
        {{- include "headrace.volumes" . | nindent 8 }}

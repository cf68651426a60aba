apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headrace.metadata" (list $ "gateway") | nindent 2 }}
spec:
  replicas: {{ .Values.maintenance | ternary 0 .Values.gateway.replicas }}
  selector:
    matchLabels:
      {{- include "headrace.selector" "gateway" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headrace.labels" (list $ "gateway") | nindent 8 }}
    spec:
      {{- include "headrace.pod" (list $ "gateway") | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: gateway
          image: {{ include "headrace.image" . | quote }}
          {{- include "headrace.container" .Values.gateway | nindent 10 }}
          command: [python, -m, headrace.gateway]
          {{- include "headrace.probes" . | nindent 10 }}
          lifecycle:
            # Serves on until the Service has stopped sending to this pod.
            preStop: {sleep: {seconds: 3}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          env:
            - name: HEADRACE_SEED_FILE
              value: /var/run/headrace/seed/seed
            {{- include "headrace.natsEnv" . | nindent 12 }}
          volumeMounts:
            - {name: seed, mountPath: /var/run/headrace/seed, readOnly: true}
            {{- include "headrace.mounts" . | nindent 12 }}
      volumes:
        # The operator makes it; the pod waits until then.
        - {name: seed, secret: {secretName: headrace-seed}}
        {{- include "headrace.volumes" . | nindent 8 }}

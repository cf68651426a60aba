{{- if not .Values.nats.external }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "headrace.metadata" (list $ "nats") | nindent 2 }}
spec:
  replicas: {{ .Values.nats.replicas }}
  serviceName: headrace-nats-headless
  # Kubernetes refuses to change this field. That stops an upgrade from one server to several, which
  # would start with no jobs; docs/backup.md has the way.
  podManagementPolicy: {{ gt (int .Values.nats.replicas) 1 | ternary "Parallel" "OrderedReady" }}
  selector:
    matchLabels:
      {{- include "headrace.selector" "nats" | nindent 6 }}
  template:
    metadata:
      # No version label: an upgrade of Headrace alone does not restart NATS.
      labels:
        {{- include "headrace.selector" "nats" | nindent 8 }}
      annotations:
        headrace.dev/config: {{ include "headrace.natsConfig" . | sha256sum }}
    spec:
      {{- include "headrace.pod" (list $ "nats") | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: nats
          image: {{ .Values.nats.image | quote }}
          {{- include "headrace.container" .Values.nats | nindent 10 }}
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          ports:
            - {name: client, containerPort: {{ include "headrace.natsPort" . }}}
            - {name: cluster, containerPort: 6222}
          # Until every stream has caught up, so that a rolling update never takes the second of three down.
          startupProbe:
            exec: {command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 1800
          readinessProbe:
            exec: {command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-server-only=true"]}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz?js-enabled-only=true"]}
            timeoutSeconds: 5
            failureThreshold: 6
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: config
          projected:
            sources:
              - configMap: {name: headrace-nats}
              # The operator makes it; the pod waits until then.
              - secret:
                  name: headrace-nats-auth
                  items:
                    {{- range list "auth.conf" "ca.crt" "tls.crt" "tls.key" }}
                    - {key: {{ . }}, path: auth/{{ . }}}
                    {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.nats.storage }}}}
        {{- with .Values.nats.storageClassName }}
        storageClassName: {{ . | quote }}
        {{- end }}
{{- end }}

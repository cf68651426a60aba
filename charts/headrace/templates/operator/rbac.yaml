apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "headrace.metadata" (list $ "operator") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headrace-operator
  labels:
    {{- include "headrace.labels" (list $ "operator") | nindent 4 }}
rules:
  - apiGroups: [headrace.dev]
    resources: [queues, flows]
    verbs: [get, list, watch]
  # Of a Queue itself, only its finalizer is written.
  - apiGroups: [headrace.dev]
    resources: [queues, queues/status, flows/status]
    verbs: [patch]
  - apiGroups: [headrace.dev]
    resources: [queues/finalizers]
    verbs: [update]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch]
  # For the key of webhook.verify. Secrets are never listed or watched.
  - apiGroups: [""]
    resources: [secrets, namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [headrace-access, headrace-view, headrace-worker, headrace-rotations]
    verbs: [create, patch, delete]
  # Marks busy pods, so that scaling down takes the idle ones.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "headrace.metadata" (list $ "operator") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [headrace-nats-auth]
    verbs: [patch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [headrace-operator]
    verbs: [get, update]
{{- range list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  name: headrace-operator
  {{- if eq . "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
  labels:
    {{- include "headrace.labels" (list $ "operator") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ . }}, name: headrace-operator}
subjects:
  - {kind: ServiceAccount, name: headrace-operator, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}

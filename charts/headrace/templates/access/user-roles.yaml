apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headrace-resource-viewer
  labels:
    {{- include "headrace.labels" (list $ "access") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: {{ .Values.rbac.aggregate | quote }}
rules:
  - apiGroups: [headrace.dev]
    resources: [queues, queues/scale, flows]
    verbs: [get, list, watch]
---
# Not part of view, which shows no Secrets and so must show no messages.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headrace-viewer
  labels:
    {{- include "headrace.labels" (list $ "access") | nindent 4 }}
rules:
  - apiGroups: [headrace.dev]
    resources: [queues, queues/scale, flows]
    verbs: [get, list, watch]
  # Its token reads jobs, with their messages, and the journal.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [headrace-view]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headrace-editor
  labels:
    {{- include "headrace.labels" (list $ "access") | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: {{ .Values.rbac.aggregate | quote }}
rules:
  - apiGroups: [headrace.dev]
    resources: [queues, queues/scale, flows]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [headrace-access, headrace-view]
    verbs: [get]

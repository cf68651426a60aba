{{- with .Values.rbac.proxyGroups }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "headrace.metadata" (list $ "gateway") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["headrace-gateway:80", "headrace-gateway:http"]
    verbs: [get, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "headrace.metadata" (list $ "gateway") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: headrace-gateway}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ . | quote }}}
  {{- end }}
{{- end }}

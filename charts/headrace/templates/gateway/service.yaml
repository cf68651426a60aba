apiVersion: v1
kind: Service
metadata:
  {{- include "headrace.metadata" (list $ "gateway") | nindent 2 }}
spec:
  selector:
    {{- include "headrace.selector" "gateway" | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}

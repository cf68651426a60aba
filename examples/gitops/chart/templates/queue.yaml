apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata: {name: reminders}
spec:
  workers: {{ .Values.workers }}

apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata:
  name: readings
spec:
  group: examples
  workers: 4
  workersPerPod: 4
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata:
  name: sum-readings
spec:
  queue: readings
  trigger:
    consume:
      batch: {size: 1000, wait: 2s}
  steps:
    - name: each
      split: {items: message}
    - name: check
      map:
        fields:
          sensor: string(message.sensor)
          minute: formatTime(timestamp(message.at), '%Y-%m-%dT%H:%M:00Z')
          celsius: decimal(message.celsius)
    - name: minutes
      aggregate:
        groupBy: {sensor: message.sensor, minute: message.minute}
        fields:
          readings: {count: message}
          total: {sum: message.celsius}
          lowest: {min: message.celsius}
          highest: {max: message.celsius}
    # A minute can span several batches, so each batch keeps its own part of it.
    - name: label
      set:
        fields: {batch: job.id}
    - name: store
      writeSql: {connection: metrics, table: minute_parts, onConflict: Update}
    - name: unreadable
      from: [check.errors, store.errors]
      log: {text: "{{message.error}} in {{message.message}}"}

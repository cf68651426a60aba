groups:
  - name: headrace
    rules:
      - alert: HeadraceHasNoLeader
        expr: absent(headrace_operator_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No operator leads
          description: Stored jobs still run, but schedules, autoscaling, edits and the other alerts have stopped.

      - alert: HeadraceReconcileFails
        expr: sum(rate(headrace_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator keeps failing
          description: Its log has the cause. Most often NATS is down.

      - alert: HeadraceGatewayFails
        expr: |
          sum(rate(headrace_gateway_requests_total{status=~"5.."}[5m]))
            / sum(rate(headrace_gateway_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The gateway fails {{ $value | humanizePercentage }} of requests
          description: Those jobs were not confirmed as stored. Check the NATS pods.

      - alert: HeadraceDiskFills
        expr: max(headrace_disk_used_ratio) > 0.7
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: NATS has used {{ $value | humanizePercentage }} of its store
          description: A namespace's new jobs are refused when it holds 85% of what the others leave. Grow the volumes, or purge.

      - alert: HeadraceNamespaceIsFull
        expr: max by (namespace) (headrace_namespace_full) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: New jobs are refused in {{ $labels.namespace }}
          description: Its quota or the disk is used up. Stored jobs still run.

      - alert: HeadraceResourceIsNotReady
        expr: max by (namespace, kind, name) (headrace_resource_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} is not Ready"
          description: "`headrace doctor -n {{ $labels.namespace }}` says why."

      - alert: HeadraceJobsWaitLong
        expr: |
          max by (namespace, queue) (headrace_oldest_waiting_seconds) > 3600
            unless on (namespace, queue) headrace_queue_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A job of {{ $labels.namespace }}/{{ $labels.queue }} has waited for over an hour
          description: "`headrace jobs {{ $labels.queue }} -n {{ $labels.namespace }}` says why."

      - alert: HeadraceJobsAreDead
        expr: max by (namespace, queue) (headrace_jobs{state="dead"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.queue }} has {{ $value }} dead jobs"
          description: They stay until someone redrives or purges them.

      - alert: HeadraceFlowFails
        expr: |
          sum by (namespace, flow) (rate(headrace_runs_total{outcome="Failed"}[15m]))
            / sum by (namespace, flow) (rate(headrace_runs_total[15m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most runs of {{ $labels.namespace }}/{{ $labels.flow }} fail
          description: "`headrace journal --flow {{ $labels.flow }} -n {{ $labels.namespace }}` has the errors."

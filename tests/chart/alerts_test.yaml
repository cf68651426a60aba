# For `promtool test rules`. Each case checks the whole set of alerts that fire, so a false alarm fails too.
rule_files: [../../charts/headrace/files/alerts.yaml]
tests:
  - name: a healthy install, with a paused backlog and a short stumble, is quiet
    interval: 1m
    input_series:
      - {series: 'headrace_operator_leader{pod="a"}', values: 1x20 0x20}
      - {series: 'headrace_operator_leader{pod="b"}', values: 0x20 1x20}
      - {series: headrace_reconcile_errors_total, values: 0x30 3x10}
      - {series: headrace_disk_used_ratio, values: 0.6x40}
      - {series: 'headrace_gateway_requests_total{status="202"}', values: 0+1000x40}
      - {series: 'headrace_gateway_requests_total{status="503"}', values: 0+1x40}
      - {series: 'headrace_namespace_full{namespace="shop"}', values: 0x40}
      - {series: 'headrace_resource_ready{namespace="shop", kind="Flow", name="sync"}', values: 1x35 0x5}
      - {series: 'headrace_oldest_waiting_seconds{namespace="shop", queue="orders"}', values: 4000+60x40}
      - {series: 'headrace_queue_paused{namespace="shop", queue="orders"}', values: 1x40}
      - {series: 'headrace_jobs{namespace="shop", queue="orders", state="waiting"}', values: 9x40}
      - {series: 'headrace_jobs{namespace="shop", queue="orders", state="dead"}', values: 0x40}
      - {series: 'headrace_runs_total{namespace="shop", flow="sync", outcome="Completed"}', values: 0+9x40}
      - {series: 'headrace_runs_total{namespace="shop", flow="sync", outcome="Failed"}', values: 0+1x40}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 40m, exp_samples: []}

  - name: each fault fires its alert
    interval: 1m
    input_series:
      - {series: 'headrace_operator_leader{pod="a"}', values: 1x30 0x10}
      - {series: headrace_reconcile_errors_total, values: 0+1x40}
      - {series: headrace_disk_used_ratio, values: 0.8x40}
      - {series: 'headrace_gateway_requests_total{status="202"}', values: 0+10x40}
      - {series: 'headrace_gateway_requests_total{status="503"}', values: 0+1x40}
      - {series: 'headrace_namespace_full{namespace="shop"}', values: 1x40}
      - {series: 'headrace_resource_ready{namespace="shop", kind="Flow", name="sync"}', values: 0x40}
      - {series: 'headrace_oldest_waiting_seconds{namespace="shop", queue="orders"}', values: 4000+60x40}
      - {series: 'headrace_queue_paused{namespace="shop", queue="orders"}', values: 0x40}
      - {series: 'headrace_jobs{namespace="shop", queue="orders", state="dead"}', values: 2x40}
      - {series: 'headrace_runs_total{namespace="shop", flow="sync", outcome="Completed"}', values: 0+1x40}
      - {series: 'headrace_runs_total{namespace="shop", flow="sync", outcome="Failed"}', values: 0+9x40}
    promql_expr_test:
      - expr: count by (alertname, namespace) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {value: 1, labels: '{alertname="HeadraceHasNoLeader"}'}
          - {value: 1, labels: '{alertname="HeadraceReconcileFails"}'}
          - {value: 1, labels: '{alertname="HeadraceGatewayFails"}'}
          - {value: 1, labels: '{alertname="HeadraceDiskFills"}'}
          - {value: 1, labels: '{alertname="HeadraceNamespaceIsFull", namespace="shop"}'}
          - {value: 1, labels: '{alertname="HeadraceResourceIsNotReady", namespace="shop"}'}
          - {value: 1, labels: '{alertname="HeadraceJobsWaitLong", namespace="shop"}'}
          - {value: 1, labels: '{alertname="HeadraceJobsAreDead", namespace="shop"}'}
          - {value: 1, labels: '{alertname="HeadraceFlowFails", namespace="shop"}'}

# One image runs the operator, the gateway and the workers.
image:
  repository: headrace
  # Default: the chart's appVersion.
  tag: ""
  # Names of Secrets. Each must also exist in every namespace that has a Queue.
  pullSecrets: []

crds:
  # false if you apply crds/ yourself. Uninstalling keeps the CRDs either way.
  install: true

# Bytes that one namespace may store, such as 2Gi. Past it new jobs are refused, and stored ones still run.
namespaceQuota: ""

# true stops operator and gateway and shuts workers out of NATS, for a restore. See docs/backup.md.
maintenance: false

operator:
  # One leads; the others stand by.
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 160Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

gateway:
  replicas: 2
  # The address in each namespace's Secret headrace-access and in webhook URLs.
  # Default: the Ingress if there is one, else the Service.
  url: ""
  ingress:
    # Setting a host makes the Ingress. It needs tlsSecretName, or else gateway.url.
    host: ""
    className: ""
    tlsSecretName: ""
    annotations: {}
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

nats:
  # 2.14 or newer, in a variant that has wget for the probes, as alpine does.
  image: nats:2.15.1-alpine
  # 1, 3 or 5. Going from 1 to more, or back, takes a backup and a restore: see docs/backup.md.
  replicas: 1
  # Each server's volume.
  storage: 10Gi
  storageClassName: ""
  # Encrypts what clients send. Between servers it is always encrypted.
  tls: true
  # The URL of a NATS of your own, in place of the built-in one. All namespaces then share one account.
  external: ""
  # A Secret for that server, with a user's seed, its jwt, or both, and optionally ca.crt.
  externalLogin: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# The user of operator, gateway and NATS. null on OpenShift, which picks its own, and the workers' group too.
runAsUser: 65532

rbac:
  # Adds Queues and Flows to the standard roles view, edit and admin. With view one sees no messages.
  aggregate: true
  # Who may reach the gateway through the API server, as the command line does. It still checks tokens.
  proxyGroups: [system:authenticated]

networkPolicy:
  enabled: true
  # Who may read metrics, which name every namespace's queues.
  metricsFrom:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

monitoring:
  # A PodMonitor and a PrometheusRule; needs the Prometheus Operator.
  enabled: false
  # For those two, so that your Prometheus selects them.
  labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false

apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: headrace, namespace: flux-system}
spec:
  interval: 10m
  url: https://git.example.com/platform/headrace
  ref: {branch: main}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: headrace, namespace: flux-system}
spec:
  interval: 10m
  releaseName: headrace
  targetNamespace: headrace
  install: {createNamespace: true}
  chart:
    spec:
      chart: charts/headrace
      sourceRef: {kind: GitRepository, name: headrace}
  values:
    image: {repository: registry.example.com/headrace}
    nats: {replicas: 3}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: greetings, namespace: flux-system}
spec:
  interval: 10m
  # Fails until the CRDs are there.
  retryInterval: 20s
  sourceRef: {kind: GitRepository, name: headrace}
  path: examples/gitops/kustomize/production
  targetNamespace: default
  prune: true
  # Healthy when every Queue and Flow is Ready; fails at once if one is Stalled.
  wait: true

apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
patches:
  - target: {kind: Queue, name: greetings}
    patch: |
      - {op: add, path: /spec/autoscale, value: {minPods: 0}}
  - target: {kind: Flow, name: greet}
    patch: |
      - {op: replace, path: /spec/parameters/greeting, value: Good day}

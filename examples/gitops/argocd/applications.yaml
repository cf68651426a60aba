apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: headrace, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/headrace
    targetRevision: main
    path: charts/headrace
    helm:
      valuesObject:
        image: {repository: registry.example.com/headrace}
        nats: {replicas: 3}
  destination: {server: https://kubernetes.default.svc, namespace: headrace}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: greetings, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/headrace
    targetRevision: main
    path: examples/gitops/kustomize/production
  destination: {server: https://kubernetes.default.svc, namespace: default}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # Fails until the CRDs are there.
    retry: {limit: 10}

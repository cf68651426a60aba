apiVersion: v2
name: headrace
description: A Kubernetes operator for job queues and data flows
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
keywords: [queue, jobs, etl, operator, nats]

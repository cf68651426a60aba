apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata:
  name: shop-orders
spec:
  group: shop
  workers: 4 # four customers at once; each customer's orders stay in order
  workersPerPod: 4
---
# No flow consumes this queue, so its messages wait until someone moves them back.
apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata:
  name: shop-rejected
spec:
  group: shop

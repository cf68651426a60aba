# Connections for a run on your own machine: the sample pages on port 8000, and the current folder.
apiVersion: v1
kind: Secret
metadata:
  name: shop-api
stringData:
  url: http://127.0.0.1:8000
---
apiVersion: v1
kind: Secret
metadata:
  name: report-folder
stringData:
  url: .

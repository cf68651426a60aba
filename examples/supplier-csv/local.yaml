# Connections for a dry run with no servers: the sample folder stands in for the supplier's.
apiVersion: v1
kind: Secret
metadata:
  name: supplier
stringData:
  url: sample
---
apiVersion: v1
kind: Secret
metadata:
  name: warehouse
stringData:
  url: postgresql://localhost/warehouse
---
apiVersion: v1
kind: Secret
metadata:
  name: mail
stringData:
  url: smtp://localhost

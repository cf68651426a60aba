# Placeholders: put in your own values.
apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  url: postgresql://headrace:change-me@shop-db.example.com/shop
---
apiVersion: v1
kind: Secret
metadata:
  name: reporting
stringData:
  url: mysql://headrace:change-me@reporting-db.example.com/reporting

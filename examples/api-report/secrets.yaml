# Placeholders: put in your own values.
apiVersion: v1
kind: Secret
metadata:
  name: shop-api
stringData:
  url: https://shop.example.com/api
  token: change-me
---
apiVersion: v1
kind: Secret
metadata:
  name: report-folder
stringData:
  url: s3://example-reports/weekly
  region: eu-central-1
  accessKeyId: change-me
  secretAccessKey: change-me

# Placeholders: put in your own values.
apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  signingKey: change-me
---
apiVersion: v1
kind: Secret
metadata:
  name: erp
stringData:
  url: https://erp.example.com/api
  tokenUrl: https://erp.example.com/oauth/token
  clientId: headrace
  clientSecret: change-me

# A placeholder: put in your own value.
apiVersion: v1
kind: Secret
metadata:
  name: metrics
stringData:
  url: postgresql://headrace:change-me@db.example.com/metrics

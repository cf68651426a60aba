# Placeholders: put in your own values.
apiVersion: v1
kind: Secret
metadata:
  name: supplier
stringData:
  url: sftp://sftp.example.com/outgoing
  username: headrace
  password: change-me # or privateKey
  knownHosts: sftp.example.com ssh-ed25519 change-me # from `ssh-keyscan sftp.example.com`
---
apiVersion: v1
kind: Secret
metadata:
  name: warehouse
stringData:
  url: postgresql://headrace:change-me@db.example.com/warehouse
---
apiVersion: v1
kind: Secret
metadata:
  name: mail
stringData:
  url: smtps://mail.example.com
  username: headrace
  password: change-me

apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata:
  name: sync
spec:
  group: examples
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata:
  name: sync-orders
spec:
  queue: sync
  trigger:
    every: {interval: 1m}
  steps:
    - name: countries
      readSql:
        connection: shop
        query: SELECT code, name, region FROM countries
    - name: orders
      readSql:
        connection: shop
        query: SELECT id, country, status, total, updated_at FROM orders
        cursor: [updated_at, id]
    - name: place
      from: [orders, countries]
      join: {left: message.country, right: message.code, type: Left, into: place}
    - name: shape
      map:
        fields:
          id: message.id
          country: default(message.place.name, message.country)
          region: default(message.place.region, 'Other')
          status: message.status
          total: message.total
          updated_at: message.updated_at
    - name: store
      writeSql: {connection: reporting, table: orders, onConflict: Update}

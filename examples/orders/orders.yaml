apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata: {name: orders}
spec:
  group: sales
  workers: 4
  workersPerPod: 4
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: import-orders}
spec:
  queue: orders
  trigger: {consume: {}}
  parameters: {vat: 0.19}
  steps:
    - name: paid
      filter: {when: "message.status == 'paid'"}
    - name: price
      map:
        fields:
          order: message.id
          customer: message.customer
          gross: round(decimal(message.net) * (1 + params.vat), 2)
    - name: invoice
      publish: {queue: invoices}
    - name: unpaid
      from: [paid.else]
      log: {text: "order {{message.id}} is not paid yet"}
---
# One worker, the default: invoices are written one at a time, in the order stored.
apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata: {name: invoices}
spec:
  group: sales
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: write-invoices}
spec:
  queue: invoices
  trigger: {consume: {}}
  steps:
    - name: write
      log: {text: "invoice for order {{message.order}}: {{message.customer}} owes {{message.gross}}"}

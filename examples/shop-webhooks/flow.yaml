apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata:
  name: shop-to-erp
spec:
  queue: shop-orders
  trigger:
    webhook:
      id: "{{message.id}}" # a shop may deliver an order twice
      key: "{{message.customer.id}}"
      verify:
        header: X-Shop-Signature
        prefix: sha256=
        secretKeyRef: {name: shop, key: signingKey}
    consume: {} # takes the orders that are moved back from shop-rejected
  steps:
    - name: shape
      map:
        fields:
          reference: message.id
          customer: message.customer.id
          total: sum(message.lines.map(line, line.quantity * line.price))
    - name: send
      http:
        connection: erp
        url: /orders
        rateLimit: {requests: 2, per: 1s}
    - name: explain
      from: [send.errors]
      log:
        text: "The ERP rejected order {{job.input.id}}: {{message.error}}"
    - name: set-aside
      publish:
        queue: shop-rejected
        message: "{{job.input}}"
        key: "{{job.input.customer.id}}"

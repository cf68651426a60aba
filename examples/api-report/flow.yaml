apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata:
  name: reports
---
# Its messages are lists of orders. They wait here until a flow consumes them.
apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata:
  name: order-batches
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata:
  name: order-report
spec:
  queue: reports
  trigger:
    cron: {schedule: "0 6 * * 1", timeZone: Europe/Berlin}
  restart: {attempts: 3, interval: 5m, transientOnly: true}
  steps:
    - name: orders
      readHttp:
        connection: shop-api
        url: /orders.json
        items: response.body.orders
        next: response.body.next
    - name: rows
      flatten: {explode: lines}
    - name: totals
      set:
        fields:
          total: message.lines_quantity * message.lines_price
    - name: report
      writeFile:
        connection: report-folder
        path: orders.xlsx
        sheet: Order lines
        columns: [id, placedAt, customer_name, customer_address_zip, lines_sku, lines_quantity, lines_price, total]
    - name: batches
      from: [orders]
      batch: {size: 2} # small, to suit the sample; a message may have 1 MiB
    - name: hand-on
      publish: {queue: order-batches}

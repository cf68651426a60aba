apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata:
  name: imports
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata:
  name: supplier-prices
spec:
  queue: imports
  trigger:
    cron: {schedule: "30 4 * * *", timeZone: Europe/Berlin}
  restart: {attempts: 3, interval: 15m, transientOnly: true}
  steps:
    - name: read
      readFile:
        connection: supplier
        path: prices-*.csv
        encoding: cp1252
        headerRow: 3 # below the title
        onlyNew: true
    - name: clean
      map:
        fields:
          sku: message.Artikel
          name: message.Bezeichnung.trim()
          price: decimal(message['Preis €'], ',')
          valid_from: formatTime(parseTime(message['Gültig ab'], '%d.%m.%Y'), '%Y-%m-%d')
    - name: store
      writeSql: {connection: warehouse, table: prices, onConflict: Update}
    - name: rejected
      from: [read.errors, clean.errors, store.errors]
      map:
        fields:
          file: origin.file
          line: origin.line
          reason: message.error
          row: message.message
    - name: reject-file
      writeFile:
        connection: supplier
        path: rejected/{{job.id}}.csv
        columns: [file, line, reason, row]
        delimiter: ";"
        encoding: utf-8-sig # so that Excel shows the umlauts
  notify:
    - when: [Completed]
      email:
        connection: mail
        sender: headrace@example.com
        to: [purchasing@example.com]
        subject: "Supplier prices: {{message.counts.store.out}} stored, {{message.counts.rejected.out}} rejected"
        attach: [reject-file]
    - when: [Interrupted]
      email: {connection: mail, sender: headrace@example.com, to: [ops@example.com]}

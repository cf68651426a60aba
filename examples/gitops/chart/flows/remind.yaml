apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: remind}
spec:
  queue: reminders
  trigger: {consume: {}}
  parameters: {team: nobody}
  steps:
    - name: note
      log: {text: "{{params.team}}: ticket {{message.ticket}} is still open"}

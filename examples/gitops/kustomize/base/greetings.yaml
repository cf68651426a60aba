# No `workers` and no `paused`: what Git leaves out, people may set with kubectl and the console.
apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata: {name: greetings}
spec: {group: examples}
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: greet}
spec:
  queue: greetings
  trigger: {consume: {}}
  parameters: {greeting: Hello}
  steps:
    - name: say
      log: {text: "{{params.greeting}}, {{message.name}}"}

# Generated from the models by `python -m hack.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: flows.headrace.dev
spec:
  group: headrace.dev
  names:
    categories:
    - headrace
    kind: Flow
    plural: flows
    singular: flow
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.queue
      name: Queue
      type: string
    - jsonPath: .status.runs.completed
      name: Completed
      type: integer
    - jsonPath: .status.runs.failed
      name: Failed
      type: integer
    - jsonPath: .status.lastRun.finishedAt
      name: Last run
      type: date
    - jsonPath: .status.nextRunAt
      name: Next run
      priority: 1
      type: string
    - jsonPath: .status.skippedTicks
      name: Skipped
      priority: 1
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Steps that messages move through. Each run is a job in a Queue.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: A graph of steps, what starts it, and what happens when it fails.
            properties:
              active:
                default: true
                description: "If false, no trigger fires and the flow's jobs wait. Default: true."
                type: boolean
              inputOrder:
                description: 'Whether several inputs are read one after another, as listed, or at once. Default: Serial.'
                enum:
                - Serial
                - Parallel
                type: string
              notify:
                description: Whom to tell about runs.
                items:
                  description: "Reports on a run. The message is the run's record, plus `phase` and `counts.STEP.{in,out,errors}`.\n\nMails and Events about failures go out at most once per flow and phase in 5 minutes, with a count."
                  properties:
                    email:
                      description: A mail. Its subject and body describe the run unless they are written.
                      properties:
                        attach:
                          description: '`writeFile` steps whose files go with the mail.'
                          items:
                            maxLength: 63
                            pattern: ^[A-Za-z0-9][-_A-Za-z0-9]*$
                            type: string
                          type: array
                        body:
                          description: The text.
                          type: string
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        sender:
                          description: The From address. By default the connection's `username`, if that is an address.
                          minLength: 1
                          type: string
                        subject:
                          description: The subject.
                          type: string
                        to:
                          description: 'The recipients: an address each, or one tag for a list.'
                          items:
                            type: string
                          maxItems: 100
                          minItems: 1
                          type: array
                        url:
                          description: An smtp:// or smtps:// address.
                          minLength: 1
                          type: string
                      required:
                      - to
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of url, connection
                        rule: '[has(self.url), has(self.connection)].exists(x, x)'
                    event:
                      description: A Kubernetes Event on the Flow.
                      properties: {}
                      type: object
                    http:
                      description: Sends a request per message, with an `Idempotency-Key` that is the same on every attempt.
                      properties:
                        body:
                          description: What to send. By default the message.
                          x-kubernetes-preserve-unknown-fields: true
                        concurrency:
                          description: 'Requests at once in one run. Default: 1.'
                          maximum: 1000
                          minimum: 1
                          type: integer
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        headers:
                          additionalProperties:
                            type: string
                          description: Further request headers.
                          type: object
                        into:
                          description: The field that takes the reply.
                          minLength: 1
                          type: string
                        method:
                          description: "The request's method. Default: POST."
                          enum:
                          - GET
                          - POST
                          - PUT
                          - PATCH
                          - DELETE
                          - HEAD
                          type: string
                        rateLimit:
                          description: How many requests may start, evenly spaced, shared by all steps that use the connection.
                          properties:
                            per:
                              description: 'The period. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                            requests:
                              description: Requests in each period.
                              maximum: 1000000
                              minimum: 1
                              type: integer
                          required:
                          - requests
                          type: object
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        timeout:
                          description: 'How long one request may take. Default: 30s.'
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                          type: string
                        url:
                          description: The address, or what follows the connection's.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of url, connection
                        rule: '[has(self.url), has(self.connection)].exists(x, x)'
                    publish:
                      description: Adds a job to a queue. It is sent when the run has succeeded, so a failed attempt publishes nothing.
                      properties:
                        delay:
                          description: 'How long the job waits before it joins the backlog. Default: 0s.'
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                          type: string
                        flow:
                          description: The flow to start with the message.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        id:
                          description: Jobs with the same id are stored once.
                          type: string
                        key:
                          description: Jobs with the same key run in order.
                          type: string
                        message:
                          description: What to send, up to 1 MiB. By default the whole message.
                          x-kubernetes-preserve-unknown-fields: true
                        queue:
                          description: The queue whose consumer takes the message.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of queue, flow
                        rule: '[has(self.queue), has(self.flow)].exists_one(x, x)'
                    sql:
                      description: Runs a look-up or a statement for each message, and commits it at once.
                      properties:
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        into:
                          description: The field that takes the list of rows, at most 10,000.
                          minLength: 1
                          type: string
                        parameters:
                          additionalProperties:
                            type: string
                          description: The values bound to `:name`.
                          type: object
                        query:
                          description: One statement, with `:name` for each parameter.
                          minLength: 1
                          type: string
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        url:
                          description: A postgresql://, mysql:// or sqlite:/// address. With `connection`, what follows the Secret's `url`, such as the name of a database.
                          minLength: 1
                          type: string
                      required:
                      - query
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of url, connection
                        rule: '[has(self.url), has(self.connection)].exists(x, x)'
                    when:
                      description: 'After a run that succeeded, failed and will restart, or failed for good. Default: [Interrupted].'
                      items:
                        enum:
                        - Completed
                        - Restarting
                        - Interrupted
                        type: string
                      minItems: 1
                      type: array
                  type: object
                  x-kubernetes-validations:
                  - message: needs exactly one of event, email, http, sql, publish
                    rule: '[has(self.event), has(self.email), has(self.http), has(self.sql), has(self.publish)].exists_one(x, x)'
                maxItems: 20
                type: array
              onError:
                description: What bad messages do to the run, unless a step takes them from `STEP.errors`.
                properties:
                  policy:
                    description: 'The first fails the run, the one at `threshold` does, or none does. Default: Stop.'
                    enum:
                    - Stop
                    - Threshold
                    - Ignore
                    type: string
                  threshold:
                    description: The bad message, counted from 1, that fails the run.
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: '`threshold` goes with `policy: Threshold`; write both or neither'
                  rule: (has(self.policy) && self.policy == 'Threshold') == has(self.threshold)
              parameters:
                description: '`params` in expressions. A start may override them, each with the type of its default.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              queue:
                description: Where its runs are queued. Flows may share a queue and its workers.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              restart:
                description: "Runs a failed job again from its start.\n\nWithout it a failed job is dead, except that jobs of `consume` and `webhook` restart after an outage: `{attempts: 12, interval: 5s, backoff: 2, transientOnly: true}`."
                properties:
                  attempts:
                    description: 'Further attempts after the first. Default: 3.'
                    maximum: 10000
                    minimum: 0
                    type: integer
                  backoff:
                    description: 'Multiplies each later wait, up to a day. Default: 1.'
                    maximum: 100
                    minimum: 1
                    type: number
                  exhausted:
                    description: 'After the last attempt the job is dead, or it holds up its key (the whole queue at `workers: 1`) until it is redriven or cancelled. Default: DeadLetter.'
                    enum:
                    - DeadLetter
                    - Block
                    type: string
                  interval:
                    description: 'The wait after the first failure. Default: 5s.'
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                    type: string
                  transientOnly:
                    description: 'Restart after an outage only. Default: false.'
                    type: boolean
                type: object
              steps:
                description: Each takes what the one above emits, unless it has `from`.
                items:
                  description: A name and exactly one kind.
                  properties:
                    aggregate:
                      description: Emits one row per group when its input ends. Until then it holds the groups in memory.
                      properties:
                        fields:
                          additionalProperties:
                            description: One figure of a group. Null values are left out of all but `collect`.
                            properties:
                              avg:
                                description: The mean of these numbers.
                                type: string
                              collect:
                                description: The list of these values.
                                type: string
                              count:
                                description: How many are not null; `message` counts all.
                                type: string
                              max:
                                description: The greatest of these values.
                                type: string
                              min:
                                description: The least of these values.
                                type: string
                              sum:
                                description: The total of these numbers.
                                type: string
                            type: object
                            x-kubernetes-validations:
                            - message: needs exactly one of sum, count, min, max, avg, collect
                              rule: '[has(self.sum), has(self.count), has(self.min), has(self.max), has(self.avg), has(self.collect)].exists_one(x, x)'
                          description: The figures of each group.
                          maxProperties: 200
                          type: object
                        groupBy:
                          additionalProperties:
                            type: string
                          description: What the messages of a group share. With none, all are one group, if there are any.
                          type: object
                        maxMemory:
                          description: "What it may hold in one run, by estimate. Past it the run fails. Keep it below the pod's memory limit. Default: 256Mi."
                          pattern: ^[1-9][0-9]{0,5}(Mi|Gi)$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of groupBy, fields
                        rule: '[has(self.groupBy), has(self.fields)].exists(x, x)'
                    batch:
                      description: Gathers messages into lists. The last list may be shorter.
                      properties:
                        size:
                          description: Messages in each list.
                          maximum: 100000
                          minimum: 1
                          type: integer
                      required:
                      - size
                      type: object
                    dedupe:
                      description: Passes the first message of each key. It holds the keys in memory, for one run only.
                      properties:
                        key:
                          description: What makes two messages the same.
                          type: string
                        maxMemory:
                          description: "What it may hold in one run, by estimate. Past it the run fails. Keep it below the pod's memory limit. Default: 256Mi."
                          pattern: ^[1-9][0-9]{0,5}(Mi|Gi)$
                          type: string
                      required:
                      - key
                      type: object
                    email:
                      description: Sends a plain-text mail per message.
                      properties:
                        body:
                          description: The text.
                          type: string
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        sender:
                          description: The From address. By default the connection's `username`, if that is an address.
                          minLength: 1
                          type: string
                        subject:
                          description: The subject.
                          type: string
                        to:
                          description: 'The recipients: an address each, or one tag for a list.'
                          items:
                            type: string
                          maxItems: 100
                          minItems: 1
                          type: array
                        url:
                          description: An smtp:// or smtps:// address.
                          minLength: 1
                          type: string
                      required:
                      - to
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of url, connection
                        rule: '[has(self.url), has(self.connection)].exists(x, x)'
                    filter:
                      description: Passes the messages that meet a condition. The others go to `STEP.else`.
                      properties:
                        when:
                          description: True or false.
                          type: string
                      required:
                      - when
                      type: object
                    flatten:
                      description: Turns nested objects into one row. Lists stay as they are. Two keys that collide are a bad message.
                      properties:
                        explode:
                          description: A list that gives one row per item, or one row if it is empty. Dots name a nested one.
                          minLength: 1
                          type: string
                        separator:
                          description: 'What joins the keys. Default: _.'
                          minLength: 1
                          type: string
                      type: object
                    from:
                      description: 'Where its messages come from: `job`, `STEP`, `STEP.else` or `STEP.errors`. By default the step above; for the first step and for inputs, the job.'
                      items:
                        maxLength: 70
                        pattern: ^[A-Za-z0-9][-_A-Za-z0-9]*(\.(else|errors))?$
                        type: string
                      maxItems: 200
                      minItems: 1
                      type: array
                    http:
                      description: Sends a request per message, with an `Idempotency-Key` that is the same on every attempt.
                      properties:
                        body:
                          description: What to send. By default the message.
                          x-kubernetes-preserve-unknown-fields: true
                        concurrency:
                          description: 'Requests at once in one run. Default: 1.'
                          maximum: 1000
                          minimum: 1
                          type: integer
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        headers:
                          additionalProperties:
                            type: string
                          description: Further request headers.
                          type: object
                        into:
                          description: The field that takes the reply.
                          minLength: 1
                          type: string
                        method:
                          description: "The request's method. Default: POST."
                          enum:
                          - GET
                          - POST
                          - PUT
                          - PATCH
                          - DELETE
                          - HEAD
                          type: string
                        rateLimit:
                          description: How many requests may start, evenly spaced, shared by all steps that use the connection.
                          properties:
                            per:
                              description: 'The period. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                            requests:
                              description: Requests in each period.
                              maximum: 1000000
                              minimum: 1
                              type: integer
                          required:
                          - requests
                          type: object
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        timeout:
                          description: 'How long one request may take. Default: 30s.'
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                          type: string
                        url:
                          description: The address, or what follows the connection's.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of url, connection
                        rule: '[has(self.url), has(self.connection)].exists(x, x)'
                    join:
                      description: "Pairs the messages of `from: [LEFT, RIGHT]` that have equal keys, once for each match.\n\nRIGHT is read first and held in memory. A null key matches nothing, and text never matches a number."
                      properties:
                        into:
                          description: The field for the RIGHT message, or null. With none, LEFT gains the fields it lacks.
                          minLength: 1
                          type: string
                        left:
                          description: The key of a LEFT message.
                          type: string
                        maxMemory:
                          description: "What it may hold in one run, by estimate. Past it the run fails. Keep it below the pod's memory limit. Default: 256Mi."
                          pattern: ^[1-9][0-9]{0,5}(Mi|Gi)$
                          type: string
                        right:
                          description: The key of a RIGHT message.
                          type: string
                        type:
                          description: 'Whether a LEFT message with no match is dropped or passed on. Default: Inner.'
                          enum:
                          - Inner
                          - Left
                          type: string
                      required:
                      - left
                      - right
                      type: object
                    log:
                      description: Writes a line per message into the run's record, which keeps the first 100 of each step.
                      properties:
                        text:
                          description: 'The line. Default: {{message}}.'
                          type: string
                      type: object
                    map:
                      description: Makes a new message of each.
                      properties:
                        fields:
                          additionalProperties:
                            type: string
                          description: The new message's fields. Each sees the incoming message.
                          type: object
                      required:
                      - fields
                      type: object
                    name:
                      description: What `from`, the status and errors call the step.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9][-_A-Za-z0-9]*$
                      type: string
                      x-kubernetes-validations:
                      - message: "`from: [job]` means the job's message"
                        rule: '!self.matches("^job$")'
                    publish:
                      description: Adds a job to a queue. It is sent when the run has succeeded, so a failed attempt publishes nothing.
                      properties:
                        delay:
                          description: 'How long the job waits before it joins the backlog. Default: 0s.'
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                          type: string
                        flow:
                          description: The flow to start with the message.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        id:
                          description: Jobs with the same id are stored once.
                          type: string
                        key:
                          description: Jobs with the same key run in order.
                          type: string
                        message:
                          description: What to send, up to 1 MiB. By default the whole message.
                          x-kubernetes-preserve-unknown-fields: true
                        queue:
                          description: The queue whose consumer takes the message.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of queue, flow
                        rule: '[has(self.queue), has(self.flow)].exists_one(x, x)'
                    python:
                      description: Calls a function per message. It returns a message or None, or yields many.
                      properties:
                        function:
                          description: A function in the queue's image, as `module:name`.
                          pattern: ^[\w.]+:\w+$
                          type: string
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        source:
                          description: Code that defines `run(message, context)`, plain or async.
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of source, function
                        rule: '[has(self.source), has(self.__function__)].exists_one(x, x)'
                    readFile:
                      description: "Emits the rows of files. CSV cells stay text; xlsx dates and times become ISO 8601 text.\n\nA remote file is first copied to the pod's /tmp. Only a workbook's shared texts are held in memory."
                      properties:
                        columns:
                          description: Names for the columns of a table that has no header.
                          items:
                            minLength: 1
                            type: string
                          maxItems: 16384
                          minItems: 1
                          type: array
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        delimiter:
                          description: What separates CSV cells. By default found when reading, and a comma when writing.
                          maxLength: 1
                          minLength: 1
                          type: string
                        encoding:
                          description: 'The text encoding. Default: utf-8.'
                          minLength: 1
                          type: string
                        escape:
                          description: What precedes a quote or delimiter inside a CSV cell. By default quotes are doubled.
                          maxLength: 1
                          type: string
                        footerRows:
                          description: How many rows to leave out at the end, not counting empty ones. Unless it is set, a last row that looks like a total fails the run.
                          maximum: 1000
                          minimum: 0
                          type: integer
                        format:
                          description: 'By default what the extension says: .csv, .tsv, .json, .jsonl, .ndjson or .xlsx.'
                          enum:
                          - csv
                          - json
                          - jsonl
                          - xlsx
                          type: string
                        headerRow:
                          description: The line that names the columns, from 1. By default the first below any title.
                          minimum: 1
                          type: integer
                        onlyNew:
                          description: 'Skip a file whose path, size and modification time a completed run has seen. Default: false.'
                          type: boolean
                        path:
                          description: "A path or glob: local, s3:// or sftp://, or what follows the connection's address."
                          type: string
                        quote:
                          description: What encloses a CSV cell, or empty text for nothing. By default a double quote.
                          maxLength: 1
                          type: string
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        sheet:
                          description: The xlsx sheet. By default the first visible one with cells.
                          minLength: 1
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of path, connection
                        rule: '[has(self.path), has(self.connection)].exists(x, x)'
                    readHttp:
                      description: Emits each item of an API's pages once, or fails the run.
                      properties:
                        body:
                          description: What to send.
                          x-kubernetes-preserve-unknown-fields: true
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        headers:
                          additionalProperties:
                            type: string
                          description: Further request headers.
                          type: object
                        items:
                          description: The page's list of messages.
                          type: string
                        method:
                          description: "The request's method. Default: GET."
                          enum:
                          - GET
                          - POST
                          - PUT
                          - PATCH
                          - DELETE
                          - HEAD
                          type: string
                        next:
                          description: A URL, query parameters to replace, or null to end. By default the Link header.
                          type: string
                        rateLimit:
                          description: How many requests may start, evenly spaced, shared by all steps that use the connection.
                          properties:
                            per:
                              description: 'The period. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                            requests:
                              description: Requests in each period.
                              maximum: 1000000
                              minimum: 1
                              type: integer
                          required:
                          - requests
                          type: object
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        timeout:
                          description: 'How long one request may take. Default: 30s.'
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                          type: string
                        url:
                          description: The address, or what follows the connection's.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of url, connection
                        rule: '[has(self.url), has(self.connection)].exists(x, x)'
                    readSql:
                      description: Emits the rows of a query, as they arrive. The query cannot write.
                      properties:
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        cursor:
                          description: Columns of the query to order by, of which the first grows with each new or changed row. Each run then reads only what is new.
                          items:
                            minLength: 1
                            type: string
                          type: array
                        lookBack:
                          description: 'How late a row may be committed and still be found by `cursor`. Each run reads the rows of that span again, and emits none of them twice. Default: 5m.'
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                          type: string
                        parameters:
                          additionalProperties:
                            type: string
                          description: The values bound to `:name`.
                          type: object
                        query:
                          description: One statement, with `:name` for each parameter.
                          minLength: 1
                          type: string
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        url:
                          description: A postgresql://, mysql:// or sqlite:/// address. With `connection`, what follows the Secret's `url`, such as the name of a database.
                          minLength: 1
                          type: string
                      required:
                      - query
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of url, connection
                        rule: '[has(self.url), has(self.connection)].exists(x, x)'
                    set:
                      description: Changes some fields of each message and keeps the others.
                      properties:
                        fields:
                          additionalProperties:
                            type: string
                          description: Fields to add or replace. Each sees the incoming message.
                          type: object
                        remove:
                          description: Fields to drop, if they are there.
                          items:
                            type: string
                          type: array
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of fields, remove
                        rule: '[has(self.fields), has(self.remove)].exists(x, x)'
                    split:
                      description: Emits one message per item of a list.
                      properties:
                        items:
                          description: The list.
                          type: string
                      required:
                      - items
                      type: object
                    sql:
                      description: Runs a look-up or a statement for each message, and commits it at once.
                      properties:
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        into:
                          description: The field that takes the list of rows, at most 10,000.
                          minLength: 1
                          type: string
                        parameters:
                          additionalProperties:
                            type: string
                          description: The values bound to `:name`.
                          type: object
                        query:
                          description: One statement, with `:name` for each parameter.
                          minLength: 1
                          type: string
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        url:
                          description: A postgresql://, mysql:// or sqlite:/// address. With `connection`, what follows the Secret's `url`, such as the name of a database.
                          minLength: 1
                          type: string
                      required:
                      - query
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of url, connection
                        rule: '[has(self.url), has(self.connection)].exists(x, x)'
                    values:
                      description: Emits messages that are written in the manifest.
                      properties:
                        items:
                          description: The messages, as they are.
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                          type: array
                      required:
                      - items
                      type: object
                    wait:
                      description: Waits before it passes on each message. The job holds its worker; a delayed `publish` does not.
                      properties:
                        duration:
                          description: How long to wait.
                          maxLength: 32
                          pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                          type: string
                      required:
                      - duration
                      type: object
                    writeFile:
                      description: "Writes messages to a file, which appears whole once every step has succeeded, in place of an older one.\n\nUntil then it lies in the pod's /tmp. A path that reads `message` spreads them over up to 10,000 files."
                      properties:
                        columns:
                          description: The fields to write, in order. By default all that occur.
                          items:
                            minLength: 1
                            type: string
                          maxItems: 16384
                          minItems: 1
                          type: array
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        delimiter:
                          description: What separates CSV cells. By default found when reading, and a comma when writing.
                          maxLength: 1
                          minLength: 1
                          type: string
                        encoding:
                          description: 'The text encoding. Default: utf-8.'
                          minLength: 1
                          type: string
                        escape:
                          description: What precedes a quote or delimiter inside a CSV cell. By default quotes are doubled.
                          maxLength: 1
                          type: string
                        escapeFormulas:
                          description: "In CSV, put ' before text that a spreadsheet would run as a formula. Default: true."
                          type: boolean
                        format:
                          description: 'By default what the extension says: .csv, .tsv, .json, .jsonl, .ndjson or .xlsx.'
                          enum:
                          - csv
                          - json
                          - jsonl
                          - xlsx
                          type: string
                        path:
                          description: "A path: local, s3:// or sftp://, or what follows the connection's address."
                          type: string
                        quote:
                          description: What encloses a CSV cell, or empty text for nothing. By default a double quote.
                          maxLength: 1
                          type: string
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        sheet:
                          description: The xlsx sheet. By default the first visible one with cells.
                          minLength: 1
                          type: string
                        writeEmpty:
                          description: 'Write the file even if no message arrives. Default: false.'
                          type: boolean
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of path, connection
                        rule: '[has(self.path), has(self.connection)].exists(x, x)'
                    writeSql:
                      description: Inserts each message as a row, its fields as columns. What a failed run has written stays.
                      properties:
                        connection:
                          description: A Secret that holds the address (`url`) and the credentials.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        key:
                          description: The columns of the unique index that identifies a row. By default the primary key.
                          items:
                            minLength: 1
                            type: string
                          type: array
                        onConflict:
                          description: 'A message whose key is already there is counted as `ignored`, updates the row, or is a bad message. Default: Ignore.'
                          enum:
                          - Ignore
                          - Update
                          - Fail
                          type: string
                        retry:
                          description: Tries a step again in place after a transient failure. The job keeps its worker meanwhile.
                          properties:
                            attempts:
                              description: 'Further attempts after the first. Default: 3.'
                              maximum: 10000
                              minimum: 0
                              type: integer
                            backoff:
                              description: 'Multiplies each later wait, up to a day. Default: 2.'
                              maximum: 100
                              minimum: 1
                              type: number
                            interval:
                              description: 'The wait after the first failure. Default: 1s.'
                              maxLength: 32
                              pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                              type: string
                          type: object
                        table:
                          description: 'The table, which must exist: `name` or `schema.name`.'
                          minLength: 1
                          type: string
                        url:
                          description: A postgresql://, mysql:// or sqlite:/// address. With `connection`, what follows the Secret's `url`, such as the name of a database.
                          minLength: 1
                          type: string
                      required:
                      - table
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of url, connection
                        rule: '[has(self.url), has(self.connection)].exists(x, x)'
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: needs exactly one of values, readFile, readSql, readHttp, filter, map, set, flatten, split, batch, aggregate, join, dedupe, wait, python, http, sql, writeSql, writeFile, publish, email, log
                    rule: '[has(self.values), has(self.readFile), has(self.readSql), has(self.readHttp), has(self.filter), has(self.map), has(self.set), has(self.flatten), has(self.split), has(self.batch), has(self.aggregate), has(self.join), has(self.dedupe), has(self.wait), has(self.python), has(self.http), has(self.sql), has(self.writeSql), has(self.writeFile), has(self.publish), has(self.email), has(self.log)].exists_one(x, x)'
                  - message: 'a join needs `from: [LEFT, RIGHT]`'
                    rule: '!has(self.join) || (has(self.from) && size(self.from) == 2)'
                maxItems: 200
                minItems: 1
                type: array
              timeout:
                description: 'How long one attempt may take. Default: 1h.'
                maxLength: 32
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                type: string
              trigger:
                description: 'What starts the flow: any of these, and `once` if none is written.'
                properties:
                  consume:
                    description: One run per message published to the queue. Of several active flows, the first by name consumes.
                    properties:
                      batch:
                        description: Gathers messages into one run, whose message is their list.
                        properties:
                          size:
                            description: 'The most messages in one run. Default: 100.'
                            maximum: 10000
                            minimum: 1
                            type: integer
                          wait:
                            description: 'How long a batch waits to fill. Default: 1s.'
                            maxLength: 32
                            pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                            type: string
                        type: object
                    type: object
                  cron:
                    description: One job at each time of a schedule. A local time that a clock change skips or repeats fires once.
                    properties:
                      catchUp:
                        description: 'Whether the last tick missed while the operator was down still fires. Default: Last.'
                        enum:
                        - Last
                        - None
                        type: string
                      overlap:
                        description: 'What a tick does while an earlier run waits, runs or restarts. Default: Skip.'
                        enum:
                        - Skip
                        - Queue
                        type: string
                      schedule:
                        description: Minute, hour, day of month, month, day of week; or a macro such as `@daily`.
                        maxLength: 200
                        minLength: 1
                        type: string
                      timeZone:
                        description: 'An IANA time zone. Default: UTC.'
                        minLength: 1
                        type: string
                    required:
                    - schedule
                    type: object
                  every:
                    description: One job at a fixed interval.
                    properties:
                      catchUp:
                        description: 'Whether the last tick missed while the operator was down still fires. Default: Last.'
                        enum:
                        - Last
                        - None
                        type: string
                      interval:
                        description: The time between two ticks.
                        maxLength: 32
                        pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                        type: string
                      overlap:
                        description: 'What a tick does while an earlier run waits, runs or restarts. Default: Skip.'
                        enum:
                        - Skip
                        - Queue
                        type: string
                    required:
                    - interval
                    type: object
                  manual:
                    description: Nothing automatic. Every flow can be started by hand.
                    properties: {}
                    type: object
                  once:
                    description: One job when the Flow is first ready. It is remembered by name, so edits and re-creation add none.
                    properties: {}
                    type: object
                  webhook:
                    description: One job per POST to `status.webhookUrl`, with the body as its message.
                    properties:
                      id:
                        description: Deliveries with the same id are stored once.
                        type: string
                      key:
                        description: Jobs with the same key run in order.
                        type: string
                      verify:
                        description: Checks an HMAC-SHA256 of the raw body before anything is stored.
                        properties:
                          encoding:
                            description: 'How the signature is written. Default: Hex.'
                            enum:
                            - Hex
                            - Base64
                            type: string
                          header:
                            description: The header that holds the signature.
                            minLength: 1
                            type: string
                          prefix:
                            description: Text before the signature.
                            type: string
                          secretKeyRef:
                            description: The Secret and key that hold the signing key.
                            properties:
                              key:
                                description: The key within it.
                                minLength: 1
                                type: string
                              name:
                                description: The object's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - name
                            - key
                            type: object
                        required:
                        - header
                        - secretKeyRef
                        type: object
                    type: object
                type: object
                x-kubernetes-validations:
                - message: needs at least one of consume, once, every, cron, webhook, manual
                  rule: '[has(self.consume), has(self.once), has(self.every), has(self.cron), has(self.webhook), has(self.manual)].exists(x, x)'
            required:
            - queue
            - steps
            type: object
            x-kubernetes-validations:
            - fieldPath: .steps
              message: two steps have the same name
              rule: self.steps.all(a, self.steps.exists_one(b, a.name == b.name))
          status:
            default:
              observedGeneration: -1
            description: What the flow is doing.
            properties:
              conditions:
                description: 'Ready means as specified: it stays true when paused and after a failed run.'
                items:
                  description: One aspect of the resource's health.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy.
                      type: string
                    observedGeneration:
                      description: The generation that it describes.
                      type: integer
                    reason:
                      description: The cause, in one word.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    type:
                      description: Ready; and Reconciling or Stalled while they are true.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                  type: object
                type: array
              lastRun:
                description: The newest attempt that ended.
                properties:
                  attempt:
                    description: The attempt, counted from 1.
                    type: integer
                  error:
                    description: Why it failed, with no message data. The journal has more.
                    type: string
                  finishedAt:
                    description: When it ended.
                    format: date-time
                    type: string
                  job:
                    description: The job's id.
                    type: string
                  outcome:
                    description: How it ended.
                    enum:
                    - Completed
                    - Failed
                    - Refused
                    - Cancelled
                    type: string
                  startedAt:
                    description: When it started.
                    format: date-time
                    type: string
                required:
                - job
                - attempt
                - outcome
                - startedAt
                - finishedAt
                type: object
              lastSkippedAt:
                description: The newest of those ticks.
                format: date-time
                type: string
              nextRunAt:
                description: The next tick of `every` or `cron`.
                format: date-time
                type: string
              observedGeneration:
                description: 'The generation that this status describes. Default: -1.'
                type: integer
              phase:
                description: The flow's state in one word.
                enum:
                - Idle
                - Queued
                - Running
                - Completed
                - Restarting
                - Interrupted
                - Standby
                - Inactive
                type: string
              runs:
                description: The flow's attempts by outcome.
                properties:
                  completed:
                    description: 'Attempts that succeeded. Default: 0.'
                    type: integer
                  failed:
                    description: 'Attempts that failed. Default: 0.'
                    type: integer
                type: object
              skippedTicks:
                description: 'Ticks that `overlap: Skip` left out.'
                type: integer
              steps:
                description: The steps of the newest run, live.
                items:
                  description: What one step has done in the newest run.
                  properties:
                    errors:
                      description: 'Its bad messages. Default: 0.'
                      type: integer
                    in:
                      description: 'Messages that it took. Default: 0.'
                      type: integer
                    name:
                      description: The step.
                      type: string
                    out:
                      description: 'Messages that it emitted. Default: 0.'
                      type: integer
                    state:
                      description: How far it is.
                      enum:
                      - Pending
                      - Running
                      - Done
                      - Failed
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
              webhookUrl:
                description: Where to POST, with `?token=` added.
                type: string
            type: object
        required:
        - apiVersion
        - metadata
        - kind
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, and no dots
          rule: size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')
    selectableFields:
    - jsonPath: .spec.queue
    served: true
    storage: true
    subresources:
      status: {}

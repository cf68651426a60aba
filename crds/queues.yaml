# Generated from the models by `python -m hack.generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: queues.headrace.dev
spec:
  group: headrace.dev
  names:
    categories:
    - headrace
    kind: Queue
    plural: queues
    singular: queue
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .spec.group
      name: Group
      type: string
    - jsonPath: .spec.workers
      name: Workers
      type: integer
    - jsonPath: .status.replicas
      name: Pods
      priority: 1
      type: integer
    - jsonPath: .status.jobs.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.jobs.running
      name: Running
      type: integer
    - jsonPath: .status.jobs.delayed
      name: Delayed
      type: integer
    - jsonPath: .status.jobs.dead
      name: Dead
      type: integer
    - jsonPath: .status.consumer
      name: Consumer
      priority: 1
      type: string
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
        description: A durable backlog of jobs, and the workers that run them.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: How many jobs run at once, how fast, and in what pods.
            properties:
              active:
                default: true
                description: 'If false, new jobs are refused; stored ones stay and none starts. Default: true.'
                type: boolean
              autoscale:
                description: Lets the number of pods follow the backlog, up to what `workers` needs.
                properties:
                  idleAfter:
                    description: 'How long a pod stays without work. Default: 5m.'
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                    type: string
                  minPods:
                    description: 'Pods that stay when there is no work. Default: 0.'
                    maximum: 10000
                    minimum: 0
                    type: integer
                type: object
              dedupeWindow:
                description: 'A job that is given an id is stored once in this time. Default: 1d.'
                maxLength: 32
                pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                type: string
              deletionPolicy:
                description: 'Whether unfinished and dead jobs outlive the resource, to return with its name. Default: KeepUnfinished.'
                enum:
                - KeepUnfinished
                - Delete
                type: string
              group:
                description: A word to list and filter queues by.
                maxLength: 63
                type: string
              journal:
                description: The record of attempts. It is also bounded in bytes, oldest first. Dead jobs never expire.
                properties:
                  keep:
                    description: 'How long a record is kept. Default: 7d.'
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                    type: string
                type: object
              maxWaiting:
                description: 'A flow with this many waiting jobs refuses senders. Nothing stored is ever evicted. Default: 1000000.'
                maximum: 1000000000
                minimum: 1
                type: integer
              paused:
                default: false
                description: 'If true, new jobs are stored, none starts, running ones finish. Default: false.'
                type: boolean
              pod:
                description: The worker pods, spelled as in a PodSpec. An edit replaces them once their running jobs finish.
                properties:
                  affinity:
                    description: Nodes and pods to seek or avoid.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    additionalProperties:
                      type: string
                    description: Further annotations.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: Headrace keeps this annotation to itself
                      rule: self.all(key, !key.matches("^(headrace\\.dev/|controller\\.kubernetes\\.io/pod-deletion-cost$|container\\.apparmor\\.security\\.)"))
                  env:
                    description: Environment variables.
                    items:
                      description: An environment variable.
                      properties:
                        name:
                          description: The variable's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: variables that start with HEADRACE_ are Headrace's own
                            rule: '!self.matches("(?i)^HEADRACE_")'
                        value:
                          description: Its value.
                          type: string
                        valueFrom:
                          description: Where a variable's value comes from.
                          properties:
                            configMapKeyRef:
                              description: A key of a ConfigMap.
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
                                optional:
                                  description: Start the pod even if it is missing.
                                  type: boolean
                              required:
                              - name
                              - key
                              type: object
                            fieldRef:
                              description: A field of the pod itself.
                              properties:
                                apiVersion:
                                  description: The version that the path is written for.
                                  type: string
                                fieldPath:
                                  description: The field.
                                  minLength: 1
                                  type: string
                              required:
                              - fieldPath
                              type: object
                            secretKeyRef:
                              description: A key of a Secret.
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
                                optional:
                                  description: Start the pod even if it is missing.
                                  type: boolean
                              required:
                              - name
                              - key
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: needs exactly one of secretKeyRef, configMapKeyRef, fieldRef
                            rule: '[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.fieldRef)].exists_one(x, x)'
                      required:
                      - name
                      type: object
                    maxItems: 200
                    type: array
                  image:
                    description: An image built on Headrace's, for Python code of your own.
                    minLength: 1
                    type: string
                  imagePullPolicy:
                    description: When the image is pulled.
                    enum:
                    - Always
                    - IfNotPresent
                    - Never
                    type: string
                  imagePullSecrets:
                    description: Secrets that hold a registry's login.
                    items:
                      description: An object in the same namespace.
                      properties:
                        name:
                          description: The object's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  labels:
                    additionalProperties:
                      type: string
                    description: Further labels.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: Headrace finds its pods by this label
                      rule: self.all(key, !key.matches("^(headrace\\.dev/|app\\.kubernetes\\.io/(name|instance|component|managed-by)$|pod-template-hash$)"))
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Labels that a node must have.
                    type: object
                  priorityClassName:
                    description: The pods' PriorityClass.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  resources:
                    description: The processor time and memory of one pod.
                    properties:
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^[0-9]*\.?[0-9]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          x-kubernetes-int-or-string: true
                        description: The most that the pod may use.
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^[0-9]*\.?[0-9]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                          x-kubernetes-int-or-string: true
                        description: What the scheduler sets aside.
                        type: object
                    type: object
                  serviceAccountName:
                    description: For a `python` step's cloud identity. No Kubernetes token is mounted.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  tolerations:
                    description: Taints that the pods put up with.
                    items:
                      description: A taint that the pods tolerate.
                      properties:
                        effect:
                          description: The taint's effect.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: The taint's key.
                          type: string
                        operator:
                          description: How the value is compared.
                          enum:
                          - Equal
                          - Exists
                          type: string
                        tolerationSeconds:
                          description: How long a pod stays on a tainted node.
                          type: integer
                        value:
                          description: The taint's value.
                          type: string
                      type: object
                    type: array
                  topologySpreadConstraints:
                    description: How the pods are spread.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                  volumeMounts:
                    description: Where the volumes appear.
                    items:
                      description: Where a volume appears.
                      properties:
                        mountPath:
                          description: The folder in the pod.
                          maxLength: 512
                          minLength: 1
                          type: string
                          x-kubernetes-validations:
                          - message: write an absolute path with no '.', '..' or '//'
                            rule: '!self.matches("^[^/]|//|/\\.\\.?(/|$)")'
                          - message: /tmp and /var/run/headrace are Headrace's own; mount elsewhere, such as /data
                            rule: '!self.matches("^/(var|(var/)?run)?/?$|^/(tmp|(var/)?run/headrace)(/|$)")'
                        name:
                          description: One of `volumes`.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: volumes whose name starts with headrace- are Headrace's own
                            rule: '!self.matches("^headrace-")'
                        readOnly:
                          description: Mount it for reading only.
                          type: boolean
                        subPath:
                          description: Mount this part of the volume only.
                          type: string
                      required:
                      - name
                      - mountPath
                      type: object
                    maxItems: 32
                    type: array
                  volumes:
                    description: Where files and SQLite databases may lie.
                    items:
                      description: A volume of one of the kinds that cannot reach the node.
                      properties:
                        configMap:
                          description: The keys of a ConfigMap, as files.
                          properties:
                            defaultMode:
                              description: The files' permissions.
                              maximum: 511
                              minimum: 0
                              type: integer
                            items:
                              description: The keys to show, if not all.
                              items:
                                description: One key, as a file.
                                properties:
                                  key:
                                    description: The key.
                                    minLength: 1
                                    type: string
                                  mode:
                                    description: The file's permissions.
                                    maximum: 511
                                    minimum: 0
                                    type: integer
                                  path:
                                    description: The file's path within the volume.
                                    minLength: 1
                                    type: string
                                required:
                                - key
                                - path
                                type: object
                              type: array
                            name:
                              description: The ConfigMap.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            optional:
                              description: Start the pod even if the object is missing.
                              type: boolean
                          required:
                          - name
                          type: object
                        csi:
                          description: A volume that a CSI driver provides.
                          properties:
                            driver:
                              description: The driver's name.
                              minLength: 1
                              type: string
                            fsType:
                              description: The file system.
                              type: string
                            nodePublishSecretRef:
                              description: A Secret for the driver.
                              properties:
                                name:
                                  description: The object's name.
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                              required:
                              - name
                              type: object
                            readOnly:
                              description: Attach it for reading only.
                              type: boolean
                            volumeAttributes:
                              additionalProperties:
                                type: string
                              description: Settings of the driver.
                              type: object
                          required:
                          - driver
                          type: object
                        emptyDir:
                          description: A folder that lasts as long as the pod.
                          properties:
                            medium:
                              description: Memory, or the node's disk if empty.
                              enum:
                              - ''
                              - Memory
                              type: string
                            sizeLimit:
                              anyOf:
                              - type: integer
                              - type: string
                              description: The most that it may hold.
                              pattern: ^[0-9]*\.?[0-9]+([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                              x-kubernetes-int-or-string: true
                          type: object
                        name:
                          description: What `volumeMounts` calls it.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                          x-kubernetes-validations:
                          - message: volumes whose name starts with headrace- are Headrace's own
                            rule: '!self.matches("^headrace-")'
                        persistentVolumeClaim:
                          description: A PersistentVolumeClaim. With several pods it must allow them all to attach.
                          properties:
                            claimName:
                              description: The claim.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                            readOnly:
                              description: Attach it for reading only.
                              type: boolean
                          required:
                          - claimName
                          type: object
                        secret:
                          description: The keys of a Secret, as files.
                          properties:
                            defaultMode:
                              description: The files' permissions.
                              maximum: 511
                              minimum: 0
                              type: integer
                            items:
                              description: The keys to show, if not all.
                              items:
                                description: One key, as a file.
                                properties:
                                  key:
                                    description: The key.
                                    minLength: 1
                                    type: string
                                  mode:
                                    description: The file's permissions.
                                    maximum: 511
                                    minimum: 0
                                    type: integer
                                  path:
                                    description: The file's path within the volume.
                                    minLength: 1
                                    type: string
                                required:
                                - key
                                - path
                                type: object
                              type: array
                            optional:
                              description: Start the pod even if the object is missing.
                              type: boolean
                            secretName:
                              description: The Secret.
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              type: string
                          required:
                          - secretName
                          type: object
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: needs exactly one of persistentVolumeClaim, emptyDir, configMap, secret, csi
                        rule: '[has(self.persistentVolumeClaim), has(self.emptyDir), has(self.configMap), has(self.secret), has(self.csi)].exists_one(x, x)'
                    maxItems: 32
                    type: array
                type: object
              rateLimit:
                description: How many attempts may start, across all pods. Starts are evenly spaced, so there are no bursts.
                properties:
                  jobs:
                    description: Attempts in each period.
                    maximum: 1000000
                    minimum: 1
                    type: integer
                  per:
                    description: 'The period. Default: 1s.'
                    maxLength: 32
                    pattern: ^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$
                    type: string
                required:
                - jobs
                type: object
              workers:
                default: 1
                description: 'Jobs at once, across all pods; 1 runs them strictly in order. `kubectl scale` sets it. Default: 1.'
                maximum: 10000
                minimum: 0
                type: integer
              workersPerPod:
                default: 1
                description: 'Jobs at once in one pod. Default: 1.'
                maximum: 1000
                minimum: 1
                type: integer
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the queue is doing.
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
              consumer:
                description: The flow that takes this queue's messages.
                type: string
              jobs:
                description: The queue's jobs by state.
                properties:
                  blocked:
                    description: 'Failed under `exhausted: Block`, and holding up those behind. Default: 0.'
                    type: integer
                  dead:
                    description: 'Failed for good, and kept until redriven or removed. Default: 0.'
                    type: integer
                  delayed:
                    description: 'Not due yet. Default: 0.'
                    type: integer
                  running:
                    description: 'With a worker. Default: 0.'
                    type: integer
                  waiting:
                    description: 'In the backlog. Default: 0.'
                    type: integer
                type: object
              observedGeneration:
                description: 'The generation that this status describes. Default: -1.'
                type: integer
              oldestWaitingAt:
                description: When the oldest waiting job was queued.
                format: date-time
                type: string
              phase:
                description: The queue's state in one word.
                enum:
                - Waiting
                - Running
                - Paused
                - Inactive
                type: string
              readyReplicas:
                description: Worker pods that can take jobs.
                type: integer
              replicas:
                description: Worker pods.
                type: integer
              updatedAt:
                description: When the spec was last edited.
                format: date-time
                type: string
            type: object
        required:
        - apiVersion
        - metadata
        - kind
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 63 characters, and no dots
          rule: size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')
    selectableFields:
    - jsonPath: .spec.group
    served: true
    storage: true
    subresources:
      scale:
        specReplicasPath: .spec.workers
        statusReplicasPath: .status.replicas
      status: {}

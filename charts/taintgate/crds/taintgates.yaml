# The output of `taintgate crd`.
# `BLESS=1 cargo test --test chart generated` writes this file.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: taintgates.taintgate.dev
spec:
  group: taintgate.dev
  names:
    kind: TaintGate
    plural: taintgates
    shortNames:
    - tg
    singular: taintgate
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.taint.key
      name: Taint
      priority: 0
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      priority: 0
      type: string
    - jsonPath: .status.nodes.selected
      name: Selected
      priority: 0
      type: integer
    - jsonPath: .status.nodes.open
      name: Open
      priority: 0
      type: integer
    - jsonPath: .status.nodes.held
      name: Held
      priority: 0
      type: integer
    - jsonPath: .status.nodes.timedOut
      name: Timed-Out
      priority: 0
      type: integer
    - jsonPath: .status.nodes.retainted
      name: Retainted
      priority: 0
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Deadlocked")].status
      name: Deadlocked
      priority: 1
      type: string
    - jsonPath: .spec.dryRun
      name: Dry-Run
      priority: 1
      type: boolean
    - jsonPath: .metadata.creationTimestamp
      name: Age
      priority: 0
      type: date
    - jsonPath: .status.summary
      name: Cause
      priority: 0
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A TaintGate lifts a taint from each node once that node meets its requirements.
        properties:
          spec:
            description: Which taint to lift, from which nodes, and what must hold first.
            properties:
              dryRun:
                description: Decide and report, but neither hold nor release any node.
                type: boolean
              nodeSelector:
                description: "The nodes that this gate looks after. Absent: every node."
                properties:
                  matchExpressions:
                    description: Expressions that must all hold.
                    items:
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        operator:
                          description: How the label relates to the values.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: At least one for In and NotIn; none for Exists and DoesNotExist.
                          items:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          maxItems: 256
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values; Exists and DoesNotExist take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                    description: Labels that must be present with these values.
                    maxProperties: 32
                    type: object
                type: object
              requires:
                description: "What must hold on a node before its taint goes: all of these, at most 32."
                items:
                  description: One requirement. Set exactly one field.
                  properties:
                    allDaemonSets:
                      description: >-
                        Every DaemonSet that belongs on the node and tolerates this gate's taint has a
                        Ready pod there. If there is none, the node is held.
                      properties:
                        exclude:
                          description: DaemonSets not to wait for, each as namespace/name.
                          items:
                            maxLength: 317
                            pattern: >-
                              ^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          maxItems: 256
                          type: array
                        namespaces:
                          description: "Look only in these namespaces. Absent or empty: in all."
                          items:
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                          maxItems: 256
                          type: array
                        selector:
                          description: Look only at DaemonSets with these labels (their own, not their pods').
                          properties:
                            matchExpressions:
                              description: Expressions that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    pattern: >-
                                      ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: At least one for In and NotIn; none for Exists and DoesNotExist.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 256
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                    0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that must be present with these values.
                              maxProperties: 32
                              type: object
                          type: object
                      type: object
                    anyOf:
                      description: At least one of these requirements holds. They cannot be anyOf themselves.
                      items:
                        description: One requirement. Set exactly one field.
                        properties:
                          allDaemonSets:
                            description: >-
                              Every DaemonSet that belongs on the node and tolerates this gate's taint has a
                              Ready pod there. If there is none, the node is held.
                            properties:
                              exclude:
                                description: DaemonSets not to wait for, each as namespace/name.
                                items:
                                  maxLength: 317
                                  pattern: >-
                                    ^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                  type: string
                                maxItems: 256
                                type: array
                              namespaces:
                                description: "Look only in these namespaces. Absent or empty: in all."
                                items:
                                  maxLength: 63
                                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                  type: string
                                maxItems: 256
                                type: array
                              selector:
                                description: Look only at DaemonSets with these labels (their own, not their pods').
                                properties:
                                  matchExpressions:
                                    description: Expressions that must all hold.
                                    items:
                                      properties:
                                        key:
                                          description: The label's key.
                                          maxLength: 317
                                          pattern: >-
                                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                          type: string
                                        operator:
                                          description: How the label relates to the values.
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                        values:
                                          description: At least one for In and NotIn; none for Exists and DoesNotExist.
                                          items:
                                            maxLength: 63
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          maxItems: 256
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                      x-kubernetes-validations:
                                      - message: In and NotIn need values; Exists and DoesNotExist take none
                                        rule: >-
                                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                          0)
                                    maxItems: 32
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    description: Labels that must be present with these values.
                                    maxProperties: 32
                                    type: object
                                type: object
                            type: object
                          condition:
                            description: The node has this condition.
                            properties:
                              fresh:
                                description: "After a reboot, count the condition only once its lastHeartbeatTime has changed. Leave it off for an agent that writes its condition only once. Default: false."
                                type: boolean
                              status:
                                description: "The status to wait for, in quotes. Default: \"True\". A missing condition has no status."
                                enum:
                                - "True"
                                - "False"
                                - Unknown
                                type: string
                              type:
                                description: The condition's type, such as example.com/DriverReady.
                                maxLength: 317
                                minLength: 1
                                type: string
                            required:
                            - type
                            type: object
                          csiDriver:
                            description: This CSI driver is listed in the node's CSINode.
                            properties:
                              name:
                                description: The driver's name, such as ebs.csi.aws.com.
                                maxLength: 63
                                minLength: 1
                                type: string
                            required:
                            - name
                            type: object
                          daemonSet:
                            description: >-
                              This DaemonSet has a Ready pod on the node. If it is missing or cannot run
                              there, the node is held.
                            properties:
                              name:
                                description: The DaemonSet's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                              namespace:
                                description: The DaemonSet's namespace.
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                type: string
                            required:
                            - namespace
                            - name
                            type: object
                          devices:
                            description: A DRA driver has published this many devices in the node's ResourceSlices.
                            properties:
                              atLeast:
                                description: "The least number of devices. Only the newest generation of each pool counts, and only once all its slices are there. Default: 1."
                                format: int64
                                type: integer
                                x-kubernetes-validations:
                                - message: must be at least 1
                                  rule: self >= 1
                              driver:
                                description: The driver's name, such as gpu.nvidia.com.
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                            required:
                            - driver
                            type: object
                          label:
                            description: The node has this label.
                            properties:
                              key:
                                description: The label's key.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              value:
                                description: "The label's value. Absent: any."
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                            required:
                            - key
                            type: object
                          pod:
                            description: >-
                              A pod with these labels is Ready on the node, not terminating, and not left
                              over from an earlier node or boot. One such pod is enough.
                            properties:
                              namespace:
                                description: The pod's namespace. Whoever may create pods there can open nodes.
                                maxLength: 63
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                type: string
                              selector:
                                description: The pod's labels. It may not be empty.
                                properties:
                                  matchExpressions:
                                    description: Expressions that must all hold.
                                    items:
                                      properties:
                                        key:
                                          description: The label's key.
                                          maxLength: 317
                                          pattern: >-
                                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                          type: string
                                        operator:
                                          description: How the label relates to the values.
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                        values:
                                          description: At least one for In and NotIn; none for Exists and DoesNotExist.
                                          items:
                                            maxLength: 63
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          maxItems: 256
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                      x-kubernetes-validations:
                                      - message: In and NotIn need values; Exists and DoesNotExist take none
                                        rule: >-
                                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                          0)
                                    maxItems: 32
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    description: Labels that must be present with these values.
                                    maxProperties: 32
                                    type: object
                                type: object
                                x-kubernetes-validations:
                                - message: must have matchLabels or matchExpressions
                                  rule: >-
                                    has(self.matchLabels) && size(self.matchLabels) > 0 ||
                                    has(self.matchExpressions) && size(self.matchExpressions) > 0
                            required:
                            - namespace
                            - selector
                            type: object
                          resource:
                            description: The node has this much of a resource allocatable.
                            properties:
                              atLeast:
                                description: "The least amount, such as 8 or 64Gi. Default: 1."
                                maxLength: 64
                                minimum: 0
                                pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                x-kubernetes-int-or-string: true
                              name:
                                description: The resource's name, such as nvidia.com/gpu.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                            required:
                            - name
                            type: object
                        type: object
                        x-kubernetes-validations:
                        - message: >-
                            must have exactly one of allDaemonSets, condition, csiDriver, daemonSet,
                            devices, label, pod, resource
                          rule: "(has(self.allDaemonSets) ? 1 : 0) + (has(self.condition) ? 1 : 0) + (has(self.csiDriver) ? 1 : 0) + (has(self.daemonSet) ? 1 : 0) + (has(self.devices) ? 1 : 0) + (has(self.label) ? 1 : 0) + (has(self.pod) ? 1 : 0) + (has(self.resource) ? 1 : 0) == 1"
                      maxItems: 32
                      minItems: 1
                      type: array
                    condition:
                      description: The node has this condition.
                      properties:
                        fresh:
                          description: "After a reboot, count the condition only once its lastHeartbeatTime has changed. Leave it off for an agent that writes its condition only once. Default: false."
                          type: boolean
                        status:
                          description: "The status to wait for, in quotes. Default: \"True\". A missing condition has no status."
                          enum:
                          - "True"
                          - "False"
                          - Unknown
                          type: string
                        type:
                          description: The condition's type, such as example.com/DriverReady.
                          maxLength: 317
                          minLength: 1
                          type: string
                      required:
                      - type
                      type: object
                    csiDriver:
                      description: This CSI driver is listed in the node's CSINode.
                      properties:
                        name:
                          description: The driver's name, such as ebs.csi.aws.com.
                          maxLength: 63
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                    daemonSet:
                      description: >-
                        This DaemonSet has a Ready pod on the node. If it is missing or cannot run
                        there, the node is held.
                      properties:
                        name:
                          description: The DaemonSet's name.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                        namespace:
                          description: The DaemonSet's namespace.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - namespace
                      - name
                      type: object
                    devices:
                      description: A DRA driver has published this many devices in the node's ResourceSlices.
                      properties:
                        atLeast:
                          description: "The least number of devices. Only the newest generation of each pool counts, and only once all its slices are there. Default: 1."
                          format: int64
                          type: integer
                          x-kubernetes-validations:
                          - message: must be at least 1
                            rule: self >= 1
                        driver:
                          description: The driver's name, such as gpu.nvidia.com.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                      required:
                      - driver
                      type: object
                    label:
                      description: The node has this label.
                      properties:
                        key:
                          description: The label's key.
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        value:
                          description: "The label's value. Absent: any."
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                      required:
                      - key
                      type: object
                    pod:
                      description: >-
                        A pod with these labels is Ready on the node, not terminating, and not left
                        over from an earlier node or boot. One such pod is enough.
                      properties:
                        namespace:
                          description: The pod's namespace. Whoever may create pods there can open nodes.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        selector:
                          description: The pod's labels. It may not be empty.
                          properties:
                            matchExpressions:
                              description: Expressions that must all hold.
                              items:
                                properties:
                                  key:
                                    description: The label's key.
                                    maxLength: 317
                                    pattern: >-
                                      ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: How the label relates to the values.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: At least one for In and NotIn; none for Exists and DoesNotExist.
                                    items:
                                      maxLength: 63
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    maxItems: 256
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values; Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                    0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              description: Labels that must be present with these values.
                              maxProperties: 32
                              type: object
                          type: object
                          x-kubernetes-validations:
                          - message: must have matchLabels or matchExpressions
                            rule: >-
                              has(self.matchLabels) && size(self.matchLabels) > 0 ||
                              has(self.matchExpressions) && size(self.matchExpressions) > 0
                      required:
                      - namespace
                      - selector
                      type: object
                    resource:
                      description: The node has this much of a resource allocatable.
                      properties:
                        atLeast:
                          description: "The least amount, such as 8 or 64Gi. Default: 1."
                          maxLength: 64
                          minimum: 0
                          pattern: ^([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                        name:
                          description: The resource's name, such as nvidia.com/gpu.
                          maxLength: 317
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                      required:
                      - name
                      type: object
                  type: object
                  x-kubernetes-validations:
                  - message: >-
                      must have exactly one of allDaemonSets, anyOf, condition, csiDriver, daemonSet,
                      devices, label, pod, resource
                    rule: "(has(self.allDaemonSets) ? 1 : 0) + (has(self.anyOf) ? 1 : 0) + (has(self.condition) ? 1 : 0) + (has(self.csiDriver) ? 1 : 0) + (has(self.daemonSet) ? 1 : 0) + (has(self.devices) ? 1 : 0) + (has(self.label) ? 1 : 0) + (has(self.pod) ? 1 : 0) + (has(self.resource) ? 1 : 0) == 1"
                maxItems: 32
                minItems: 1
                type: array
                x-kubernetes-validations:
                - message: must have from 1 to 32 requirements, counting those inside anyOf
                  rule: "size(self) + (size(self) > 0 && has(self[0].anyOf) ? size(self[0].anyOf) - 1 : 0) + (size(self) > 1 && has(self[1].anyOf) ? size(self[1].anyOf) - 1 : 0) + (size(self) > 2 && has(self[2].anyOf) ? size(self[2].anyOf) - 1 : 0) + (size(self) > 3 && has(self[3].anyOf) ? size(self[3].anyOf) - 1 : 0) + (size(self) > 4 && has(self[4].anyOf) ? size(self[4].anyOf) - 1 : 0) + (size(self) > 5 && has(self[5].anyOf) ? size(self[5].anyOf) - 1 : 0) + (size(self) > 6 && has(self[6].anyOf) ? size(self[6].anyOf) - 1 : 0) + (size(self) > 7 && has(self[7].anyOf) ? size(self[7].anyOf) - 1 : 0) + (size(self) > 8 && has(self[8].anyOf) ? size(self[8].anyOf) - 1 : 0) + (size(self) > 9 && has(self[9].anyOf) ? size(self[9].anyOf) - 1 : 0) + (size(self) > 10 && has(self[10].anyOf) ? size(self[10].anyOf) - 1 : 0) + (size(self) > 11 && has(self[11].anyOf) ? size(self[11].anyOf) - 1 : 0) + (size(self) > 12 && has(self[12].anyOf) ? size(self[12].anyOf) - 1 : 0) + (size(self) > 13 && has(self[13].anyOf) ? size(self[13].anyOf) - 1 : 0) + (size(self) > 14 && has(self[14].anyOf) ? size(self[14].anyOf) - 1 : 0) + (size(self) > 15 && has(self[15].anyOf) ? size(self[15].anyOf) - 1 : 0) + (size(self) > 16 && has(self[16].anyOf) ? size(self[16].anyOf) - 1 : 0) + (size(self) > 17 && has(self[17].anyOf) ? size(self[17].anyOf) - 1 : 0) + (size(self) > 18 && has(self[18].anyOf) ? size(self[18].anyOf) - 1 : 0) + (size(self) > 19 && has(self[19].anyOf) ? size(self[19].anyOf) - 1 : 0) + (size(self) > 20 && has(self[20].anyOf) ? size(self[20].anyOf) - 1 : 0) + (size(self) > 21 && has(self[21].anyOf) ? size(self[21].anyOf) - 1 : 0) + (size(self) > 22 && has(self[22].anyOf) ? size(self[22].anyOf) - 1 : 0) + (size(self) > 23 && has(self[23].anyOf) ? size(self[23].anyOf) - 1 : 0) + (size(self) > 24 && has(self[24].anyOf) ? size(self[24].anyOf) - 1 : 0) + (size(self) > 25 && has(self[25].anyOf) ? size(self[25].anyOf) - 1 : 0) + (size(self) > 26 && has(self[26].anyOf) ? size(self[26].anyOf) - 1 : 0) + (size(self) > 27 && has(self[27].anyOf) ? size(self[27].anyOf) - 1 : 0) + (size(self) > 28 && has(self[28].anyOf) ? size(self[28].anyOf) - 1 : 0) + (size(self) > 29 && has(self[29].anyOf) ? size(self[29].anyOf) - 1 : 0) + (size(self) > 30 && has(self[30].anyOf) ? size(self[30].anyOf) - 1 : 0) + (size(self) > 31 && has(self[31].anyOf) ? size(self[31].anyOf) - 1 : 0) <= 32"
              retaint:
                description: "When to taint an open node again. Absent: the gate only ever removes."
                properties:
                  after:
                    description: "How long a Failure must last. Default: 30s."
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in ms, s, m or h, such as 30s or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?(ms|s|m|h))+$')
                  effect:
                    description: "The effect of the added taint. Default: NoSchedule, whatever taint.effect is."
                    enum:
                    - NoSchedule
                    - PreferNoSchedule
                    - NoExecute
                    type: string
                  key:
                    description: "The key of the added taint. Default: taint.key. Its value is always \"taintgate\", so agents must tolerate the key with the operator Exists."
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be an optional DNS prefix and a slash, then 1 to 63 letters, digits, '-',
                        '_' or '.' that start and end with a letter or digit, such as
                        example.com/not-ready
                      rule: >-
                        self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && self.indexOf('/') <= 253
                    - message: Kubernetes manages node.kubernetes.io/* itself; use a key of your own
                      rule: "!self.startsWith('node.kubernetes.io/')"
                  maxNodes:
                    description: "How many nodes may carry the added taint at once: a count, or a percentage of the selected nodes, rounded down but at least 1. Default: 10%."
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count of at least 1, without quotes, or from 1% to 100%
                      rule: "type(self) == int ? self >= 1 : self.matches('^([1-9][0-9]?|100)%$')"
                  when:
                    description: "Reboot: the node's boot ID changed; acts at once. Failure: requirements that had passed stopped holding. NoSchedule does not stop pods already on the node from restarting."
                    items:
                      enum:
                      - Reboot
                      - Failure
                      type: string
                    maxItems: 2
                    minItems: 1
                    type: array
                required:
                - when
                type: object
              stableFor:
                description: "How long the requirements must hold without a break, such as 5s. Default: 0s."
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration in ms, s, m or h, such as 30s or 1h30m
                  rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?(ms|s|m|h))+$')
              taint:
                description: "The taint that holds a node. Nodes must register with it: the gate does not add it to new nodes."
                properties:
                  effect:
                    description: "The effect to remove. Absent: every effect of the key."
                    enum:
                    - NoSchedule
                    - PreferNoSchedule
                    - NoExecute
                    type: string
                  key:
                    description: >-
                      The taint's key, such as example.com/gpu-not-ready. Any key will do except
                      those that Kubernetes manages, node.kubernetes.io/*. The taint's value does not
                      matter.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be an optional DNS prefix and a slash, then 1 to 63 letters, digits, '-',
                        '_' or '.' that start and end with a letter or digit, such as
                        example.com/not-ready
                      rule: >-
                        self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && self.indexOf('/') <= 253
                    - message: Kubernetes manages node.kubernetes.io/* itself; use a key of your own
                      rule: "!self.startsWith('node.kubernetes.io/')"
                required:
                - key
                type: object
              timeout:
                description: "What to do about a node that is held too long. Absent: wait for ever, without alarm."
                properties:
                  action:
                    description: "Hold (the default): stay shut and raise the alarm. Release: open the node anyway. Replace: stay shut, and delete the Node so that Karpenter makes another, provided that it has never opened and runs only DaemonSets' and static pods."
                    enum:
                    - Hold
                    - Release
                    - Replace
                    type: string
                  after:
                    description: >-
                      How long a node may be held, such as 10m. It runs from the taint, and survives
                      a restart of the controller.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in ms, s, m or h, such as 30s or 1h30m
                      rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?(ms|s|m|h))+$')
                    - message: must be longer than 0s; for no timeout, leave timeout out
                      rule: "!self.matches('^[0.msh]+$')"
                  condition:
                    description: >-
                      The type of a Node condition for repair tools, such as GateFailed. It is True
                      while the node is held past the timeout, and turns False when it opens.
                    maxLength: 317
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        must be an optional DNS prefix and a slash, then 1 to 63 letters, digits, '-',
                        '_' or '.' that start and end with a letter or digit, such as
                        example.com/not-ready
                      rule: >-
                        self.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && self.indexOf('/') <= 253
                    - message: >-
                        Kubernetes manages this condition itself; use a type of your own, such as
                        GateFailed
                      rule: >-
                        self != 'Ready' && self != 'MemoryPressure' && self != 'DiskPressure' && self
                        != 'PIDPressure' && self != 'NetworkUnavailable'
                  maxReplaced:
                    description: "With Replace: how many nodes of one NodePool may be deleted before a new node of that pool passes the gate, or this spec changes. Default: 3."
                    format: int64
                    type: integer
                    x-kubernetes-validations:
                    - message: "must be from 1 to 1000; to replace no node, use action: Hold"
                      rule: self >= 1 && self <= 1000
                required:
                - after
                type: object
                x-kubernetes-validations:
                - message: "maxReplaced needs action: Replace; set that, or leave maxReplaced out"
                  rule: "!has(self.maxReplaced) || has(self.action) && self.action == 'Replace'"
            required:
            - taint
            - requires
            type: object
            x-kubernetes-validations:
            - message: >-
                timeout.condition must not be a condition that the gate requires, since the
                gate would then write its own evidence
              rule: "!has(self.timeout) || !has(self.timeout.condition) || self.requires.all(r, (!has(r.condition) || r.condition.type != self.timeout.condition) && (!has(r.anyOf) || r.anyOf.all(a, (!has(a.condition) || a.condition.type != self.timeout.condition))))"
          status:
            description: >-
              What the controller last saw. Its size does not depend on the number of nodes
              in the cluster.
            properties:
              behindGate:
                description: >-
                  DaemonSets that allDaemonSets does not wait for on the held nodes, because they
                  do not tolerate the taint. At most twenty.
                items:
                  type: string
                type: array
              causes:
                description: The commonest reasons why nodes are held, at most five.
                items:
                  description: Nodes that are held for the same reason.
                  properties:
                    count:
                      description: How many nodes it holds.
                      format: int64
                      minimum: 0
                      type: integer
                    examples:
                      description: The first three of them, by name.
                      items:
                        description: One held node.
                        properties:
                          cause:
                            description: What it is waiting for, down to the pod.
                            type: string
                          node:
                            description: The node's name.
                            type: string
                        type: object
                      type: array
                    message:
                      description: The reason that they share.
                      type: string
                  type: object
                type: array
              conditions:
                description: "Ready: the gate is valid, can see all that it needs, and has the rights that it needs. Open: no node is held. Deadlocked, TimedOut, RetaintLimited: some node is. Released: taintgate.dev/release-until is in force. ReplaceLimited: some pool is at maxReplaced."
                items:
                  description: One aspect of the gate's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    observedGeneration:
                      description: The generation of the spec that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: Why, in one word.
                      type: string
                    status:
                      description: True or False.
                      type: string
                    type:
                      description: Ready, Open, Deadlocked, TimedOut, RetaintLimited, Released or ReplaceLimited.
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodes:
                description: The selected nodes, counted by state.
                properties:
                  held:
                    description: Selected nodes with the gate's taint.
                    format: int64
                    minimum: 0
                    type: integer
                  open:
                    description: Selected nodes without the gate's taint.
                    format: int64
                    minimum: 0
                    type: integer
                  retainted:
                    description: Held nodes that the gate itself tainted again.
                    format: int64
                    minimum: 0
                    type: integer
                  selected:
                    description: Nodes that nodeSelector matches.
                    format: int64
                    minimum: 0
                    type: integer
                  timedOut:
                    description: Held nodes that are past the timeout.
                    format: int64
                    minimum: 0
                    type: integer
                type: object
              notReplaced:
                description: "Nodes past the timeout that action: Replace leaves alone, and why. At most twenty."
                items:
                  description: One held node.
                  properties:
                    cause:
                      description: What it is waiting for, down to the pod.
                      type: string
                    node:
                      description: The node's name.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              replacements:
                description: "The nodes that action: Replace has deleted, oldest first: all that count towards maxReplaced, and the latest ten others. Each is stored before its deletion."
                items:
                  description: One node that the gate has deleted, or is deleting.
                  properties:
                    cause:
                      description: What the node was waiting for.
                      type: string
                    cleared:
                      description: >-
                        Whether a new node of the pool has passed the gate since, so that this no
                        longer counts.
                      type: boolean
                    deleted:
                      description: Whether the deletion is known to have happened.
                      type: boolean
                    generation:
                      description: >-
                        The generation of the spec that deleted it. Only the present one counts towards
                        maxReplaced.
                      format: int64
                      type: integer
                    node:
                      description: The node's name.
                      type: string
                    nodePool:
                      description: The node's label karpenter.sh/nodepool. Empty if it had none.
                      type: string
                    resourceVersion:
                      description: The version of the node that the deletion asserts.
                      type: string
                    time:
                      description: When the deletion was begun.
                      type: string
                    uid:
                      description: The node's UID.
                      type: string
                  type: object
                type: array
              summary:
                description: What most needs attention, in one line. Empty when nothing does.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}

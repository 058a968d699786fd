# The chart with its default values. docs/install.md says how to use it.
# `BLESS=1 cargo test --test chart generated` writes this file.
apiVersion: v1
kind: Namespace
metadata:
  name: taintgate-system
  labels:
    # The lower levels forbid the host's network.
    pod-security.kubernetes.io/enforce: privileged
---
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
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: "taintgate-system"
spec:
  # Not minAvailable, under which a lone replica would block every drain.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: taintgate
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: "taintgate-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [taintgate.dev]
    resources: [taintgates]
    verbs: [list, watch]
  - apiGroups: [taintgate.dev]
    resources: [taintgates/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [taintgates.taintgate.dev]
    verbs: [get]
---
# For people who use status, explain, simulate, audit and lint. It is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "taintgate-reader"
  labels:
    app.kubernetes.io/name: taintgate
rules:
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, limitranges, replicationcontrollers, podtemplates]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes, resourcequotas, events, services]
    verbs: [get, list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  - apiGroups: [taintgate.dev]
    resources: [taintgates]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, csidrivers, csistoragecapacities, storageclasses]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceclaimtemplates, resourceslices, deviceclasses, devicetaintrules]
    verbs: [get, list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
    verbs: [get, list, watch]
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [taintgate]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: taintgate}
subjects:
  - {"kind":"ServiceAccount","name":"taintgate","namespace":"taintgate-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: "taintgate-system"
rules:
  # RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [taintgate]
    verbs: [get, list, watch, update]
---
# Events about nodes live in the namespace "default".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "taintgate-events"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: default
rules:
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: "taintgate-system"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taintgate}
subjects:
  - {"kind":"ServiceAccount","name":"taintgate","namespace":"taintgate-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "taintgate-events"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: taintgate-events}
subjects:
  - {"kind":"ServiceAccount","name":"taintgate","namespace":"taintgate-system"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "taintgate"
  labels:
    app.kubernetes.io/name: taintgate
  namespace: "taintgate-system"
  annotations:
    taintgate.dev/lint-ignore: tolerates-everything
spec:
  replicas: 2
  strategy:
    type: RollingUpdate
    # An extra pod would need an extra node, with the ports free.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: taintgate
  template:
    metadata:
      labels:
        app: taintgate
        app.kubernetes.io/name: taintgate
        istio.io/dataplane-mode: none
        istio.io/rev: default
        sidecar.istio.io/inject: "false"
    spec:
      serviceAccountName: taintgate
      # It has to start before the network plugin and the DNS that its gates may be waiting for.
      hostNetwork: true
      dnsPolicy: Default
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      nodeSelector: {"kubernetes.io/os":"linux"}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                app.kubernetes.io/name: taintgate
            topologyKey: kubernetes.io/hostname
      # The first toleration that matches decides, so the timed ones take it off a dead node.
      tolerations:
        - key: node.kubernetes.io/not-ready
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 60
        - key: node.kubernetes.io/unreachable
          operator: Exists
          effect: NoExecute
          tolerationSeconds: 60
        # Every node may be behind a gate, and the gates' keys are not known here.
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: taintgate
          image: "taintgate:0.1.0"
          imagePullPolicy: "IfNotPresent"
          args:
            - run
            - --leader-elect
            - "--http-address=:19471"
            - "--admin-address=127.0.0.1:19472"
            - "--log-level=info"
            - "--log-format=text"
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}
          ports:
            - {name: http, containerPort: 19471, protocol: TCP}
            - {name: admin, containerPort: 19472, protocol: TCP}
          # The kubelet shares the pod's loopback, whichever family the node's address is of.
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: http, path: /healthz}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: http, path: /readyz}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {"requests":{"cpu":"20m","memory":"64Mi"}}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          terminationMessagePolicy: FallbackToLogsOnError
---
# RBAC can only grant a patch of the whole node. This narrows it. It names what may change, so it
# also covers the fields that Kubernetes has yet to add.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "taintgate-node-writes"
  labels:
    app.kubernetes.io/name: taintgate
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: ["UPDATE"]
        resources: ["nodes"]
        scope: "*"
  matchConditions:
    - name: by-the-controller
      expression: >-
        request.userInfo.username == "system:serviceaccount:taintgate-system:taintgate"
  variables:
    - name: oldAnnotations
      expression: oldObject.metadata.?annotations.orValue({})
    - name: newAnnotations
      expression: object.metadata.?annotations.orValue({})
    - name: spec
      expression: >-
        (dyn(object.spec).filter(k, !(k in dyn(oldObject.spec)) || dyn(object.spec)[k] != dyn(oldObject.spec)[k])
        + dyn(oldObject.spec).filter(k, !(k in dyn(object.spec))))
        .filter(k, !(k in ["taints"]))
    # The API server changes managedFields itself, with every write.
    - name: metadata
      expression: >-
        (dyn(object.metadata).filter(k, !(k in dyn(oldObject.metadata)) || dyn(object.metadata)[k] != dyn(oldObject.metadata)[k])
        + dyn(oldObject.metadata).filter(k, !(k in dyn(object.metadata))))
        .filter(k, !(k in ["annotations","managedFields","generation"]))
    - name: annotations
      expression: >-
        (variables.newAnnotations.filter(k, !(k in variables.oldAnnotations) || variables.newAnnotations[k] != variables.oldAnnotations[k])
        + variables.oldAnnotations.filter(k, !(k in variables.newAnnotations)))
        .filter(k, !(k in ["taintgate.dev/state"]))
  validations:
    - expression: size(variables.spec) == 0
      messageExpression: >-
        'taintgate may change only taints and its own annotation; leave spec.' + variables.spec[0] + ' as it is'
      reason: Forbidden
    - expression: size(variables.metadata) == 0
      messageExpression: >-
        'taintgate may change only taints and its own annotation; leave metadata.' + variables.metadata[0] + ' as it is'
      reason: Forbidden
    - expression: size(variables.annotations) == 0
      messageExpression: >-
        'taintgate may change only the annotation taintgate.dev/state; leave ' + variables.annotations[0] + ' as it is'
      reason: Forbidden
    # One of these is a cordon by another name, and one has a node's volumes detached.
    - expression: >-
        object.spec.?taints.orValue([]).filter(t, t.key.startsWith('node.kubernetes.io/')) ==
        oldObject.spec.?taints.orValue([]).filter(t, t.key.startsWith('node.kubernetes.io/'))
      message: taintgate may not change the taints that Kubernetes manages; leave node.kubernetes.io/* as they are
      reason: Forbidden
---
# This and the next are there before nodeRepair grants their rights, so that those are never unconfined.
# A write to nodes/status can change a node's metadata too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "taintgate-node-conditions"
  labels:
    app.kubernetes.io/name: taintgate
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: ["UPDATE"]
        resources: ["nodes/status"]
        scope: "*"
  matchConditions:
    - name: by-the-controller
      expression: >-
        request.userInfo.username == "system:serviceaccount:taintgate-system:taintgate"
  variables:
    - name: kubernetesConditions
      expression: "['Ready', 'MemoryPressure', 'DiskPressure', 'PIDPressure', 'NetworkUnavailable']"
    - name: status
      expression: >-
        (dyn(object.status).filter(k, !(k in dyn(oldObject.status)) || dyn(object.status)[k] != dyn(oldObject.status)[k])
        + dyn(oldObject.status).filter(k, !(k in dyn(object.status))))
        .filter(k, !(k in ["conditions"]))
    - name: metadata
      expression: >-
        (dyn(object.metadata).filter(k, !(k in dyn(oldObject.metadata)) || dyn(object.metadata)[k] != dyn(oldObject.metadata)[k])
        + dyn(oldObject.metadata).filter(k, !(k in dyn(object.metadata))))
        .filter(k, !(k in ["managedFields","generation"]))
  validations:
    - expression: size(variables.status) == 0
      messageExpression: >-
        'through nodes/status, taintgate may change only conditions; leave status.' + variables.status[0] + ' as it is'
      reason: Forbidden
    - expression: size(variables.metadata) == 0
      messageExpression: >-
        'through nodes/status, taintgate may change only conditions; leave metadata.' + variables.metadata[0] + ' as it is'
      reason: Forbidden
    - expression: >-
        object.status.?conditions.orValue([]).filter(c, c.type in variables.kubernetesConditions) ==
        oldObject.status.?conditions.orValue([]).filter(c, c.type in variables.kubernetesConditions)
      message: taintgate may not change the conditions that Kubernetes manages; give timeout.condition a type of your own
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: "taintgate-node-deletions"
  labels:
    app.kubernetes.io/name: taintgate
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: ["DELETE"]
        resources: ["nodes"]
        scope: "*"
  matchConditions:
    - name: by-the-controller
      expression: >-
        request.userInfo.username == "system:serviceaccount:taintgate-system:taintgate"
  validations:
    - expression: oldObject.metadata.?labels[?'karpenter.sh/initialized'].orValue('') != 'true'
      message: taintgate may not delete a node that is labelled karpenter.sh/initialized=true
      reason: Forbidden
    - expression: "'karpenter.sh/termination' in oldObject.metadata.?finalizers.orValue([])"
      message: taintgate may not delete a node that lacks the finalizer karpenter.sh/termination
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "taintgate-node-writes"
  labels:
    app.kubernetes.io/name: taintgate
spec:
  policyName: "taintgate-node-writes"
  validationActions: ["Deny","Audit"]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "taintgate-node-conditions"
  labels:
    app.kubernetes.io/name: taintgate
spec:
  policyName: "taintgate-node-conditions"
  validationActions: ["Deny","Audit"]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: "taintgate-node-deletions"
  labels:
    app.kubernetes.io/name: taintgate
spec:
  policyName: "taintgate-node-deletions"
  validationActions: ["Deny","Audit"]

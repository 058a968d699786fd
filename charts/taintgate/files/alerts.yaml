# Prometheus rules for a scrape of every replica with job="taintgate". Each replica reports the
# gauges, so only the leader's are read. docs/monitoring.md says what to do about each alert.
groups:
  - name: taintgate
    rules:
      - alert: TaintgateNodeHeldTooLong
        expr: |
          max by (gate) (
            (
              taintgate_longest_hold_seconds{job="taintgate"} > 900
              or (taintgate_longest_hold_seconds{job="taintgate"} and taintgate_nodes_timed_out{job="taintgate"} > 0)
            )
            and taintgate_gate_dry_run{job="taintgate"} == 0
            and on (instance) taintgate_leader{job="taintgate"} == 1
          )
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Gate {{ $labels.gate }} has held a node for {{ $value | humanizeDuration }}.
          description: "`taintgate status` says what each held node is waiting for."

      - alert: TaintgateDeadlock
        expr: |
          max by (gate) (
            taintgate_nodes_deadlocked{job="taintgate"} > 0
            and taintgate_gate_dry_run{job="taintgate"} == 0
            and on (instance) taintgate_leader{job="taintgate"} == 1
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Gate {{ $labels.gate }} waits for an agent that can never start on {{ $value }} node(s).
          description: "`taintgate explain node/NAME` says what keeps the agent off."

      - alert: TaintgateRetaintCapReached
        expr: |
          max by (gate) (
            taintgate_nodes_retaint_limited{job="taintgate"} > 0
            and taintgate_gate_dry_run{job="taintgate"} == 0
            and on (instance) taintgate_leader{job="taintgate"} == 1
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Gate {{ $labels.gate }} is at retaint.maxNodes, and leaves {{ $value }} failing node(s) open.
          description: Their RetaintLimited events name them. Look for a common cause before raising the cap.

      - alert: TaintgateReplaceLimitReached
        expr: |
          max by (gate) (
            taintgate_pools_replace_limited{job="taintgate"} > 0
            and on (instance) taintgate_leader{job="taintgate"} == 1
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Gate {{ $labels.gate }} is at timeout.maxReplaced, and has stopped replacing nodes in {{ $value }} pool(s).
          description: New nodes keep failing there. `taintgate status` names the pools, and what the nodes wait for.

      - alert: TaintgateEmergencyRelease
        expr: |
          max by (gate) (
            taintgate_gate_released{job="taintgate"} == 1
            and taintgate_gate_dry_run{job="taintgate"} == 0
            and on (instance) taintgate_leader{job="taintgate"} == 1
          )
        labels: {severity: warning}
        annotations:
          summary: Gate {{ $labels.gate }} opens every node, ready or not.
          description: Its annotations taintgate.dev/release-until and release-reason say until when, and why.

      # `for` is longer than the window, so that one denial passes unremarked.
      - alert: TaintgateWritesDenied
        expr: sum(rate(taintgate_node_writes_total{job="taintgate", result="denied"}[3m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The API server keeps denying taintgate's writes to nodes.
          description: The nodes' WriteDenied events name the missing right or the admission rule.

      - alert: TaintgateNoLeader
        expr: absent(taintgate_leader{job="taintgate"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No taintgate replica is known to lead, so new nodes may stay tainted.
          description: Check its pods, its Lease, and that Prometheus can scrape it.

      # A watch that opens and then stalls is listed again every 35 s, so only its errors show it.
      - alert: TaintgateStaleWatch
        expr: |
          group by (resource, watch) (
            (
              taintgate_watch_silence_seconds{job="taintgate"} > 60
              or rate(taintgate_watch_errors_total{job="taintgate"}[3m]) > 0
            )
            and on (instance) taintgate_leader{job="taintgate"} == 1
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: taintgate's watch on {{ $labels.watch }} is silent or keeps failing.
          description: Nodes that depend on it may stay held. The leader's log says why.

# promtool's tests of the alerts. Samples are a minute apart, and `a` leads unless a test says otherwise.
rule_files: [../../../charts/taintgate/files/alerts.yaml]
tests:
  - name: one stuck node is too long, and a stream of new nodes is not
    interval: 1m
    input_series:
      - &a_leads {series: 'taintgate_leader{job="taintgate", instance="a"}', values: 1+0x60}
      - &b_stands_by {series: 'taintgate_leader{job="taintgate", instance="b"}', values: 0+0x60}
      - &live {series: 'taintgate_gate_dry_run{job="taintgate", instance="a", gate="gpu"}', values: 0+0x60}
      - &live_on_b {series: 'taintgate_gate_dry_run{job="taintgate", instance="b", gate="gpu"}', values: 0+0x60}
      - &dry {series: 'taintgate_gate_dry_run{job="taintgate", instance="a", gate="trial"}', values: 1+0x60}
      - {series: 'taintgate_longest_hold_seconds{job="taintgate", instance="a", gate="gpu"}', values: 0+60x20 0+0x9}
      - {series: 'taintgate_longest_hold_seconds{job="taintgate", instance="b", gate="gpu"}', values: 5000+60x30}
      - {series: 'taintgate_longest_hold_seconds{job="taintgate", instance="a", gate="trial"}', values: 0+60x30}
      - {series: 'taintgate_gate_dry_run{job="taintgate", instance="a", gate="busy"}', values: 0+0x30}
      - {series: 'taintgate_nodes_held{job="taintgate", instance="a", gate="busy"}', values: 20+0x30}
      - {series: 'taintgate_longest_hold_seconds{job="taintgate", instance="a", gate="busy"}', values: 45+0x30}
    alert_rule_test:
      - {alertname: TaintgateNodeHeldTooLong, eval_time: 17m, exp_alerts: []}
      - alertname: TaintgateNodeHeldTooLong
        eval_time: 18m
        exp_alerts:
          - exp_labels: {gate: gpu, severity: warning}
            exp_annotations:
              summary: Gate gpu has held a node for 18m 0s.
              description: &see_status "`taintgate status` says what each held node is waiting for."
      - {alertname: TaintgateNodeHeldTooLong, eval_time: 21m, exp_alerts: []}

  - name: a gate's shorter timeout comes first
    interval: 1m
    input_series:
      - *a_leads
      - *live
      - {series: 'taintgate_longest_hold_seconds{job="taintgate", instance="a", gate="gpu"}', values: 0+60x10}
      - {series: 'taintgate_nodes_timed_out{job="taintgate", instance="a", gate="gpu"}', values: 0+0x4 1+0x5}
    alert_rule_test:
      - {alertname: TaintgateNodeHeldTooLong, eval_time: 6m, exp_alerts: []}
      - alertname: TaintgateNodeHeldTooLong
        eval_time: 7m
        exp_alerts:
          - exp_labels: {gate: gpu, severity: warning}
            exp_annotations: {summary: Gate gpu has held a node for 7m 0s., description: *see_status}

  - name: a deadlock keeps firing through a change of leader
    interval: 1m
    input_series:
      - {series: 'taintgate_leader{job="taintgate", instance="a"}', values: 1+0x4 0+0x5}
      - {series: 'taintgate_leader{job="taintgate", instance="b"}', values: 0+0x4 1+0x5}
      - *live
      - *live_on_b
      - *dry
      - {series: 'taintgate_nodes_deadlocked{job="taintgate", instance="a", gate="gpu"}', values: 0 2+0x9}
      - {series: 'taintgate_nodes_deadlocked{job="taintgate", instance="b", gate="gpu"}', values: 0 2+0x5 0+0x3}
      - {series: 'taintgate_nodes_deadlocked{job="taintgate", instance="a", gate="trial"}', values: 1+0x10}
    alert_rule_test:
      - {alertname: TaintgateDeadlock, eval_time: 2m, exp_alerts: []}
      - alertname: TaintgateDeadlock
        eval_time: 3m
        exp_alerts: &deadlock
          - exp_labels: {gate: gpu, severity: critical}
            exp_annotations:
              summary: Gate gpu waits for an agent that can never start on 2 node(s).
              description: "`taintgate explain node/NAME` says what keeps the agent off."
      - {alertname: TaintgateDeadlock, eval_time: 5m, exp_alerts: *deadlock}
      - {alertname: TaintgateDeadlock, eval_time: 7m, exp_alerts: []}

  - name: the cap may be reached for a while, as in a rolling reboot
    interval: 1m
    input_series:
      - *a_leads
      - *b_stands_by
      - *live
      - *live_on_b
      - *dry
      - {series: 'taintgate_nodes_retaint_limited{job="taintgate", instance="a", gate="gpu"}', values: 1+0x4 0 3+0x9}
      - {series: 'taintgate_nodes_retaint_limited{job="taintgate", instance="b", gate="gpu"}', values: 9+0x15}
      - {series: 'taintgate_nodes_retaint_limited{job="taintgate", instance="a", gate="trial"}', values: 1+0x15}
    alert_rule_test:
      - {alertname: TaintgateRetaintCapReached, eval_time: 10m, exp_alerts: []}
      - alertname: TaintgateRetaintCapReached
        eval_time: 11m
        exp_alerts:
          - exp_labels: {gate: gpu, severity: warning}
            exp_annotations:
              summary: Gate gpu is at retaint.maxNodes, and leaves 3 failing node(s) open.
              description: Their RetaintLimited events name them. Look for a common cause before raising the cap.

  - name: a latch fires unless the last replacement passes soon
    interval: 1m
    input_series:
      - *a_leads
      - *b_stands_by
      - {series: 'taintgate_pools_replace_limited{job="taintgate", instance="a", gate="gpu"}', values: 1+0x3 0 2+0x6 0}
      - {series: 'taintgate_pools_replace_limited{job="taintgate", instance="b", gate="gpu"}', values: 9+0x12}
    alert_rule_test:
      - {alertname: TaintgateReplaceLimitReached, eval_time: 9m, exp_alerts: []}
      - alertname: TaintgateReplaceLimitReached
        eval_time: 10m
        exp_alerts:
          - exp_labels: {gate: gpu, severity: critical}
            exp_annotations:
              summary: Gate gpu is at timeout.maxReplaced, and has stopped replacing nodes in 2 pool(s).
              description: New nodes keep failing there. `taintgate status` names the pools, and what the nodes wait for.
      - {alertname: TaintgateReplaceLimitReached, eval_time: 12m, exp_alerts: []}

  - name: a release fires for exactly as long as it is in force
    interval: 1m
    input_series:
      - *a_leads
      - *b_stands_by
      - *live
      - *live_on_b
      - *dry
      - {series: 'taintgate_gate_released{job="taintgate", instance="a", gate="gpu"}', values: 0 1 0}
      - {series: 'taintgate_gate_released{job="taintgate", instance="b", gate="gpu"}', values: 1 1 1}
      - {series: 'taintgate_gate_released{job="taintgate", instance="a", gate="trial"}', values: 1 1 1}
    alert_rule_test:
      - {alertname: TaintgateEmergencyRelease, eval_time: 0m, exp_alerts: []}
      - alertname: TaintgateEmergencyRelease
        eval_time: 1m
        exp_alerts:
          - exp_labels: {gate: gpu, severity: warning}
            exp_annotations:
              summary: Gate gpu opens every node, ready or not.
              description: Its annotations taintgate.dev/release-until and release-reason say until when, and why.
      - {alertname: TaintgateEmergencyRelease, eval_time: 2m, exp_alerts: []}

  - name: lasting denials fire, and one denial or many conflicts do not
    interval: 1m
    input_series:
      - {series: 'taintgate_node_writes_total{job="taintgate", instance="a", result="denied"}', values: 0 1+0x9 13+12x9 121+0x9}
      - {series: 'taintgate_node_writes_total{job="taintgate", instance="a", result="conflict"}', values: 0+50x30}
    alert_rule_test:
      - {alertname: TaintgateWritesDenied, eval_time: 6m, exp_alerts: []}
      - {alertname: TaintgateWritesDenied, eval_time: 15m, exp_alerts: []}
      - alertname: TaintgateWritesDenied
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The API server keeps denying taintgate's writes to nodes.
              description: The nodes' WriteDenied events name the missing right or the admission rule.
      - {alertname: TaintgateWritesDenied, eval_time: 23m, exp_alerts: []}

  - name: a handover is fine, and two standbys or no replica at all are not
    interval: 1m
    input_series:
      - {series: 'taintgate_leader{job="taintgate", instance="a"}', values: 1 0 0 0 0 0 0 1 stale}
      - {series: 'taintgate_leader{job="taintgate", instance="b"}', values: 0 0 1 1 0 0 0 0 stale}
    alert_rule_test:
      - {alertname: TaintgateNoLeader, eval_time: 1m, exp_alerts: []}
      - {alertname: TaintgateNoLeader, eval_time: 5m, exp_alerts: []}
      - alertname: TaintgateNoLeader
        eval_time: 6m
        exp_alerts: &no_leader
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No taintgate replica is known to lead, so new nodes may stay tainted.
              description: Check its pods, its Lease, and that Prometheus can scrape it.
      - {alertname: TaintgateNoLeader, eval_time: 7m, exp_alerts: []}
      - {alertname: TaintgateNoLeader, eval_time: 10m, exp_alerts: *no_leader}

  - name: the leader's silent watch is stale, and a quiet one or a standby's is not
    interval: 1m
    input_series:
      - *a_leads
      - *b_stands_by
      - {series: 'taintgate_watch_silence_seconds{job="taintgate", instance="a", resource="nodes", watch="nodes"}', values: 10+60x6 0}
      - {series: 'taintgate_watch_silence_seconds{job="taintgate", instance="a", resource="taintgates", watch="TaintGates"}', values: 30+0x7}
      - {series: 'taintgate_watch_silence_seconds{job="taintgate", instance="b", resource="taintgates", watch="TaintGates"}', values: 600+60x7}
    alert_rule_test:
      - {alertname: TaintgateStaleWatch, eval_time: 5m, exp_alerts: []}
      - alertname: TaintgateStaleWatch
        eval_time: 6m
        exp_alerts: &stale
          - exp_labels: {resource: nodes, watch: nodes, severity: critical}
            exp_annotations:
              summary: taintgate's watch on nodes is silent or keeps failing.
              description: Nodes that depend on it may stay held. The leader's log says why.
      - {alertname: TaintgateStaleWatch, eval_time: 7m, exp_alerts: []}

  - name: a watch that keeps stalling is stale, and a restart of the API server is not
    interval: 1m
    input_series:
      - *a_leads
      - {series: 'taintgate_watch_errors_total{job="taintgate", instance="a", resource="nodes", watch="nodes"}', values: 0 12+0x9 14+2x9}
    alert_rule_test:
      - {alertname: TaintgateStaleWatch, eval_time: 6m, exp_alerts: []}
      - {alertname: TaintgateStaleWatch, eval_time: 16m, exp_alerts: *stale}

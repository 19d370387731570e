# For `promtool test rules`, beside the spec of alerts.yaml as rules.yaml. Samples are a minute apart.
rule_files: [rules.yaml]
tests:
- name: a fault, or no status at all, is stuck after ten minutes
  interval: 1m
  input_series:
  - {series: 'bootstream_config_longest_blocked_seconds{state="Failed", reason="MissingSource"}', values: 0+60x20}
  - {series: 'bootstream_config_longest_blocked_seconds{state="New"}', values: 0+60x20}
  - {series: 'bootstream_config_longest_blocked_seconds{state="Failed", reason="WorkloadClusterUnreachable"}', values: 0+60x20}
  alert_rule_test:
  - {alertname: BootstreamConfigStuck, eval_time: 10m, exp_alerts: []}
  - alertname: BootstreamConfigStuck
    eval_time: 11m
    exp_alerts:
    - exp_labels: {severity: warning, state: Failed, reason: MissingSource}
      exp_annotations:
        summary: 'A KubeadmConfig is not getting its data: MissingSource.'
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamconfigstuck
    - exp_labels: {severity: warning, state: New}
      exp_annotations:
        summary: 'A KubeadmConfig is not getting its data: it has no status.'
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamconfigstuck

- name: a wait is stuck after an hour, unless the config is superseded
  interval: 1m
  input_series:
  - {series: 'bootstream_config_longest_blocked_seconds{state="Waiting", reason="WaitingForControlPlane"}', values: 0+60x70}
  - {series: 'bootstream_config_longest_blocked_seconds{state="Waiting", reason="Superseded"}', values: 0+60x70}
  alert_rule_test:
  - {alertname: BootstreamConfigStuck, eval_time: 60m, exp_alerts: []}
  - alertname: BootstreamConfigStuck
    eval_time: 61m
    exp_alerts:
    - exp_labels: {severity: warning, state: Waiting, reason: WaitingForControlPlane}
      exp_annotations:
        summary: 'A KubeadmConfig is not getting its data: WaitingForControlPlane.'
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamconfigstuck

- name: tokens at risk raise an alert before the five minutes that they have left are over
  interval: 1m
  input_series:
  - {series: 'bootstream_tokens_at_risk{owner="node"}', values: 0 1 0 2 3 0}
  - {series: 'bootstream_tokens_at_risk{owner="pool"}', values: 0x5}
  alert_rule_test:
  - {alertname: BootstreamTokenAboutToLapse, eval_time: 1m, exp_alerts: []}
  - alertname: BootstreamTokenAboutToLapse
    eval_time: 4m
    exp_alerts:
    - exp_labels: {severity: critical, owner: node}
      exp_annotations:
        summary: 'Bootstrap tokens of nodes are not being kept valid: 3 will lapse, or have.'
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamtokenabouttolapse
  - {alertname: BootstreamTokenAboutToLapse, eval_time: 5m, exp_alerts: []}

- name: a lock may be held for half an hour
  interval: 1m
  input_series:
  - {series: 'bootstream_init_lock_longest_held_seconds', values: 0+60x31 0}
  alert_rule_test:
  - {alertname: BootstreamInitLockHeldTooLong, eval_time: 30m, exp_alerts: []}
  - alertname: BootstreamInitLockHeldTooLong
    eval_time: 31m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: A cluster's first control plane node has not come up in 30 minutes.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreaminitlockheldtoolong
  - {alertname: BootstreamInitLockHeldTooLong, eval_time: 32m, exp_alerts: []}

- name: the cluster that stays unreachable is named
  interval: 1m
  input_series:
  - {series: 'bootstream_workload_cluster_reachable{cluster_namespace="team", cluster="down"}', values: 1 0x5}
  - {series: 'bootstream_workload_cluster_reachable{cluster_namespace="team", cluster="flaky"}', values: 1 0 0 1 0 1}
  alert_rule_test:
  - {alertname: BootstreamClusterUnreachable, eval_time: 3m, exp_alerts: []}
  - alertname: BootstreamClusterUnreachable
    eval_time: 4m
    exp_alerts:
    - exp_labels: {severity: warning, cluster_namespace: team, cluster: down}
      exp_annotations:
        summary: Cluster team/down does not answer, so no token can be made or extended there.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamclusterunreachable

- name: a queue that keeps ageing is a backlog, and a burst is not
  interval: 1m
  input_series:
  - {series: 'bootstream_queue_oldest_age_seconds{queue="write"}', values: 0 60x8}
  - {series: 'bootstream_queue_oldest_age_seconds{queue="backlog"}', values: 0 50 100 40 0x5}
  alert_rule_test:
  - {alertname: BootstreamBacklogGrowing, eval_time: 5m, exp_alerts: []}
  - alertname: BootstreamBacklogGrowing
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: warning, queue: write}
      exp_annotations:
        summary: Work enters the write queue faster than it leaves.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreambackloggrowing

- name: each installation needs a leader, and a failover is no alert
  interval: 1m
  input_series:
  - {series: 'bootstream_leader{namespace="failover", pod="a"}', values: 1 0 0 0 0}
  - {series: 'bootstream_leader{namespace="failover", pod="b"}', values: 0 0 1 1 1}
  - {series: 'bootstream_leader{namespace="standing-by"}', values: 1 0 0 0 0}
  - {series: 'bootstream_broker_connected{namespace="no-watchers", connection="renderer"}', values: _ 1 1 1 1}
  alert_rule_test:
  - {alertname: BootstreamNoLeader, eval_time: 2m, exp_alerts: []}
  - alertname: BootstreamNoLeader
    eval_time: 3m
    exp_alerts:
    - exp_labels: {severity: critical, namespace: standing-by}
      exp_annotations:
        summary: No watcher leads, so no data is published and no token is kept valid.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamnoleader
    - exp_labels: {severity: critical, namespace: no-watchers}
      exp_annotations:
        summary: No watcher leads, so no data is published and no token is kept valid.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamnoleader

- name: with no metrics at all there is no leader
  interval: 1m
  alert_rule_test:
  - alertname: BootstreamNoLeader
    eval_time: 3m
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations:
        summary: No watcher leads, so no data is published and no token is kept valid.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamnoleader

- name: the broker is down for a service once none of its replicas is connected
  interval: 1m
  input_series:
  - {series: 'bootstream_broker_connected{connection="watcher", pod="a"}', values: 1 0 0 1}
  - {series: 'bootstream_broker_connected{connection="renderer", pod="b"}', values: 1 0 0 0}
  - {series: 'bootstream_broker_connected{connection="renderer", pod="c"}', values: 1 1 1 1}
  alert_rule_test:
  - {alertname: BootstreamBrokerDown, eval_time: 1m, exp_alerts: []}
  - alertname: BootstreamBrokerDown
    eval_time: 2m
    exp_alerts:
    - exp_labels: {severity: critical, connection: watcher}
      exp_annotations:
        summary: No watcher is connected to NATS, so no data is published and no token is kept valid.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreambrokerdown
  - {alertname: BootstreamBrokerDown, eval_time: 3m, exp_alerts: []}

- name: the streams may be away for an election or a restart, and a lost connection is another alert
  interval: 1m
  input_series:
  - {series: 'bootstream_streams_available{pod="a"}', values: 1 0x10}
  - {series: 'bootstream_broker_connected{connection="watcher", pod="a"}', values: 1x7 0x3}
  alert_rule_test:
  - {alertname: BootstreamStreamsUnavailable, eval_time: 5m, exp_alerts: []}
  - alertname: BootstreamStreamsUnavailable
    eval_time: 6m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: JetStream does not work, so passes go directly between the services and leave no history.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamstreamsunavailable
  - {alertname: BootstreamStreamsUnavailable, eval_time: 8m, exp_alerts: []}

- name: upstream may lead for the moments that its lease takes to expire
  interval: 1m
  input_series:
  - {series: 'bootstream_upstream_leading{pod="leader"}', values: 1 0 1 1 1}
  - {series: 'bootstream_upstream_leading{pod="standby"}', values: 0x4}
  alert_rule_test:
  - {alertname: BootstreamUpstreamLeading, eval_time: 3m, exp_alerts: []}
  - alertname: BootstreamUpstreamLeading
    eval_time: 4m
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations:
        summary: bootstream writes nothing, because the kubeadm bootstrap provider is running too.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamupstreamleading

- name: one forged event is an alert for ten minutes, and expired ones are none
  interval: 1m
  input_series:
  - {series: 'bootstream_events_set_aside_total{reason="NotAuthentic"}', values: 0 0 1x15}
  - {series: 'bootstream_events_set_aside_total{reason="Expired"}', values: 0+5x17}
  alert_rule_test:
  - {alertname: BootstreamEventsSetAside, eval_time: 1m, exp_alerts: []}
  - alertname: BootstreamEventsSetAside
    eval_time: 2m
    exp_alerts:
    - exp_labels: {severity: warning, reason: NotAuthentic}
      exp_annotations:
        summary: 'Events from NATS were not acted on: NotAuthentic.'
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreameventssetaside
  - {alertname: BootstreamEventsSetAside, eval_time: 13m, exp_alerts: []}

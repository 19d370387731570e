# spec is also a rule file for a Prometheus that has no operator.
# The label `namespace` is the one that bootstream is installed in.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: bootstream
spec:
  groups:
  - name: bootstream.fleet
    rules:
    - alert: BootstreamConfigStuck
      # A superseded config waits for good, and an unreachable cluster has its own alert.
      expr: |
        max by (namespace, state, reason) (
          bootstream_config_longest_blocked_seconds{state=~"Failed|New", reason!="WorkloadClusterUnreachable"} > 5 * 60
          or
          bootstream_config_longest_blocked_seconds{state="Waiting", reason!="Superseded"} > 55 * 60
        )
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: 'A KubeadmConfig is not getting its data: {{ or $labels.reason "it has no status" }}.'
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamconfigstuck
    - alert: BootstreamTokenAboutToLapse
      expr: max by (namespace, owner) (bootstream_tokens_at_risk) > 0
      for: 1m
      labels: {severity: critical}
      annotations:
        summary: 'Bootstrap tokens of {{ $labels.owner }}s are not being kept valid: {{ $value }} will lapse, or have.'
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamtokenabouttolapse
    - alert: BootstreamInitLockHeldTooLong
      expr: max by (namespace) (bootstream_init_lock_longest_held_seconds) > 30 * 60
      labels: {severity: warning}
      annotations:
        summary: A cluster's first control plane node has not come up in 30 minutes.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreaminitlockheldtoolong
    - alert: BootstreamClusterUnreachable
      expr: min by (namespace, cluster_namespace, cluster) (bootstream_workload_cluster_reachable) == 0
      for: 3m
      labels: {severity: warning}
      annotations:
        summary: Cluster {{ $labels.cluster_namespace }}/{{ $labels.cluster }} does not answer, so no token can be made or extended there.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamclusterunreachable
  - name: bootstream.pipeline
    rules:
    - alert: BootstreamBacklogGrowing
      # Age, unlike depth, means the same in a fleet of any size.
      expr: max by (namespace, queue) (bootstream_queue_oldest_age_seconds) > 20
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: Work enters the {{ $labels.queue }} queue faster than it leaves.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreambackloggrowing
    - alert: BootstreamNoLeader
      # The workers stand in for watchers that are gone, and absent() for an installation that is.
      expr: |
        max by (namespace) (bootstream_leader or 0 * bootstream_broker_connected) == 0
        or
        absent(bootstream_leader or bootstream_broker_connected)
      for: 2m
      labels: {severity: critical}
      annotations:
        summary: No watcher leads, so no data is published and no token is kept valid.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamnoleader
    - alert: BootstreamBrokerDown
      # One connected replica of a service is enough.
      expr: max by (namespace, connection) (bootstream_broker_connected) == 0
      for: 1m
      labels: {severity: critical}
      annotations:
        summary: No {{ $labels.connection }} is connected to NATS, so no data is published and no token is kept valid.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreambrokerdown
    - alert: BootstreamStreamsUnavailable
      # A watcher with no connection has the alert above.
      expr: |
        max by (namespace) (bootstream_streams_available) == 0
        and on (namespace) max by (namespace) (bootstream_broker_connected{connection="watcher"}) == 1
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: JetStream does not work, so passes go directly between the services and leave no history.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamstreamsunavailable
    - alert: BootstreamUpstreamLeading
      expr: max by (namespace) (bootstream_upstream_leading) == 1
      for: 2m
      labels: {severity: warning}
      annotations:
        summary: bootstream writes nothing, because the kubeadm bootstrap provider is running too.
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreamupstreamleading
    - alert: BootstreamEventsSetAside
      # Events expire in any recovery from an outage, and the watcher has repeated them by then.
      expr: sum by (namespace, reason) (increase(bootstream_events_set_aside_total{reason!="Expired"}[10m])) > 0
      labels: {severity: warning}
      annotations:
        summary: 'Events from NATS were not acted on: {{ $labels.reason }}.'
        runbook_url: https://github.com/bootstream/bootstream/blob/main/docs/runbook.md#bootstreameventssetaside

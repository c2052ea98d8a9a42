# Alerts on Signalbox's own metrics. They expect a scrape job whose name contains "signalbox", as the chart's PodMonitor gives.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: signalbox
spec:
  groups:
    - name: signalbox
      rules:
        - alert: SignalboxNotWorking
          expr: absent(leader_election_master_status{job=~".*signalbox.*"} == 1)
          for: 5m
          labels: { severity: critical }
          annotations:
            summary: No Signalbox replica holds any work
            description: Workloads keep running, but edits are not applied. Check the operator's Pods and its Leases.
        - alert: SignalboxResourcesNotReady
          expr: sum by (kind) (signalbox_resources{ready="False"}) > 0
          for: 30m
          labels: { severity: warning }
          annotations:
            summary: "{{ $value }} {{ $labels.kind }} resources are not ready"
            description: Run `signalbox status` for each one's problem and remedy.
        - alert: SignalboxPassesFailing
          expr: >-
            sum by (controller) (rate(controller_runtime_reconcile_errors_total{job=~".*signalbox.*"}[10m]))
            / sum by (controller) (rate(controller_runtime_reconcile_total{job=~".*signalbox.*"}[10m])) > 0.5
          for: 20m
          labels: { severity: warning }
          annotations:
            summary: Most passes of the {{ $labels.controller }} controller fail
            description: An outside system is down, or a right is missing. Run `signalbox status`.
        - alert: SignalboxFallingBehind
          expr: min_over_time(workqueue_depth{job=~".*signalbox.*"}[10m]) > 100
          for: 5m
          labels: { severity: warning }
          annotations:
            summary: The {{ $labels.name }} queue has held over 100 resources for a quarter of an hour
            description: Raise --max-concurrent-reconciles, or add replicas with --auto-shard.
        - alert: SignalboxRequestsRefused
          expr: sum by (code) (rate(rest_client_requests_total{job=~".*signalbox.*", code=~"401|429|5.."}[10m])) > 0.1
          for: 15m
          labels: { severity: warning }
          annotations:
            summary: The API server answers Signalbox with {{ $labels.code }}
            description: Check the API server's health and its priority and fairness settings.

# A dashboard of Signalbox's own metrics, for the Grafanas in its namespace. Narrow instanceSelector to choose among them.
apiVersion: grafana.integreatly.org/v1beta1
kind: GrafanaDashboard
metadata:
  name: signalbox
spec:
  instanceSelector: {}
  json: |
    {
      "uid": "signalbox", "title": "Signalbox", "schemaVersion": 39, "time": {"from": "now-6h", "to": "now"},
      "templating": {"list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}]},
      "panels": [
        {
          "type": "timeseries", "title": "Resources", "datasource": {"uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 0, "w": 8, "h": 8}, "fieldConfig": {"defaults": {"unit": "short"}},
          "targets": [{"refId": "A", "expr": "sum by (kind) (signalbox_resources) > 0", "legendFormat": "{{kind}}"}]
        },
        {
          "type": "timeseries", "title": "Resources that are not ready", "datasource": {"uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 0, "w": 8, "h": 8}, "fieldConfig": {"defaults": {"unit": "short"}},
          "targets": [{"refId": "A", "expr": "sum by (kind) (signalbox_resources{ready!=\"True\"}) > 0", "legendFormat": "{{kind}}"}]
        },
        {
          "type": "timeseries", "title": "Passes", "datasource": {"uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 0, "w": 8, "h": 8}, "fieldConfig": {"defaults": {"unit": "ops"}},
          "targets": [{"refId": "A", "expr": "sum by (result) (rate(controller_runtime_reconcile_total{job=~\".*signalbox.*\"}[5m]))", "legendFormat": "{{result}}"}]
        },
        {
          "type": "timeseries", "title": "Time of a pass, 95th percentile", "datasource": {"uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 8, "w": 8, "h": 8}, "fieldConfig": {"defaults": {"unit": "s"}},
          "targets": [{"refId": "A", "expr": "histogram_quantile(0.95, sum by (controller, le) (rate(controller_runtime_reconcile_time_seconds_bucket{job=~\".*signalbox.*\"}[5m])))", "legendFormat": "{{controller}}"}]
        },
        {
          "type": "timeseries", "title": "Queued", "datasource": {"uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 8, "w": 8, "h": 8}, "fieldConfig": {"defaults": {"unit": "short"}},
          "targets": [{"refId": "A", "expr": "sum by (name) (workqueue_depth{job=~\".*signalbox.*\"}) > 0", "legendFormat": "{{name}}"}]
        },
        {
          "type": "timeseries", "title": "Requests to the API server", "datasource": {"uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 8, "w": 8, "h": 8}, "fieldConfig": {"defaults": {"unit": "reqps"}},
          "targets": [{"refId": "A", "expr": "sum by (method, code) (rate(rest_client_requests_total{job=~\".*signalbox.*\"}[5m]))", "legendFormat": "{{method}} {{code}}"}]
        },
        {
          "type": "timeseries", "title": "Resources on each replica", "datasource": {"uid": "${datasource}"},
          "gridPos": {"x": 0, "y": 16, "w": 8, "h": 8}, "fieldConfig": {"defaults": {"unit": "short"}},
          "targets": [{"refId": "A", "expr": "sum by (instance) (signalbox_resources)", "legendFormat": "{{instance}}"}]
        },
        {
          "type": "timeseries", "title": "Memory", "datasource": {"uid": "${datasource}"},
          "gridPos": {"x": 8, "y": 16, "w": 8, "h": 8}, "fieldConfig": {"defaults": {"unit": "bytes"}},
          "targets": [{"refId": "A", "expr": "process_resident_memory_bytes{job=~\".*signalbox.*\"}", "legendFormat": "{{instance}}"}]
        },
        {
          "type": "timeseries", "title": "CPU", "datasource": {"uid": "${datasource}"},
          "gridPos": {"x": 16, "y": 16, "w": 8, "h": 8}, "fieldConfig": {"defaults": {"unit": "percentunit"}},
          "targets": [{"refId": "A", "expr": "rate(process_cpu_seconds_total{job=~\".*signalbox.*\"}[5m])", "legendFormat": "{{instance}}"}]
        }
      ]
    }

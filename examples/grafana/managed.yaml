# A Grafana that keeps its database on a volume, with a datasource and a dashboard.
apiVersion: grafana.integreatly.org/v1beta1
kind: Grafana
metadata:
  name: shop
  labels:
    grafana: shop
spec:
  version: 13.1.3
  persistentVolumeClaim:
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests:
          storage: 1Gi
  deployment:
    spec:
      strategy:
        type: Recreate
      template:
        spec:
          securityContext:
            fsGroup: 10001
          volumes:
            - name: grafana-data
              persistentVolumeClaim:
                claimName: shop-pvc
---
apiVersion: v1
kind: Secret
metadata:
  name: metrics-reader
stringData:
  TOKEN: replace-me
---
apiVersion: grafana.integreatly.org/v1beta1
kind: GrafanaDatasource
metadata:
  name: metrics
spec:
  instanceSelector:
    matchLabels:
      grafana: shop
  uid: metrics
  datasource:
    name: Metrics
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      httpHeaderName1: Authorization
    secureJsonData:
      httpHeaderValue1: Bearer ${TOKEN}
  valuesFrom:
    - targetPath: secureJsonData.httpHeaderValue1
      valueFrom:
        secretKeyRef:
          name: metrics-reader
          key: TOKEN
---
apiVersion: grafana.integreatly.org/v1beta1
kind: GrafanaDashboard
metadata:
  name: checkout
spec:
  instanceSelector:
    matchLabels:
      grafana: shop
  folder: Shop
  json: |
    {
      "uid": "checkout",
      "title": "Checkout",
      "panels": [
        {
          "type": "timeseries",
          "title": "Orders a second",
          "gridPos": {"x": 0, "y": 0, "w": 24, "h": 8},
          "datasource": {"uid": "metrics"},
          "targets": [{"refId": "A", "expr": "sum(rate(orders_total[5m]))"}]
        }
      ]
    }

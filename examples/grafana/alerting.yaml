# An alert, and the way that its notifications take, in a Grafana that runs elsewhere.
apiVersion: v1
kind: Secret
metadata:
  name: central
stringData:
  token: replace-me
  pager: https://pager.example.com/hooks/replace-me
---
apiVersion: grafana.integreatly.org/v1beta1
kind: Grafana
metadata:
  name: central
  labels:
    grafana: central
spec:
  external:
    url: https://grafana.example.com
    apiKey:
      name: central
      key: token
---
apiVersion: grafana.integreatly.org/v1beta1
kind: GrafanaFolder
metadata:
  name: alerts
spec:
  instanceSelector:
    matchLabels:
      grafana: central
  title: Shop alerts
---
apiVersion: grafana.integreatly.org/v1beta1
kind: GrafanaAlertRuleGroup
metadata:
  name: orders
spec:
  instanceSelector:
    matchLabels:
      grafana: central
  folderRef: alerts
  interval: 1m
  rules:
    - uid: no-orders
      title: No orders
      condition: A
      for: 10m
      noDataState: OK
      execErrState: Error
      labels:
        team: shop
      data:
        - refId: A
          datasourceUid: metrics
          relativeTimeRange:
            from: 600
          model:
            expr: sum(rate(orders_total[5m])) == bool 0
            instant: true
---
apiVersion: grafana.integreatly.org/v1beta1
kind: GrafanaContactPoint
metadata:
  name: on-call
spec:
  instanceSelector:
    matchLabels:
      grafana: central
  receivers:
    - type: webhook
      settings: {}
      valuesFrom:
        - targetPath: url
          valueFrom:
            secretKeyRef:
              name: central
              key: pager
---
apiVersion: grafana.integreatly.org/v1beta1
kind: GrafanaNotificationPolicy
metadata:
  name: tree
spec:
  instanceSelector:
    matchLabels:
      grafana: central
  route:
    receiver: on-call
    routeSelector:
      matchLabels:
        policy: central
---
apiVersion: grafana.integreatly.org/v1beta1
kind: GrafanaNotificationPolicyRoute
metadata:
  name: shop
  labels:
    policy: central
spec:
  receiver: on-call
  repeat_interval: 1h
  object_matchers:
    - [team, "=", shop]

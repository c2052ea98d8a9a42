{{- $values := .Values }}
{{- range $name, $features := include "signalbox.groups" . | fromJson }}
{{- $own := ternary (get $values.features (first $features)) dict $values.deploymentPerFeature }}
{{- $replicas := $own.replicas | default $values.replicas | int }}
{{- $groupLabels := merge (dict "app.kubernetes.io/component" "operator" "signalbox.dev/operator" $name) (include "signalbox.labels" $ | fromYaml) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-webhook
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $groupLabels | nindent 4 }}
spec:
  selector: {{- toYaml $groupLabels | nindent 4 }}
  ports:
    - name: https
      port: 443
      targetPort: webhook
{{- range $shard := $values.shards | default (list dict) }}
{{- $deployment := list $name $shard.name | compact | join "-" }}
{{- $labels := merge (dict "signalbox.dev/deployment" $deployment) $groupLabels }}
{{- $flags := dict
  "controllers" (join "," $features)
  "install-crds" (toString $values.crds.install)
  "leader-elect" (not $values.autoShard)
  "auto-shard" $values.autoShard
  "webhook-service" (printf "%s-webhook" $name)
  "signalbox-image" (include "signalbox.image" $)
  "image-registry" $values.imageRegistry
  "tenant-policy" $values.tenantPolicy
  "trusted-namespaces" (join "," $values.trustedNamespaces)
  "automatic-rbac" $values.automaticRbac
  "watch-namespaces" (join "," $values.watchNamespaces)
  "watch-namespace-selector" $values.watchNamespaceSelector
  "watch-label-selector" $shard.labelSelector
}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $deployment | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  replicas: {{ $replicas }}
  selector:
    matchLabels: {{- toYaml $labels | nindent 6 }}
  template:
    metadata:
      {{- include "signalbox.present" (dict "labels" (merge dict $labels $values.podLabels) "annotations" $values.podAnnotations) | indent 6 }}
    spec:
      serviceAccountName: {{ $name | quote }}
      # A Service named signalbox would otherwise set variables that are read as flags.
      enableServiceLinks: false
      {{- include "signalbox.present" (pick $values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName") | indent 6 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $labels | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: signalbox
          image: {{ include "signalbox.image" $ | quote }}
          imagePullPolicy: {{ $values.image.pullPolicy }}
          args:
            - run
            {{- include "signalbox.args" (dict "flags" $flags "extra" $values.extraArgs) | indent 12 }}
          {{- include "signalbox.present" (dict "env" $values.env "resources" ($own.resources | default $values.resources)) | indent 10 }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: probes, containerPort: 8081}
            - {name: webhook, containerPort: 9443}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          {{- if has "grafana" $features }}
          volumeMounts:
            - {name: grafana-token, mountPath: /var/run/secrets/grafana.com/serviceaccount, readOnly: true}
      volumes:
        # For a Grafana's spec.client.useKubeAuth. The API server does not accept a token of this audience.
        - name: grafana-token
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: operator.grafana.com}
          {{- end }}
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $deployment | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- toYaml $labels | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.crds.inChart }}
{{- $groups := include "signalbox.groups" . | fromJson }}
{{- if .Values.fluentd.enabled }}{{ $_ := set $groups "" (list "fluentd") }}{{ end }}
{{- range $name, $features := $groups }}
{{- range $feature := $features }}
{{ $.Files.Get (printf "generated/crds/%s.yaml" $feature) | replace "RELEASE_NAMESPACE" $.Release.Namespace | replace "WEBHOOK_SERVICE" (printf "%s-webhook" $name) }}
{{- end }}
{{- end }}
{{- end }}

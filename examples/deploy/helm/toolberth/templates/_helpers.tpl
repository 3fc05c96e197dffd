{{/* What the names of the release's objects start with. */}}
{{- define "toolberth.name" -}}
{{- ternary .Release.Name (printf "%s-toolberth" .Release.Name) (contains "toolberth" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "toolberth.secret" -}}
{{- .Values.existingSecret | default (include "toolberth.name" .) -}}
{{- end }}

{{/* The templates below take a list of the root and a role. */}}

{{- define "toolberth.selector" -}}
app.kubernetes.io/name: toolberth
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "toolberth.metadata" -}}
name: {{ include "toolberth.name" (first .) }}-{{ last . }}
labels:
  {{- include "toolberth.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "toolberth.args" -}}
{{- $ := first . }}
{{- $role := last . }}
{{- $own := get $.Values $role }}
{{- $args := list $role "--listen=0.0.0.0:8722" (print "--replicas=" $.Values.nats.replicas) (print "--drain=" (int $own.drainSeconds) "s") (print "--max-in-flight=" $own.maxInFlight) }}
{{- with $.Values.nats.maxStore }}{{ $args = append $args (print "--max-store=" .) }}{{ end }}
{{- if eq $role "worker" }}
  {{- $args = append $args "--config=/etc/toolberth/servers/mcp.json" }}
  {{- if $own.allowStdio }}{{ $args = append $args "--allow-stdio" }}{{ end }}
  {{- range $key, $value := $own.labels }}{{ $args = append $args (print "--label=" $key "=" $value) }}{{ end }}
{{- else }}
  {{- $service := print (include "toolberth.name" $) "-gateway" }}
  {{- $qualified := print $service "." $.Release.Namespace }}
  {{- range concat (list $service $qualified (print $qualified ".svc") (print $qualified ".svc.cluster.local")) $own.hosts }}
    {{- $args = append $args (print "--allow-host=" .) }}
  {{- end }}
{{- end }}
{{- toYaml (concat $args $own.extraArgs) }}
{{- end }}

{{- if and .Values.existingSecret .Values.secret }}
  {{- fail "set existingSecret or secret, and not both" }}
{{- else if not .Values.existingSecret }}
{{- /* The chart never makes up a key: one that changed at an upgrade would lock the fleet out of its store. */}}
{{- $_ := required "set existingSecret to a secret that has TOOLBERTH_KEY, or set secret.TOOLBERTH_KEY; make a key with `openssl rand -base64 32`" .Values.secret.TOOLBERTH_KEY }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "toolberth.secret" . }}
data:
  {{- range $name, $value := .Values.secret }}
  {{ quote $name }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "toolberth.metadata" (list $ "servers") | nindent 2 }}
data:
  mcp.json: {{ dict "mcpServers" .Values.mcpServers | toJson | b64enc | quote }}

apiVersion: v1
kind: Service
metadata:
  {{- include "toolberth.metadata" (list $ "gateway") | nindent 2 }}
spec:
  type: {{ .Values.gateway.service.type }}
  selector:
    {{- include "toolberth.selector" (list $ "gateway") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.gateway.service.port }}, targetPort: http}

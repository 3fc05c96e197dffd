{{- range $role := list "worker" "gateway" }}
{{- $own := get $.Values $role }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "toolberth.metadata" (list $ $role) | nindent 2 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  # No pod is ready while NATS is away, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "toolberth.selector" (list $ $role) | nindent 6 }}
{{- if $own.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "toolberth.metadata" (list $ $role) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "toolberth.name" $ }}-{{ $role }}}
  minReplicas: {{ $own.autoscaling.minReplicas }}
  maxReplicas: {{ $own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $own.autoscaling.cpuPercent }}}
  behavior:
    # A pod that leaves hands its servers or clients to the others, so one goes at a time.
    scaleDown:
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
{{- end }}
{{- end }}

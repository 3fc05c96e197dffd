{{- range $role := list "worker" "gateway" }}
{{- $own := get $.Values $role }}
{{- $nats := $.Values.nats }}
{{- /* A gateway serves on until the service has stopped sending it requests. */}}
{{- $linger := ternary 5 0 (eq $role "gateway") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "toolberth.metadata" (list $ $role) | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "toolberth.selector" (list $ $role) | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "toolberth.selector" (list $ $role) | nindent 8 }}
      annotations:
        checksum/secret: {{ toJson $.Values.secret | sha256sum | quote }}
        {{- with $own.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      # After its drain, a process takes up to 10 s to close its connections.
      terminationGracePeriodSeconds: {{ add $linger $own.drainSeconds 15 }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- if $own.allowStdio }}
      shareProcessNamespace: true # so that orphans of children are reaped
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "toolberth.selector" (list $ $role) | nindent 14 }}
      containers:
        - name: {{ $role }}
          image: {{ print $.Values.image.repository ":" $.Values.image.tag | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            {{- include "toolberth.args" (list $ $role) | nindent 12 }}
          envFrom:
            - secretRef: {name: {{ include "toolberth.secret" $ | quote }}}
          env:
            - {name: HOME, value: /tmp}
            - {name: NATS_URL, value: {{ required "set nats.url to your NATS cluster" $nats.url | quote }}}
            - {name: TOOLBERTH_NAMESPACE, value: {{ $nats.namespace | quote }}}
            {{- with $nats.domain }}
            - {name: TOOLBERTH_JS_DOMAIN, value: {{ quote . }}}
            {{- end }}
            {{- if $nats.credsSecret }}
            - {name: NATS_CREDS, value: /etc/toolberth/creds/creds}
            {{- end }}
            {{- if $nats.caSecret }}
            - {name: NATS_CA, value: /etc/toolberth/ca/ca.crt}
            {{- end }}
            {{- with $own.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: 8722}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          {{- if $linger }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ $linger }}}
          {{- end }}
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if eq $role "worker" }}
            - {name: servers, mountPath: /etc/toolberth/servers, readOnly: true}
            {{- end }}
            {{- if $nats.credsSecret }}
            - {name: creds, mountPath: /etc/toolberth/creds, readOnly: true}
            {{- end }}
            {{- if $nats.caSecret }}
            - {name: ca, mountPath: /etc/toolberth/ca, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if eq $role "worker" }}
        - {name: servers, secret: {secretName: {{ include "toolberth.name" $ }}-servers, defaultMode: 0440}}
        {{- end }}
        {{- with $nats.credsSecret }}
        - {name: creds, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
        {{- with $nats.caSecret }}
        - {name: ca, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
{{- end }}

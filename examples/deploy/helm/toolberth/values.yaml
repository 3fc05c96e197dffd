# Build the image from examples/deploy/Dockerfile, and push it to your registry.
image:
  repository: toolberth
  tag: latest
  pullPolicy: IfNotPresent
  pullSecrets: []

nats:
  # One URL, or several with commas. Put a login in a secret, and not here.
  url: ""
  # Copies of each stream. Use 1 on a single server.
  replicas: 3
  namespace: toolberth
  # The JetStream domain, if these pods reach the store through a leaf node.
  domain: ""
  # For an account that demands byte limits, such as 1GiB.
  maxStore: ""
  # The name of a secret with the key "creds": a NATS credentials file.
  credsSecret: ""
  # The name of a secret with the key "ca.crt": the CA of the NATS servers' certificates.
  caSecret: ""

# The name of a secret whose keys become variables of every pod. It must have TOOLBERTH_KEY,
# and may have NATS_USER, NATS_PASSWORD and whatever the servers below refer to.
existingSecret: ""
# Or give those variables here, and the chart makes the secret.
secret: {}

# MCP servers, as in any config file. Workers follow a change with no restart.
mcpServers: {}

worker:
  replicas: 2
  # Stdio servers also need an image with their runtime.
  allowStdio: false
  # What a server's placement can ask for.
  labels: {}
  # How long calls may take to finish when a pod stops.
  drainSeconds: 30
  maxInFlight: 512MiB
  extraArgs: []
  extraEnv: []
  # Allow for maxInFlight, 300 MiB, the catalogs and any children.
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}
  maxUnavailable: 1
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    cpuPercent: 70
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

gateway:
  replicas: 2
  # Host names that clients use, besides the service's own.
  hosts: []
  drainSeconds: 30
  maxInFlight: 512MiB
  extraArgs: []
  extraEnv: []
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  maxUnavailable: 1
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    cpuPercent: 70
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  service:
    type: ClusterIP
    port: 8722

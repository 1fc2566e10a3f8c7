# The controller's and the gateway's image. `make deploy REGISTRY=…` sets both images.
image:
  repository: botscreen/operator
  # The chart's appVersion, if empty.
  tag: ""
  # Also for the desktop and runner images.
  pullPolicy: IfNotPresent

# The image of a screen that names none. A new one applies at each screen's next start.
desktopImage:
  repository: botscreen/desktop
  tag: ""

# The image that resolves, installs and runs package servers. A new one applies at each server's next start.
runnerImage:
  repository: botscreen/runner
  tag: ""

# Such as [{name: registry}]. A screen's or a server's pod looks for Secrets of these names in its own namespace.
imagePullSecrets: []

# Where people reach the gateway, such as https://screens.example.com. Links are made from it, and it gives the
# Ingress or HTTPRoute its host.
externalURL: ""

ingress:
  enabled: false
  # The cluster's default class, if empty.
  className: ""
  annotations: {}
  # The certificate of an https externalURL. The ingress controller's default one, if empty.
  tlsSecretName: botscreen-gateway-tls

httpRoute:
  enabled: false
  # The Gateway listeners that end TLS, such as [{name: public, namespace: edge, sectionName: https}].
  parentRefs: []
  annotations: {}

# The namespaces that may hold screens and servers; they must exist. With a list the chart makes Roles in those, and no
# ClusterRole. Empty: every namespace.
watchNamespaces: []

crds:
  # false, where someone else installs and upgrades them.
  install: true

# Such as warn, or info,botscreen_operator=debug.
logLevel: info

# false refuses open pods (`placement: gateway`, `terminal.backend: local`) and `pod.runtimeClassName`.
allowUnsandboxed: true

sandbox:
  # The RuntimeClass of sandbox pods. The cluster's default runtime, if empty.
  runtimeClassName: ""

# How package servers reach their registries. Only the resolve and install steps see these settings. The
# controller copies them into a Secret beside each server, so give it credentials that can only read.
packages:
  npm:
    # A mirror. npm's default, if empty.
    registry: ""
  pypi:
    # A mirror's simple index. uv's default, if empty.
    index: ""
  # Such as http://proxy.example.com:3128.
  proxy: ""
  # Hosts that are reached without the proxy, separated by commas.
  noProxy: ""
  # PEM certificates that are trusted besides the public authorities.
  caBundle: ""
  # A Secret in the release's namespace with any of the keys npm-token, npm-username, npm-password,
  # pypi-username and pypi-password. Its npm-registry, pypi-index, proxy, no-proxy and ca.crt replace the values above.
  existingSecret: ""
  # The way to a mirror or proxy that has no public address, written like a PackageServer's `egress`.
  egress: []
  # How many resolve and test pods may run at once, in the whole cluster.
  concurrentTests: 4
  # How many servers a bot may register for its screen.
  botServerLimit: 10

controller:
  # One leads, and the others stand by.
  replicas: 2
  resources:
    requests: {cpu: 25m, memory: 64Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  # Each replaces the default, which prefers different nodes and zones.
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  # More variables, written as in a container.
  env: []
  # Lets a drain take one replica at a time.
  podDisruptionBudget:
    enabled: true

gateway:
  replicas: 2
  service:
    type: ClusterIP
    port: 80
    # For type NodePort or LoadBalancer. Kubernetes picks one, if null.
    nodePort: null
    annotations: {}
  # Audiences of Kubernetes tokens that are accepted besides botscreen.dev, for single sign-on.
  extraAudiences: []
  resources:
    requests: {cpu: 25m, memory: 64Mi}
    limits: {memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  # Each replaces the default, which prefers different nodes and zones.
  affinity: {}
  topologySpreadConstraints: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  # More variables, written as in a container.
  env: []
  # Lets a drain take one replica at a time.
  podDisruptionBudget:
    enabled: true

help:
  # A Slack-compatible webhook, which is sent a link when a bot asks for help. Set one of the two.
  webhook:
    # The chart keeps it in a Secret.
    url: ""
    # A Secret in the release's namespace with the key `url`.
    existingSecret: ""

rbac:
  # Adds screens and servers to the built-in roles: `view` reads the resources; `edit` and `admin` also write them,
  # and use, watch and control the desktops. It has no effect with watchNamespaces.
  aggregate: true
  # With watchNamespaces: adds one ClusterRole, to have the API server check tokens. Without it the gateway accepts only
  # ServiceAccounts of the watched namespaces, so single sign-on needs it.
  tokenReviews: false

# Limits the gateway's writes to what it needs, which RBAC cannot say.
admissionPolicy:
  enabled: true

metrics:
  # These two need the Prometheus Operator. `labels` are those that your Prometheus selects by.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
    annotations: {}

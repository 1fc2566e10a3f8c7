# Screens and servers, here the examples of this repository. It is tried again until the operator's CRDs are there.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: agents
  namespace: flux-system
spec:
  interval: 10m
  retryInterval: 30s
  sourceRef: {kind: GitRepository, name: botscreen}
  path: examples/servers
  targetNamespace: default
  prune: true
  # Flux reads Ready, Reconciling and Stalled by itself. A server's first test takes a download.
  wait: true
  timeout: 10m

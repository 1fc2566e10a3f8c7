# The operator, from a copy of this repository. Replace the addresses.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: botscreen
  namespace: flux-system
spec:
  interval: 10m
  url: https://git.example.com/team/botscreen.git
  ref: {branch: main}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: botscreen
  namespace: flux-system
spec:
  interval: 10m
  releaseName: botscreen
  targetNamespace: botscreen-system
  storageNamespace: botscreen-system
  install: {createNamespace: true}
  driftDetection: {mode: enabled}
  chart:
    spec:
      chart: charts/botscreen
      # Follows commits, not only changes of the chart's version.
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: botscreen}
  values:
    image: {repository: registry.example.com/team/botscreen-operator}
    desktopImage: {repository: registry.example.com/team/botscreen-desktop}
    runnerImage: {repository: registry.example.com/team/botscreen-runner}
    externalURL: https://screens.example.com
    ingress: {enabled: true}

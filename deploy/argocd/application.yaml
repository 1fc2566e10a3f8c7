# The operator, from a copy of this repository. Replace the addresses.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: botscreen
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/team/botscreen.git
    targetRevision: main
    path: charts/botscreen
    helm:
      valuesObject:
        image: {repository: registry.example.com/team/botscreen-operator}
        desktopImage: {repository: registry.example.com/team/botscreen-desktop}
        runnerImage: {repository: registry.example.com/team/botscreen-runner}
        externalURL: https://screens.example.com
        ingress: {enabled: true}
  destination:
    server: https://kubernetes.default.svc
    namespace: botscreen-system
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]

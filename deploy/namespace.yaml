apiVersion: v1
kind: Namespace
metadata:
  name: botscreen-system
  labels:
    pod-security.kubernetes.io/enforce: restricted

# A name is enough. The screen is off until it is started or used, and stops when it is idle.
apiVersion: botscreen.dev/v1alpha1
kind: BotScreen
metadata:
  name: quickstart
  namespace: default

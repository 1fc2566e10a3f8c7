# The controller is told the other images in variables. This lets an overlay's `images` reach them.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value

# kubectl apply --server-side -k deploy. docs/install.md has an overlay that sets the images.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - ../charts/botscreen/generated
  - operator.yaml
configurations:
  - image-fields.yaml

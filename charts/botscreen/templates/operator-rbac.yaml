{{- range $component := list "controller" "gateway" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "botscreen.metadata" (list $ $component) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: botscreen-{{ $component }}
  labels: {{- include "botscreen.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: botscreen-{{ $component }}}
subjects:
  - {kind: ServiceAccount, name: botscreen-{{ $component }}, namespace: {{ quote $.Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "botscreen.metadata" (list $ $component) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: botscreen-{{ $component }}}
subjects:
  - {kind: ServiceAccount, name: botscreen-{{ $component }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: botscreen-controller
  labels: {{- include "botscreen.labels" . | nindent 4 }}
rules:
  - apiGroups: [botscreen.dev]
    resources: [botscreens, packageservers]
    verbs: [get, list, watch]
  - apiGroups: [botscreen.dev]
    resources: [botscreens/status, packageservers/status]
    verbs: [patch]
  # Some clusters ask this of whoever sets an owner reference.
  - apiGroups: [botscreen.dev]
    resources: [botscreens/finalizers, packageservers/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods, configmaps, persistentvolumeclaims]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets, serviceaccounts]
    verbs: [get, list, watch, create, patch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "botscreen.metadata" (list . "controller") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [botscreen-identity]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: botscreen-gateway
  labels: {{- include "botscreen.labels" . | nindent 4 }}
rules:
  # It patches the run-request annotation.
  - apiGroups: [botscreen.dev]
    resources: [botscreens]
    verbs: [get, list, watch, patch]
  # It wakes servers too, and registers those that bots ask for, with their Secrets. It reads no Secret.
  - apiGroups: [botscreen.dev]
    resources: [packageservers]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "botscreen.metadata" (list . "gateway") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [botscreen-identity]
    verbs: [get, list, watch]
  # A Lease records each link that has been used.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, list, delete]

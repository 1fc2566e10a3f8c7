{{- /* Roles to bind, with a RoleBinding, in the namespaces that have screens. */}}
{{- $grants := dict "use" (list "use") "view" (list "view") "control" (list "view" "control") }}
{{- range $name, $subresources := $grants }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: botscreen-{{ $name }}
  labels: {{- include "botscreen.labels" $ | nindent 4 }}
rules:
  - apiGroups: [botscreen.dev]
    resources:
      {{- range $subresources }}
      - botscreens/{{ . }}
      {{- end }}
      {{- if eq $name "use" }}
      - packageservers/use
      {{- end }}
    verbs: [create]
{{- end }}
---
# What `kubectl botscreen` needs in a screen's namespace. The token controls every screen there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: botscreen-console
  labels: {{- include "botscreen.labels" . | nindent 4 }}
rules:
  - apiGroups: [botscreen.dev]
    resources: [botscreens]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [botscreen-console]
    verbs: [create]
---
# What `kubectl botscreen` needs to reach the gateway. Bind it in the operator's namespace alone:
# a pod's name is not known beforehand, so it opens a port-forward to every pod where it is bound.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: botscreen-port-forward
  labels: {{- include "botscreen.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [services, pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
{{- if .Values.rbac.aggregate }}
---
# Not botscreens/view: a desktop shows logins, and the built-in role reads no Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: botscreen-aggregate-to-view
  labels:
    {{- include "botscreen.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [botscreen.dev]
    resources: [botscreens, packageservers]
    verbs: [get, list, watch]
---
# These roles can already read the bot's Secret and make the console's token.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: botscreen-aggregate-to-edit
  labels:
    {{- include "botscreen.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [botscreen.dev]
    resources: [botscreens, packageservers]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [botscreen.dev]
    resources: [botscreens/use, botscreens/view, botscreens/control, packageservers/use]
    verbs: [create]
{{- end }}

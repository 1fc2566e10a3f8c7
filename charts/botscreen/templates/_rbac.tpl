{{/*
A Role in a namespace, or a ClusterRole where that is "". Takes (list $ name namespace rules), the
last being the name of a template.
*/}}
{{- define "botscreen.role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not (index . 2) }}Cluster{{ end }}Role
metadata:
  {{- include "botscreen.named" (initial .) | nindent 2 }}
rules: {{- include (last .) . | trim | nindent 2 }}
{{- end }}

{{/* The same, bound to a component's ServiceAccount. Takes (list $ name namespace rules component). */}}
{{- define "botscreen.boundRole" }}
{{- include "botscreen.role" (initial .) }}
{{- $kind := ternary "ClusterRole" "Role" (empty (index . 2)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "botscreen.named" (slice . 0 3) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ index . 1 }}}
subjects:
  - {kind: ServiceAccount, name: botscreen-{{ last . }}, namespace: {{ quote (first .).Release.Namespace }}}
{{- end }}

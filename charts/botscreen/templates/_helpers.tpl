{{/*
Names are fixed: the CRD and the ClusterRoles allow one release in a cluster, and the CLI and the
sandboxes' NetworkPolicies find the operator by these names and labels.
*/}}

{{- define "botscreen.labels" -}}
app.kubernetes.io/name: botscreen
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the component's name. */}}
{{- define "botscreen.selector" -}}
app.kubernetes.io/name: botscreen
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes (list $ component). */}}
{{- define "botscreen.metadata" -}}
{{- $root := first . -}}
name: botscreen-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "botscreen.labels" $root | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ image). */}}
{{- define "botscreen.image" -}}
{{- $image := last . -}}
{{ printf "%s:%s" $image.repository (toString (default (first .).Chart.AppVersion $image.tag)) | quote }}
{{- end }}

{{/* What both pods have in common. Takes (list $ component). */}}
{{- define "botscreen.pod" -}}
{{- $root := first . -}}
{{- $values := get $root.Values (last .) -}}
serviceAccountName: botscreen-{{ last . }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with $root.Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* What both containers have in common. Takes (list $ component). */}}
{{- define "botscreen.container" -}}
{{- $root := first . -}}
name: {{ last . }}
image: {{ include "botscreen.image" (list $root $root.Values.image) }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
args: [{{ last . }}]
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources: {{- toYaml (get $root.Values (last .)).resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 5
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

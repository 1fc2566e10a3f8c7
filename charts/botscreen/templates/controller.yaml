{{- if gt (int .Values.controller.replicas) 1 }}
{{- fail "controller.replicas must be 0 or 1: the controller elects no leader" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "botscreen.metadata" (list . "controller") | nindent 2 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  # One controller at a time. Running screens do not need it.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "botscreen.selector" "controller" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "botscreen.selector" "controller" | nindent 8 }}
    spec:
      {{- include "botscreen.pod" (list . "controller") | nindent 6 }}
      containers:
        - {{- include "botscreen.container" (list . "controller") | nindent 10 }}
          ports:
            - {name: metrics, containerPort: 9090}
          env:
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: BOTSCREEN_GATEWAY_URL
              {{- $port := int .Values.gateway.service.port }}
              value: http://botscreen-gateway.{{ .Release.Namespace }}.svc{{ if ne $port 80 }}:{{ $port }}{{ end }}
            - name: BOTSCREEN_DESKTOP_IMAGE
              value: {{ include "botscreen.image" (list . .Values.desktopImage) }}
            - name: BOTSCREEN_PULL_POLICY
              value: {{ .Values.image.pullPolicy }}
            - name: BOTSCREEN_ALLOW_UNSANDBOXED
              value: {{ .Values.allowUnsandboxed | quote }}
            {{- with .Values.sandbox.runtimeClassName }}
            - name: BOTSCREEN_SANDBOX_RUNTIME_CLASS
              value: {{ quote . }}
            {{- end }}
            {{- with .Values.imagePullSecrets }}
            {{- $names := list }}
            {{- range . }}{{ $names = append $names .name }}{{ end }}
            - name: BOTSCREEN_PULL_SECRETS
              value: {{ join "," $names | quote }}
            {{- end }}

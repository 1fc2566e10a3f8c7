# A Prometheus rule file. metrics.prometheusRule.enabled installs it.
groups:
  - name: botscreen
    rules:
      - alert: BotScreenNoLeader
        expr: absent(botscreen_leader == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No BotScreen controller is leading.
          description: Running screens go on, but none can start or stop. Read the logs of Deployment botscreen-controller.
      - alert: BotScreenGatewayDown
        expr: absent(up{job="botscreen-gateway-metrics"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No BotScreen gateway answers.
          description: Neither bots nor people can reach a screen. Look at the pods of Deployment botscreen-gateway.
      - alert: BotScreenReconcilesFailing
        expr: >-
          sum by (kind) (rate(botscreen_reconcile_duration_seconds_count{result="error"}[10m]))
          / sum by (kind) (rate(botscreen_reconcile_duration_seconds_count[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of {{ $labels.kind }} reconciles fail.
          description: The leading controller's log has the API server's errors.
      - alert: BotScreenWatchFailing
        expr: sum by (job, kind) (rate(botscreen_watch_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot watch {{ $labels.kind }}."
          description: It acts on old data. Check its roles in each watched namespace, and the API server.
      - alert: BotScreenStalled
        expr: max by (kind) (botscreen_stalled) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of kind {{ $labels.kind }} wait for a person."
          description: "`kubectl get botscreens,packageservers -A` shows each one's reason."
      - alert: BotScreenWakesFailing
        expr: >-
          sum by (kind) (rate(botscreen_wake_duration_seconds_count{result="error"}[15m]))
          / sum by (kind) (rate(botscreen_wake_duration_seconds_count[15m])) > 0.25
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Over a quarter of {{ $labels.kind }} wakes fail.
          description: Look for full nodes, quotas and images that cannot be pulled.
      - alert: BotScreenCertificateExpiring
        expr: max by (certificate) (botscreen_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: BotScreen's {{ $labels.certificate }} certificate expires within 30 days.
          description: It should have been renewed long before. The leading controller's log says why it was not.

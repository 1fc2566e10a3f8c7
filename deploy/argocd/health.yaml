# Teaches Argo CD the health of both kinds:
#   kubectl --namespace argocd patch configmap argocd-cm --patch-file deploy/argocd/health.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.botscreen.dev_BotScreen: &health |
    local status = obj.status or {}
    local health = { status = "Progressing", message = "Waiting for the controller" }
    -- Older conditions describe a spec that has since been replaced.
    if status.observedGeneration ~= obj.metadata.generation then
      return health
    end
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then
        health.message = condition.reason .. ": " .. condition.message
      end
      if condition.type == "Ready" and condition.status == "True" then
        health.status = "Healthy"
      elseif condition.type == "Stalled" and condition.status == "True" then
        health.status = "Degraded"
      end
    end
    return health
  resource.customizations.health.botscreen.dev_PackageServer: *health

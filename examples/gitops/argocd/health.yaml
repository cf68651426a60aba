# kubectl -n argocd patch configmap argocd-cm --patch-file health.yaml
data:
  resource.customizations.health.headrace.dev_Queue: &check |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The operator has not seen this version yet"}
    end
    local health = {status = "Progressing"}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Stalled" and condition.status == "True" then
        return {status = "Degraded", message = condition.message}
      end
      if condition.type == "Ready" then
        health = {status = condition.status == "True" and "Healthy" or "Progressing", message = condition.message}
      end
    end
    return health
  resource.customizations.health.headrace.dev_Flow: *check

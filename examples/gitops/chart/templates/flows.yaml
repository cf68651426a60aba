{{- /* Flows lie outside templates/, so Helm leaves their own tags alone. Values reach them as parameters. */ -}}
{{- range $path, $_ := .Files.Glob "flows/*.yaml" }}
{{- $flow := $.Files.Get $path | fromYaml }}
{{- $overrides := get $.Values.parameters $flow.metadata.name | default dict }}
---
{{ mergeOverwrite $flow (dict "spec" (dict "parameters" $overrides)) | toYaml }}
{{- end }}

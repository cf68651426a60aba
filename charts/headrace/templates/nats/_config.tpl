{{- define "headrace.natsConfig" -}}
{{- $nats := .Values.nats -}}
{{- $clustered := gt (int $nats.replicas) 1 -}}
{{- $unit := get (dict "Mi" 1 "Gi" 1024 "Ti" 1048576) (trunc -2 $nats.storage) -}}
{{- $mebibytes := regexFind "[0-9]+" $nats.storage | atoi | mul $unit -}}
server_name: $POD_NAME
port: {{ include "headrace.natsPort" . }}
# The monitor has no login, and names every namespace's queues.
http: "127.0.0.1:8222"
max_payload: 8MB

include "auth/auth.conf"
resolver {
  type: full
  dir: "/data/accounts"
  allow_delete: false
}

jetstream {
  # Two folders, because a server in a cluster deletes the streams that it made while alone.
  store_dir: "/data/{{ $clustered | ternary "cluster" "single" }}"
  sync_interval: always
  max_file_store: {{ div (mul $mebibytes 9) 10 }}MB
}
{{- if $nats.tls }}

tls {
  cert_file: "/etc/nats/auth/tls.crt"
  key_file: "/etc/nats/auth/tls.key"
  timeout: 10
}
{{- end }}
{{- if $clustered }}

cluster {
  name: headrace
  port: 6222
  no_advertise: true
  routes: [
    {{- range until (int $nats.replicas) }}
    "tls://headrace-nats-{{ . }}.headrace-nats-headless.{{ $.Release.Namespace }}.svc:6222"
    {{- end }}
  ]
  # Mutual, and always on: whatever joins as a server sees every account.
  tls {
    cert_file: "/etc/nats/auth/tls.crt"
    key_file: "/etc/nats/auth/tls.key"
    ca_file: "/etc/nats/auth/ca.crt"
    timeout: 10
  }
}
{{- end }}
{{- end }}

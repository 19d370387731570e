{{define "kubelet" -}}
{nodeRegistration: {kubeletExtraArgs: [{name: node-labels, value: "{{.Labels}}"}, {name: tls-cipher-suites, value: "{{.Ciphers}}"}]}}
{{- end}}

{{define "v1beta1 kubelet" -}}
{nodeRegistration: {kubeletExtraArgs: {node-labels: "{{.Labels}}", tls-cipher-suites: "{{.Ciphers}}"}}}
{{- end}}

{{/* The control plane provider would dial each member of a stacked etcd. */}}
{{define "control plane config" -}}
{clusterConfiguration: {
          apiServer: {extraArgs: [{name: audit-log-maxage, value: "{{.AuditDays}}"}]},
          etcd: {external: {endpoints: ["{{.Etcd}}"], caFile: /etc/etcd/ca.crt, certFile: /etc/etcd/client.crt, keyFile: /etc/etcd/client.key}}},
        initConfiguration: {{template "kubelet" .Init}},
        joinConfiguration: {{template "kubelet" .Join}} }
{{- end}}

{{/* Without this annotation it would dial each API server's Pod for its certificate. */}}
{{define "control plane annotations" -}}
{machine.cluster.x-k8s.io/certificates-expiry: "2100-01-01T00:00:00Z", {{.Annotation}} }
{{- end}}

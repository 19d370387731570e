# The labels add these rules to the roles of the watcher and the secret-writer.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-watch-racks
  labels:
    bootstream.cluster.x-k8s.io/aggregate-to-watcher: "true"
rules:
- apiGroups: [metal.example.com]
  resources: [racks]
  verbs: [list, watch]
---
# Only a kind in the pool shape needs this one, for its data-revision annotation.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bootstream-wake-racks
  labels:
    bootstream.cluster.x-k8s.io/aggregate-to-secret-writer: "true"
rules:
- apiGroups: [metal.example.com]
  resources: [racks]
  verbs: [patch]

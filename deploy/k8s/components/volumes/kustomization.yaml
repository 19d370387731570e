# Keeps history through the loss of all three NATS pods, on the default StorageClass.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |-
    apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      namespace: bootstream-system
      name: bootstream-nats
    spec:
      template:
        spec:
          volumes:
          - name: store
            $patch: delete
      volumeClaimTemplates:
      - metadata:
          name: store
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 3Gi}

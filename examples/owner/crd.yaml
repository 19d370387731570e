# An owner kind in the pool shape. docs/owners.md explains each field.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: racks.metal.example.com
spec:
  group: metal.example.com
  scope: Namespaced
  names:
    kind: Rack
    plural: racks
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              clusterName:
                type: string
              template:
                type: object
                properties:
                  spec:
                    type: object
                    properties:
                      version:
                        type: string
                      bootstrap:
                        type: object
                        properties:
                          dataSecretName:
                            type: string

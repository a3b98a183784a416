apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: routes.platform.example
spec:
  group: platform.example
  scope: Namespaced
  names: {kind: Route, plural: routes, singular: route}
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
              host: {type: string}
              service: {type: string}

apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: referencegrants.terrajob.dev
spec:
  group: terrajob.dev
  names:
    categories:
    - terrajob
    kind: ReferenceGrant
    listKind: ReferenceGrantList
    plural: referencegrants
    singular: referencegrant
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ReferenceGrant opens sources and Terraform objects of its namespace
          to the objects of other namespaces.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ReferenceGrantSpec says who may refer to what.
            properties:
              from:
                description: The namespaces whose objects may refer.
                items:
                  properties:
                    namespace:
                      description: The namespace.
                      type: string
                  required:
                  - namespace
                  type: object
                minItems: 1
                type: array
              to:
                description: What they may refer to.
                items:
                  properties:
                    kind:
                      description: A kind of source, or Terraform for dependsOn.
                      enum:
                      - GitRepository
                      - OCIRepository
                      - Bucket
                      - ExternalArtifact
                      - ConfigMap
                      - Terraform
                      type: string
                    name:
                      description: One object of that kind. The default is all.
                      type: string
                  required:
                  - kind
                  type: object
                minItems: 1
                type: array
            required:
            - from
            - to
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true

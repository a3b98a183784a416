# retire. Bind it together with ceremony-auditor and ceremony-reader.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ceremony-retirer
rules:
# The head and the records. Only the trimming of old records needs delete.
- {apiGroups: [""], resources: [configmaps], verbs: [create, update, delete]}
# The release's kinds: put yours here.
- {apiGroups: [""], resources: [configmaps, secrets, services], verbs: [delete]}
- {apiGroups: [apps], resources: [deployments], verbs: [delete]}
# Proving that a Service's dependants went with it.
- {apiGroups: [""], resources: [endpoints], verbs: [list]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}

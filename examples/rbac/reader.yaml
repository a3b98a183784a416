# verify, diff and manifests. Bind it together with ceremony-auditor.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ceremony-reader
rules:
# Stored locks and plans.
- {apiGroups: [""], resources: [secrets], verbs: [get]}
# The release's kinds: put yours here.
- {apiGroups: [""], resources: [configmaps, secrets, services], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch]}
# Proving a Deployment's rollout.
- {apiGroups: [apps], resources: [replicasets], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
# Explaining one that failed.
- {apiGroups: [""], resources: [events], verbs: [list]}
- {apiGroups: [""], resources: [pods/log], verbs: [get]}

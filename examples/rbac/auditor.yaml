# status, history and history --export. It reads no Secret and writes nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ceremony-auditor
rules:
# In a Role this is its own namespace only. The uid identifies the cluster.
- {apiGroups: [""], resources: [namespaces], verbs: [get]}
# The head and the records.
- {apiGroups: [""], resources: [configmaps], verbs: [get, list]}

# Stores locks and plans in the cluster, for other machines to use. Bind it together with ceremony-deployer.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ceremony-keeper
rules:
# Only whoever can also trim them stores them.
- {apiGroups: [""], resources: [secrets], verbs: [get, list, create, delete]}
# They are not stored where they could use up a quota.
- {apiGroups: [""], resources: [resourcequotas], verbs: [list]}

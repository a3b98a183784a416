# plan, apply, deploy, rollback, resume, abort and rebuild. Bind it together with ceremony-auditor and ceremony-reader.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: ceremony-deployer
rules:
# The head and the records. Only the trimming of old records needs delete.
- {apiGroups: [""], resources: [configmaps], verbs: [create, update, delete]}
# The release's kinds: put yours here.
- {apiGroups: [""], resources: [configmaps, secrets, services], verbs: [create, patch]}
- {apiGroups: [apps], resources: [deployments], verbs: [create, patch]}

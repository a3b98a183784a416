# Makes a planner of a deployer: members of the group ceremony-planners may write only as a dry run.
# RBAC cannot say that, since a dry run needs the same verbs as the write.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: ceremony-planners
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"]}
  matchConditions:
  - {name: planner, expression: "has(request.userInfo.groups) && 'ceremony-planners' in request.userInfo.groups"}
  validations:
  - {expression: request.dryRun, reason: Forbidden, message: a planner may only make dry runs}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: ceremony-planners
spec:
  policyName: ceremony-planners
  validationActions: [Deny]

schema: ceremony/policy/v1
tier: production
source:
  requireCleanGit: true
  files: {shop-2.yaml: "sha256:41678c7d392683d38d764bae74411f80e4514cc9e54f210b1325378e59ff8986"}
objects:
  only: [cm/settings, cm/frozen, cm/existing, cm/welcome, secret/database, svc/web, deploy/web]
  namespaces: [shop]
  forbidKinds: [Pod]
  forbidKeys: [hostPath]
  serviceAccountsWithoutCredentials: true
  podSecurity: restricted
  annotations: [example.com/revision]
images:
  requireDigest: true
  registries: [registry.example/shop]
  roles: {web: {repository: registry.example/shop/web, count: 1}}
approvals:
  required: 2
  maxAge: 3650d
  signers: |
    first@example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINTV2b0jLViPwymMtqsfzFIRSu7mFiXprCVq6NCZ7xkR
    second@example.com ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJl/EeAVXTeLzxU0s5YZoiWSKAOBqKmBKPprHuh7qfF2
requires:
- {object: namespace/default, path: status.phase, equals: Active}
- {none: pods, namespace: default}
checks:
- {object: deploy/web, maxRestarts: 0}
- {object: deploy/web, condition: Available, eventually: true}
- {object: deploy/web, path: spec.replicas, atLeast: 0, atMost: 5}
- {object: cm/forbidden, absent: true}
- {object: secret/database, path: /data/password, exists: true}
absence: {interval: 200ms, selectors: [app=gone], probes: [inventory-db]}

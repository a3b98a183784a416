schema: ceremony/policy/v1
tier: production
source:
  requireCleanGit: true
  files: {shop-1.yaml: "sha256:7b47cca334c030160d8033d33df16ea00700c8e94cc0d47f4ead8423e70fdcba"}
objects:
  only: [cm/settings, cm/frozen, cm/legacy, cm/welcome, secret/database, svc/web, deploy/web]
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

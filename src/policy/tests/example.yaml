schema: ceremony/policy/v1

tier: production
gitops: true

source:
  requireCleanGit: true
  files: {web.yaml: "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}

objects:
  only: [deployment/web, service/web]
  namespaces: [shop]
  forbidKinds: [Pod, Secret]
  forbidKeys: [data, stringData]
  serviceAccountsWithoutCredentials: true
  podSecurity: restricted
  annotations: [example.com/revision]

images:
  requireDigest: true
  registries: [registry.example/shop]
  roles:
    api: {repository: registry.example/shop/api, count: 2}
  fields:
  - {object: 'widget/*', paths: [/spec/runner]}
  extra: ['registry.example/shop/backup:2']
  ignore: ['example.com/tier:1']
  strict: true

receipts:
  require: [signature, reason, ticket]

approvals:
  required: 2
  separate: true
  operators: |
    pipeline@example.com FIRST_KEY
  maxAge: 24h
  signers: |
    first@example.com FIRST_KEY
    second@example.com SECOND_KEY

requires:
- {object: storageclass/fast, path: provisioner, equals: example.com/ssd}
- {object: vault/deployment/vault, path: /status/readyReplicas, atLeast: 1}

checks:
- {object: deployment/web, maxRestarts: 0}
- {object: pdb/web, path: spec.maxUnavailable, equals: 1}
- {object: pdb/web, path: status.disruptionsAllowed, atLeast: 1, eventually: true}
- {object: hpa/web, path: spec.scaleTargetRef.name, equals: web}
- {object: hpa/web, condition: ScalingActive, eventually: true}
- {object: hpa/batch, absent: true}
- {object: kube-system/configmap/network, path: /data/enforce-policy, equals: "true"}
- {none: pods, namespace: shop-vault}

absence:
  interval: 5s
  selectors: [app=web]
  probes: [inventory-db]

healthCheckExprs:
- apiVersion: ceph.rook.io/v1
  kind: CephCluster
  inProgress: status.phase == 'Progressing'
  failed: status.ceph.health == 'HEALTH_ERR'
  current: status.ceph.health == 'HEALTH_OK'

ignore:
- {object: deployment/web, paths: [/spec/replicas]}
- {managers: [rightsizer]}

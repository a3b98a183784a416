schema: ceremony/project/v1
releases:
- name: routing
  namespace: platform
  files: [routing/]
  version: 1.0.0
- name: gateway
  namespace: platform
  chart: gateway
  values: [gateway.yaml]
  version: 1.0.0
  needs: [routing]
- name: shop
  namespace: shop
  files: [shop/]
  version: 1.4.0
  needs: [gateway]
  removed: retire
environments:
  staging:
    contexts: [staging]
  production:
    contexts: [canary, eu]
    # The soak is this short so that you can follow the example.
    after: {environment: staging, soak: 3s}
    policy: production/policy.yaml
    releases:
      gateway: {values: [production/gateway.yaml]}
    perContext:
      eu:
        gateway: {values: [production/eu.yaml]}

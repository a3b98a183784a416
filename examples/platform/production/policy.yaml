schema: ceremony/policy/v1
tier: production

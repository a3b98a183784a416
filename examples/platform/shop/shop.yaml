apiVersion: platform.example/v1
kind: Route
metadata:
  name: shop
spec:
  service: web
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  # No pods, so that it rolls out on any cluster, even one with no nodes or no registry.
  replicas: 0
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: registry.example/shop/web@sha256:8d9001d32c6a703d95921a77115050f33dd823d3f1730bd35215dcbecad6dc20
        env:
        - {name: GREETING, value: hello}
        envFrom:
        - secretRef: {name: database}

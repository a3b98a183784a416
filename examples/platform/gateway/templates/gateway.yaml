apiVersion: platform.example/v1
kind: Route
metadata:
  name: default
spec:
  host: {{ .Values.host | quote }}
  service: {{ .Release.Name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  # No pods, so that it rolls out on any cluster, even one with no nodes or no registry.
  replicas: 0
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
      - name: gateway
        image: registry.example/gateway@sha256:4ea5ee68fea05586106890ded5733820bb77d919cda27bc4b8139b7cd33b8889
        args: ["--timeout={{ .Values.timeout }}"]

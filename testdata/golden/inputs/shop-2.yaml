apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {greeting: "grüß dich", colour: green}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {edition: second}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: existing}
data: {owner: release}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: welcome
  annotations: {helm.sh/hook: pre-install}
data: {once: "true"}
---
apiVersion: v1
kind: Secret
metadata: {name: database}
stringData: {password: second-example-password}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {clusterIP: None, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations: {example.com/revision: "2"}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {example.com/revision: "2"}
    spec:
      containers:
      - name: web
        image: registry.example/shop/web@sha256:2222222222222222222222222222222222222222222222222222222222222222
        envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: database}}]

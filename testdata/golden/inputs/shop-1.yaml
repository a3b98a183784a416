apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {greeting: hello, colour: red, shared: both}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {edition: first}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: legacy}
data: {old: "true"}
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
stringData: {password: first-example-password}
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
  annotations: {example.com/revision: "1"}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {example.com/revision: "1"}
    spec:
      containers:
      - name: web
        image: registry.example/shop/web@sha256:1111111111111111111111111111111111111111111111111111111111111111
        envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: database}}]

apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  greeting: {{ .Values.greeting | quote }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ randAlphaNum 24 | quote }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  # No pods, so that it rolls out on any cluster, even one with no nodes or no registry.
  replicas: 0
  selector:
    matchLabels: {app: {{ .Release.Name | quote }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name | quote }}}
    spec:
      containers:
      - name: hello
        image: registry.example/hello:{{ .Chart.Version }}
        envFrom:
        - configMapRef: {name: {{ .Release.Name | quote }}}
        - secretRef: {name: {{ .Release.Name | quote }}}

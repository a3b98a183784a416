apiVersion: v2
name: hello
version: 1.0.0
description: A greeting, a generated password, and a Deployment without pods.

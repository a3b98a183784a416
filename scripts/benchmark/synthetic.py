"""A release of any size. As a program: synthetic.py COUNT NAMESPACE [REVISION [CHANGED_PERCENT]]

Each group of five is a ServiceAccount, a ConfigMap, a Secret, a headless Service and a Deployment
with zero replicas, which is ready without a kubelet.
"""

import json
import sys
from typing import Any

IMAGE = "registry.example/shop/api@sha256:" + "ab" * 32


def group(name: str) -> list[dict[str, Any]]:
    labels = {"app": name}
    container = {
        "name": "api",
        "image": IMAGE,
        "ports": [{"containerPort": 8080}],
        "envFrom": [{"configMapRef": {"name": name}}, {"secretRef": {"name": name}}],
        "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
    }
    template = {"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}}
    service = {"clusterIP": "None", "selector": labels, "ports": [{"port": 80}]}
    deployment = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "automountServiceAccountToken": False},
        {"apiVersion": "v1", "kind": "ConfigMap", "data": {f"KEY_{i}": f"{name}-{i}" * 4 for i in range(10)}},
        {"apiVersion": "v1", "kind": "Secret", "data": {"TOKEN": "ZXhhbXBsZQ=="}},
        {"apiVersion": "v1", "kind": "Service", "spec": service},
        {"apiVersion": "apps/v1", "kind": "Deployment", "spec": deployment},
    ]


def release(count: int, namespace: str, revision: int = 1, changed_percent: int = 100) -> str:
    """The manifests, with `revision` in a label of `changed_percent` of the objects."""
    documents = []
    for index in range(count):
        name = f"app-{index // 5:05}"
        item = group(name)[index % 5]
        label = f"r{revision if (index * 37) % 100 < changed_percent else 1}"
        item["metadata"] = {"name": name, "namespace": namespace, "labels": {"revision": label}}
        documents.append(f"---\n{json.dumps(item, indent=1)}\n")
    return "".join(documents)


if __name__ == "__main__":
    print(release(int(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:])), end="")

"""Plays what a bare control plane lacks, until it is stopped: stand_ins.py KUBECONFIG

Pods run or succeed, load balancers get an address, and the Prometheus operator's resources become available.
"""

import contextlib
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from api_server import ApiServer, Refused, path_of

LONG_AGO = "2020-01-01T00:00:00Z"


def pod_status(pod: Any) -> Any:
    if pod["status"]["phase"] != "Pending":
        return None
    if pod["spec"]["restartPolicy"] != "Always":
        return {"phase": "Succeeded"}
    state = {"running": {"startedAt": LONG_AGO}}
    running = {"ready": True, "restartCount": 0, "imageID": "stand-in@sha256:" + "1" * 64, "state": state}
    containers = [{"name": it["name"], "image": it["image"], **running} for it in pod["spec"]["containers"]]
    return {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": containers}


def service_status(service: Any) -> Any:
    if service["spec"]["type"] != "LoadBalancer" or service["status"]["loadBalancer"]:
        return None
    return {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}


def operator_status(item: Any) -> Any:
    seen = {"status": "True", "observedGeneration": item["metadata"]["generation"], "lastTransitionTime": LONG_AGO}
    conditions = [{"type": kind, **seen} for kind in ("Available", "Reconciled")]
    if item.get("status", {}).get("conditions") == conditions:
        return None
    counts = dict.fromkeys(("replicas", "availableReplicas", "updatedReplicas"), 1)
    return {"conditions": conditions, "paused": False, "unavailableReplicas": 0, **counts}


def play(collection: str, new_status: Callable[[Any], Any]) -> None:
    kubeconfig, plural = Path(sys.argv[1]), collection.rpartition("/")[2]
    watcher, writer = ApiServer(kubeconfig), ApiServer(kubeconfig)
    while True:
        # A custom kind is not served until its chart is installed, and an object may be deleted at any time.
        with contextlib.suppress(Refused):
            for item in watcher.watch(collection):
                if status := new_status(item):
                    with contextlib.suppress(Refused):
                        writer.patch(f"{path_of(item, plural)}/status", "merge-patch+json", {"status": status})
        time.sleep(0.2)


PARTS: dict[str, Callable[[Any], Any]] = {
    "/api/v1/pods": pod_status,
    "/api/v1/services": service_status,
    "/apis/monitoring.coreos.com/v1/prometheuses": operator_status,
    "/apis/monitoring.coreos.com/v1/alertmanagers": operator_status,
}
for part in PARTS.items():
    threading.Thread(target=play, args=part).start()

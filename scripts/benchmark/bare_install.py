"""The least that an install must do, as a yardstick: bare_install.py FILE

It dry-runs each object of a synthetic release, writes them with the Deployments last, and waits until their controller
has seen those. It has 32 requests in flight, and prints the seconds that this took, without reading the file.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from api_server import ApiServer, path_of

server = ApiServer(Path(os.environ["KUBECONFIG"]))
objects = [json.loads(text) for text in Path(sys.argv[1]).read_text().split("---\n") if text]
deployments = [item for item in objects if item["kind"] == "Deployment"]
others = [item for item in objects if item["kind"] != "Deployment"]


def apply(item: Any, options: str = "") -> None:
    path = path_of(item, f"{item['kind'].lower()}s")
    server.patch(f"{path}?fieldManager=bare{options}", "apply-patch+yaml", item)


def is_rolled_out() -> bool:
    collection = path_of(deployments[0], "deployments").rpartition("/")[0]
    return all("observedGeneration" in item["status"] for item in server.items(collection))


started = time.perf_counter()
with ThreadPoolExecutor(32) as workers:
    list(workers.map(lambda item: apply(item, "&dryRun=All"), objects))
    list(workers.map(apply, others))
    list(workers.map(apply, deployments))
while not is_rolled_out():
    time.sleep(0.4)
print(time.perf_counter() - started)

"""A mutating admission webhook on loopback. Usage: webhook.py CERTIFICATE KEY PORT_FILE"""

import base64
import json
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

MIRROR = "mirror.invalid/"


def mutate(subject: dict[str, Any], request_id: str) -> None:
    """Stamps every write, moves images to a mirror, and injects a sidecar and a toleration."""
    subject["metadata"].setdefault("annotations", {})["example.test/request"] = request_id
    if subject["kind"] != "Deployment":
        return
    pod = subject["spec"]["template"]["spec"]
    for container in pod["containers"]:
        container["image"] = MIRROR + container["image"].removeprefix(MIRROR)
    if all(container["name"] != "sidecar" for container in pod["containers"]):
        pod["containers"].append({"name": "sidecar", "image": MIRROR + "sidecar:1"})
    toleration = {"key": "injected", "operator": "Exists"}
    if toleration not in pod.setdefault("tolerations", []):
        pod["tolerations"].append(toleration)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        subject = request["object"]
        mutate(subject, request["uid"])
        patch = [{"op": "add", "path": f"/{name}", "value": value} for name, value in subject.items()]
        encoded = base64.b64encode(json.dumps(patch).encode()).decode()
        review["response"] = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": encoded}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    certificate, key, port_file = sys.argv[1:]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    Path(port_file).write_text(f"{server.server_port}\n")
    server.serve_forever()


if __name__ == "__main__":
    main()

"""Requests straight to a throwaway control plane, without the cost of starting kubectl."""

import base64
import http.client
import json
import re
import ssl
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Refused(Exception):
    pass


class ApiServer:
    """Each thread keeps a connection of its own."""

    def __init__(self, kubeconfig: Path) -> None:
        """The kubeconfig is one that scripts/control-plane wrote."""
        settings = dict(re.findall(r"(server|certificate-authority-data|token): ([^\s}]+)", kubeconfig.read_text()))
        self.host = settings["server"].removeprefix("https://")
        self.trust = ssl.create_default_context(cadata=base64.b64decode(settings["certificate-authority-data"]).decode())
        self.login = {"Authorization": f"Bearer {settings['token']}"}
        self.threads = threading.local()

    def send(self, method: str, path: str, patch_type: str = "", body: Any = None) -> http.client.HTTPResponse:
        if not hasattr(self.threads, "connection"):
            self.threads.connection = http.client.HTTPSConnection(self.host, context=self.trust)
        connection: http.client.HTTPSConnection = self.threads.connection
        headers = {**self.login, "Content-Type": f"application/{patch_type}"} if body else self.login
        connection.request(method, path, json.dumps(body) if body else None, headers)
        reply = connection.getresponse()
        if reply.status >= 300:
            raise Refused(f"{method} {path}: {reply.read().decode()}")
        return reply

    def items(self, path: str) -> list[Any]:
        return list(json.load(self.send("GET", path))["items"])

    def patch(self, path: str, patch_type: str, body: Any) -> None:
        self.send("PATCH", path, patch_type, body).read()

    def watch(self, path: str) -> Iterator[Any]:
        """The objects that are there, and then each one that is added or changed."""
        for line in self.send("GET", f"{path}?watch=true"):
            event = json.loads(line)
            if event["type"] in ("ADDED", "MODIFIED"):
                yield event["object"]


def path_of(item: Any, plural: str) -> str:
    root = "api" if item["apiVersion"] == "v1" else "apis"
    return f"/{root}/{item['apiVersion']}/namespaces/{item['metadata']['namespace']}/{plural}/{item['metadata']['name']}"

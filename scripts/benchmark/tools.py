"""How each tool is asked to do the same work. An empty answer means that it has no such command."""

import json
import os
import re
import subprocess
from typing import Protocol

from lab import HERE, Command, Lab


def find_programs(with_helm: bool) -> None:
    """Fetches or builds whatever the environment does not name."""

    def script(name: str, *arguments: str) -> str:
        return subprocess.check_output([HERE.parent / name, *arguments], text=True).strip()

    os.environ["K8S_BIN"] = script("k8s-bin")
    if with_helm and not os.environ.get("HELM_BIN"):
        os.environ["HELM_BIN"] = script("conda-tool", "kubernetes-helm=4")
    if not os.environ.get("CEREMONY"):
        host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
        built = script("cargo-for", host, "build", "--release", "--message-format=json-render-diagnostics")
        os.environ["CEREMONY"] = next(filter(None, (json.loads(line).get("executable") for line in built.splitlines())))


def kubectl(*arguments: str) -> Command:
    return [os.path.join(os.environ["K8S_BIN"], "kubectl"), *arguments]


def helm(*arguments: str) -> Command:
    return [os.path.join(os.environ["HELM_BIN"], "helm"), *arguments]


def ceremony(*arguments: str) -> Command:
    return [os.environ["CEREMONY"], *arguments]


def split_off(kinds: str, manifests: str) -> tuple[str, str]:
    """The documents of these kinds, and the rest."""
    parts: dict[bool, list[str]] = {True: [], False: []}
    for document in re.split(r"^---\s*\n", manifests, flags=re.MULTILINE):
        parts[bool(re.search(rf"^kind: ({kinds})$", document, re.MULTILINE))].append(document)
    return "---\n".join(parts[True]), "---\n".join(parts[False])


class Tool(Protocol):
    name: str

    def deploy(self, lab: Lab, namespace: str, manifests: str, wait: bool) -> list[Command]: ...
    def compare(self, lab: Lab, namespace: str, manifests: str) -> list[Command]: ...
    def remove(self, lab: Lab, namespace: str, manifests: str) -> list[Command]: ...
    def read(self, lab: Lab, manifests: str) -> list[Command]: ...


class Ceremony:
    name = "ceremony"

    def deploy(self, lab: Lab, namespace: str, manifests: str, wait: bool) -> list[Command]:
        source = lab.file("release.yaml", manifests)
        return [ceremony("deploy", "app", "-n", namespace, "-f", source, "--yes", *([] if wait else ["--no-wait"]))]

    def compare(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return [ceremony("verify", "app", "-n", namespace)]

    def remove(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        protected = ["--allow-protected", "secret/*", "--allow-protected", "serviceaccount/*"]
        return [ceremony("retire", "app", "-n", namespace, "--all", *protected, "--yes")]

    def read(self, lab: Lab, manifests: str) -> list[Command]:
        out = lab.folder / "release.lock"
        out.unlink(missing_ok=True)
        lab.run(["rm", "-rf", str(lab.folder / "workspace" / "locks")])
        return [ceremony("lock", "app", "-f", lab.file("release.yaml", manifests), "--out", str(out))]


class Kubectl:
    name = "kubectl"

    def deploy(self, lab: Lab, namespace: str, manifests: str, wait: bool) -> list[Command]:
        """Custom resources cannot be applied together with their definitions."""
        setup, rest = split_off("CustomResourceDefinition|Namespace", manifests)
        first = [
            kubectl("apply", "--server-side", "-f", lab.file("setup.yaml", setup)),
            kubectl("wait", "--for=condition=Established", "crd", "--all"),
        ]
        then = kubectl("apply", "--server-side", "-f", lab.file("release.yaml", rest))
        if "kind: CustomResourceDefinition" in setup:
            return [*first, then]
        return [kubectl("apply", "--server-side", "-f", lab.file("release.yaml", manifests))]

    def compare(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return [kubectl("diff", "--server-side", "-f", lab.file("release.yaml", manifests))]

    def remove(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return [kubectl("delete", "-f", lab.file("release.yaml", manifests))]

    def read(self, lab: Lab, manifests: str) -> list[Command]:
        source = lab.file("release.yaml", manifests)
        return [kubectl("patch", "--local", "--type=merge", "-p", "{}", "-o", "json", "-f", source)]


class HastyKubectl(Kubectl):
    """kubectl waits for deleted objects at five requests a second. This one shows the deletes alone."""

    name = "kubectl --wait=false"

    def remove(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return [[*command, "--wait=false"] for command in super().remove(lab, namespace, manifests)]


class Helm:
    name = "helm"
    unthrottled = ("--qps", "1000", "--burst-limit", "1000")

    def deploy(self, lab: Lab, namespace: str, manifests: str, wait: bool) -> list[Command]:
        """The manifests are a file of the chart, so that braces in them are not taken for a template."""
        definitions, rest = split_off("CustomResourceDefinition", manifests)
        lab.file("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
        lab.file("chart/templates/all.yaml", '{{ .Files.Get "objects.yaml" }}\n')
        lab.file("chart/objects.yaml", rest)
        if definitions:
            lab.file("chart/crds/all.yaml", definitions)
        waiting = ["--wait"] if wait else []
        chart = str(lab.folder / "chart")
        return [helm("upgrade", "--install", "app", chart, "-n", namespace, *waiting, *self.unthrottled)]

    def compare(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return []

    def remove(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return [helm("uninstall", "app", "-n", namespace, "--wait", *self.unthrottled)]

    def read(self, lab: Lab, manifests: str) -> list[Command]:
        return []

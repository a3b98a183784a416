"""How each tool is asked to do the same work. An empty answer means that it has no such command."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Protocol

from lab import HERE, Command, Lab


def script(name: str, *arguments: str) -> str:
    return subprocess.check_output([HERE.parent / name, *arguments], text=True).strip()


def find_programs(with_helm: bool) -> None:
    """Fetches whatever the environment does not name."""
    os.environ["K8S_BIN"] = script("k8s-bin")
    if with_helm:
        os.environ["HELM_BIN"] = script("helm-bin")


def this_checkout() -> str:
    if given := os.environ.get("CEREMONY"):
        return given
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    built = script("cargo-for", host, "build", "--release", "--message-format=json-render-diagnostics")
    return str(next(filter(None, (json.loads(line).get("executable") for line in built.splitlines()))))


def baseline(commit: str) -> str:
    return os.environ.get("BASELINE") or os.path.join(script("build-commit", "--release", commit), "kubectl-ceremony")


def kubectl(*arguments: str) -> Command:
    return [os.path.join(os.environ["K8S_BIN"], "kubectl"), *arguments]


def helm(*arguments: str) -> Command:
    return [os.path.join(os.environ["HELM_BIN"], "helm"), *arguments]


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
    """One build of the plugin, with a workspace of its own."""

    def __init__(self, name: str, program: str) -> None:
        self.name = name
        self.program = program

    def workspace(self, lab: Lab) -> Path:
        return lab.folder / f"workspace-{self.name}"

    def command(self, lab: Lab, *arguments: str) -> Command:
        return [self.program, *arguments, "--dir", str(self.workspace(lab))]

    def deploy(self, lab: Lab, namespace: str, manifests: str, wait: bool) -> list[Command]:
        source = lab.file("release.yaml", manifests)
        waiting = [] if wait else ["--no-wait"]
        return [self.command(lab, "deploy", "app", "-n", namespace, "-f", source, "--yes", *waiting)]

    def deploy_chart(self, lab: Lab, namespace: str, chart: Path) -> Command:
        as_helm_would = ["--retire-removed", "--keep-generated"]
        return self.command(lab, "deploy", "app", "-n", namespace, "--chart", str(chart), *as_helm_would, "--yes")

    def compare(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return [self.command(lab, "verify", "app", "-n", namespace)]

    def remove(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        protected = ["--allow-protected", "secret/*", "--allow-protected", "serviceaccount/*"]
        return [self.command(lab, "retire", "app", "-n", namespace, "--all", *protected, "--yes")]

    def read(self, lab: Lab, manifests: str) -> list[Command]:
        out = lab.folder / "release.lock"
        out.unlink(missing_ok=True)
        lab.run(["rm", "-rf", str(self.workspace(lab) / "locks")])
        return [self.command(lab, "lock", "app", "-f", lab.file("release.yaml", manifests), "--out", str(out))]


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
        """It would wait for the deleted objects at five requests a second, which says nothing about the deletes."""
        return [kubectl("delete", "--wait=false", "-f", lab.file("release.yaml", manifests))]

    def read(self, lab: Lab, manifests: str) -> list[Command]:
        source = lab.file("release.yaml", manifests)
        return [kubectl("patch", "--local", "--type=merge", "-p", "{}", "-o", "json", "-f", source)]


class BareInstall:
    """A script that does the least that an install must do. It times itself."""

    name = "bare-install"

    def deploy(self, lab: Lab, namespace: str, manifests: str, wait: bool) -> list[Command]:
        return [[sys.executable, "-B", str(HERE / "bare_install.py"), lab.file("release.yaml", manifests)]]

    def compare(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return []

    def remove(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return []

    def read(self, lab: Lab, manifests: str) -> list[Command]:
        return []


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

    def deploy_chart(self, lab: Lab, namespace: str, chart: Path) -> Command:
        return helm("upgrade", "--install", "app", str(chart), "-n", namespace, "--wait", *self.unthrottled)

    def compare(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return []

    def remove(self, lab: Lab, namespace: str, manifests: str) -> list[Command]:
        return [helm("uninstall", "app", "-n", namespace, "--wait", *self.unthrottled)]

    def read(self, lab: Lab, manifests: str) -> list[Command]:
        return []

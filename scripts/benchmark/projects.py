"""A project against helmfile, and the memory that planning a large one takes."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import report
import synthetic
from lab import Command, Cost, Failed, Lab, fresh_lab
from tools import helm, kubectl, script

CLUSTERS, RELEASES, OBJECTS, PARALLEL = 3, 8, 20, 8
TARGETS = {"install": 0.5, "one release changed": 0.25}
MEMORY_TARGET_MIB = 500


@contextlib.contextmanager
def clusters(contexts: int) -> Iterator[list[Lab]]:
    """The first lab's kubeconfig has every context. They share the control planes, each with a namespace of its own."""
    with contextlib.ExitStack() as stack:
        labs = [stack.enter_context(fresh_lab()) for _ in range(CLUSTERS)]
        config: dict[str, Any] = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
        for index, lab in enumerate(labs):
            own = json.loads(lab.run(kubectl("config", "view", "--raw", "--flatten", "-o", "json")))
            for key in ("clusters", "users"):
                config[key].append({**own[key][0], "name": f"plane-{index}"})
        for index in range(contexts):
            plane = f"plane-{index % CLUSTERS}"
            context = {"cluster": plane, "user": plane, "namespace": f"context-{index}"}
            config["contexts"].append({"name": f"context-{index}", "context": context})
        labs[0].environment["KUBECONFIG"] = labs[0].file("contexts", json.dumps(config))
        yield labs


def write_chart(lab: Lab) -> None:
    objects = synthetic.release(OBJECTS, "{{ .Release.Namespace }}").replace("app-", "{{ .Release.Name }}-")
    lab.file("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
    lab.file("chart/templates/all.yaml", objects.replace('"r1"', '"r{{ .Values.revision }}"'))


def deploy_command(lab: Lab, program: str, names: Sequence[str], contexts: int) -> Command:
    releases = [{"name": name, "chart": "chart", "values": [f"{name}.yaml"]} for name in names]
    environments = {"all": {"contexts": [[f"context-{index}" for index in range(contexts)]]}}
    project = {"schema": "ceremony/project/v1", "releases": releases, "environments": environments}
    where = ["--env", "all", "--project", lab.file("ceremony.yaml", json.dumps(project))]
    lab.run([program, "init", *where, "--kubectl", *kubectl(), "--tool", f"helm={helm()[0]}"])
    return [program, "deploy", *where, "--parallel", str(PARALLEL)]


def sync_command(lab: Lab, names: Sequence[str]) -> Command:
    releases = [
        {"name": name, "chart": "./chart", "values": [f"{name}.yaml"], "kubeContext": context, "namespace": context}
        for context in (f"context-{index}" for index in range(CLUSTERS))
        for name in names
    ]
    defaults = {"wait": True, "createNamespace": True, "args": ["--qps=1000", "--burst-limit=1000"]}
    # helmfile looks for its keys at the start of a line, so the file as a whole cannot be JSON.
    file = lab.file("helmfile.yaml", f"helmDefaults: {json.dumps(defaults)}\nreleases: {json.dumps(releases)}\n")
    helmfile = os.path.join(script("conda-tool", "helmfile"), "helmfile")
    return [helmfile, "--file", file, "--helm-binary", *helm(), "sync", "--skip-deps", "--concurrency", str(PARALLEL)]


def measure(labs: Sequence[Lab], command: Command) -> Cost:
    for lab in labs:
        lab.await_quiet()
    before = sum(lab.control_plane_cpu() for lab in labs[1:])
    cost = labs[0].measure([command])
    cost.control_plane_cpu += sum(lab.control_plane_cpu() for lab in labs[1:]) - before
    return cost


def check(lab: Lab, revision: int, expected: int) -> None:
    kinds = "serviceaccounts,configmaps,secrets,services,deployments"
    for index in range(CLUSTERS):
        listing = kubectl("get", kinds, "--context", f"context-{index}", "-l", f"revision=r{revision}", "-o", "name")
        if (found := len(lab.run(listing).splitlines())) != expected:
            raise Failed(f"context-{index} has {found} objects of revision {revision}, and should have {expected}")


def one_round(tool: str, program: str) -> dict[str, Cost]:
    names = [f"release-{index}" for index in range(RELEASES)]
    with clusters(CLUSTERS) as labs:
        lab = labs[0]
        write_chart(lab)
        for name in names:
            lab.file(f"{name}.yaml", "revision: 1")
        ours = tool == "ceremony"
        command = [*deploy_command(lab, program, names, CLUSTERS), "--yes"] if ours else sync_command(lab, names)
        install = measure(labs, command)
        check(lab, 1, RELEASES * OBJECTS)
        lab.file(f"{names[0]}.yaml", "revision: 2")
        change = measure(labs, command)
        check(lab, 2, OBJECTS)
    return dict(zip(TARGETS, (install, change)))


def large_plan(program: str) -> Cost:
    names = [f"release-{index}" for index in range(50)]
    with clusters(20) as labs:
        write_chart(labs[0])
        for name in names:
            labs[0].file(f"{name}.yaml", "revision: 1")
        folder: Path = labs[0].folder / "plans"
        cost = measure(labs, [*deploy_command(labs[0], program, names, 20), "--out", str(folder)])
        if (found := len(list(folder.glob("*.plan")))) != 1000:
            raise Failed(f"there are {found} plans, and should be 1,000")
    return cost


def compare(program: str, runs: int) -> str:
    costs: dict[tuple[str, str], list[Cost]] = {}
    for run in range(runs):
        for tool in ("ceremony", "helmfile")[:: -1 if run % 2 else 1]:
            for work, cost in one_round(tool, program).items():
                print(f"run {run + 1}: project, {work}: {tool} {cost.seconds:.2f} s", file=sys.stderr)
                costs.setdefault((work, tool), []).append(cost)
    lines = ["| Project | Tool | Median s | Ratio | Target | CPU s, tool / control planes |", "|---" * 6 + "|"]
    for (work, tool), own in sorted(costs.items()):
        ratio = report.seconds(own) / report.seconds(costs[work, "helmfile"])
        target = report.against(ratio, TARGETS[work]) if tool == "ceremony" else ""
        cpu = f"{median(it.tool_cpu for it in own):.1f} / {median(it.control_plane_cpu for it in own):.1f}"
        lines.append(f"| {work} | {tool} | {report.seconds(own):.2f} | {ratio:.2f} | {target} | {cpu} |")
    return "\n".join(lines)


def memory(program: str) -> str:
    cost = large_plan(program)
    return (
        f"Planning 50 releases for 20 contexts: {cost.seconds:.0f} s, at most {cost.children} children, and "
        f"{cost.own_mib:.0f} MiB, or {cost.with_children_mib:.0f} MiB with them "
        f"(target {report.against(cost.with_children_mib, MEMORY_TARGET_MIB)})."
    )

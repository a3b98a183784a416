"""The work that is measured. Each scenario is one round: every tool once, in the order given."""

import contextlib
from collections.abc import Iterator, Sequence

import synthetic
from lab import Command, Cost, Failed, Lab, fresh_lab
from tools import BareInstall, Ceremony, Helm, Kubectl, Tool, kubectl

Measured = Iterator[tuple[str, str, Cost]]
KINDS = "serviceaccounts,configmaps,secrets,services,deployments"
SLOW_LINK_MS = 20
DISTANT_LINK_MS = 80


def plugins(tools: Sequence[Tool]) -> list[Ceremony]:
    return [tool for tool in tools if isinstance(tool, Ceremony)]


def full_tools(tools: Sequence[Tool]) -> list[Tool]:
    return [tool for tool in tools if not isinstance(tool, BareInstall)]


@contextlib.contextmanager
def warm_lab(tools: Sequence[Tool], link_milliseconds: int = 0) -> Iterator[Lab]:
    """Pinned, and with kubectl's discovery and OpenAPI caches filled, as on a workstation in daily use."""
    with fresh_lab(link_milliseconds) as lab:
        for plugin in plugins(tools):
            lab.run(plugin.command(lab, "init", "--kubectl", *kubectl()))
        lab.run(kubectl("create", "namespace", "warm"))
        for command in Kubectl().deploy(lab, "warm", synthetic.release(5, "warm"), wait=False):
            lab.run(command)
        yield lab


def measure(lab: Lab, work: str, tool: Tool, commands: Sequence[Command]) -> Measured:
    if commands:
        cost = lab.measure(commands)
        if isinstance(tool, BareInstall):
            cost.seconds = float(cost.printed)
        yield work, tool.name, cost


def expect(lab: Lab, namespace: str, revision: int, count: int) -> None:
    """A tool that did not do the work must not be timed for it."""
    found = len(lab.run(kubectl("get", KINDS, "-n", namespace, "-l", f"revision=r{revision}", "-o", "name")).split())
    if found != count:
        raise Failed(f"namespace {namespace} has {found} objects of revision {revision}, not {count}")


def install(lab: Lab, work: str, tool: Tool, namespace: str, count: int, wait: bool = True) -> Measured:
    lab.run(kubectl("create", "namespace", namespace))
    yield from measure(lab, work, tool, tool.deploy(lab, namespace, synthetic.release(count, namespace), wait))
    expect(lab, namespace, 1, count)


def install_and_upgrade(lab: Lab, tool: Tool, size: int, suffix: str) -> Measured:
    yield from install(lab, f"install {size:,}{suffix}", tool, tool.name, size)
    if isinstance(tool, BareInstall):
        return
    changed = synthetic.release(size, tool.name, revision=2, changed_percent=1)
    yield from measure(lab, f"change 1% of {size:,}{suffix}", tool, tool.deploy(lab, tool.name, changed, wait=True))
    expect(lab, tool.name, 2, size // 100)


def local(tools: Sequence[Tool], size: int) -> Measured:
    """on loopback: install, change 1%, verify"""
    with warm_lab(tools) as lab:
        for tool in tools:
            yield from install_and_upgrade(lab, tool, size, "")
            changed = synthetic.release(size, tool.name, revision=2, changed_percent=1)
            yield from measure(lab, f"verify {size:,}", tool, tool.compare(lab, tool.name, changed))


def remote(tools: Sequence[Tool], size: int) -> Measured:
    """over a slow link: install, change 1%"""
    with warm_lab(tools, SLOW_LINK_MS) as lab:
        for tool in tools:
            yield from install_and_upgrade(lab, tool, size, f", {SLOW_LINK_MS} ms link")


def small(tools: Sequence[Tool], size: int) -> Measured:
    """install 10 objects, whatever --size says, on loopback and over a distant link"""
    for milliseconds, suffix in ((0, ""), (DISTANT_LINK_MS, f", {DISTANT_LINK_MS} ms link")):
        with warm_lab(tools, milliseconds) as lab:
            for tool in full_tools(tools):
                yield from install(lab, f"install 10{suffix}", tool, tool.name, 10)


def retire(tools: Sequence[Tool], size: int) -> Measured:
    """delete every object"""
    with warm_lab(tools) as lab:
        for index, tool in enumerate(full_tools(tools)):
            namespace = f"going-{index}"
            manifests = synthetic.release(size, namespace)
            lab.run(kubectl("create", "namespace", namespace))
            for command in tool.deploy(lab, namespace, manifests, wait=True):
                lab.run(command)
            yield from measure(lab, f"retire {size:,}", tool, tool.remove(lab, namespace, manifests))
            expect(lab, namespace, 1, 0)


def scale(tools: Sequence[Tool], size: int) -> Measured:
    """the plugin alone: install twice as many objects, and 20 times as many"""
    for count in (2 * size, 20 * size):
        for plugin in plugins(tools):
            with warm_lab([plugin]) as lab:
                yield from install(lab, f"install {count:,}", plugin, "large", count)


def published(tools: Sequence[Tool], name: str, manifests: str) -> Measured:
    """Its objects are cluster-wide, so each tool has a cluster. No pod runs there, so none is waited for."""
    for tool in full_tools(tools):
        with warm_lab([tool]) as lab:
            yield from measure(lab, f"read {name} offline", tool, tool.read(lab, manifests))
            try:
                cost = lab.measure(tool.deploy(lab, "default", manifests, wait=False))
                lab.run(kubectl("get", "-o", "name", "-f", lab.file("expected.yaml", manifests)))
            except Failed as failure:
                # Helm keeps a release in one Secret, which a large one does not fit.
                if not isinstance(tool, Helm):
                    raise
                cost = Cost(failure=str(failure).strip().splitlines()[-1])
            yield f"install {name}", tool.name, cost

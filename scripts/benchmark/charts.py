"""Published charts: installing the older of two versions and upgrading to the newer, against Helm."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from lab import HERE, Failed
from scenarios import Measured, measure, warm_lab
from tools import Ceremony, Helm, Tool, helm, kubectl


def versions_in(folder: Path) -> dict[str, list[Path]]:
    """By chart, its archives from the oldest to the newest."""
    charts: dict[str, list[Path]] = {}
    for archive in sorted(folder.resolve().glob("*.tgz"), key=lambda it: list(map(int, re.findall(r"\d+", it.name)))):
        charts.setdefault(re.sub(r"-v?\d+\..*", "", archive.name), []).append(archive)
    if not charts or any(len(archives) != 2 for archives in charts.values()):
        raise Failed(f"{folder} must have two archives of each chart, named CHART-VERSION.tgz")
    return charts


def install_and_upgrade(tools: Sequence[Tool], charts: dict[str, list[Path]]) -> Measured:
    """A chart may have cluster-wide objects, so each tool has a cluster. Both wait for the rollout."""
    for name, archives in charts.items():
        for tool in tools:
            if not isinstance(tool, Ceremony | Helm):
                continue
            with warm_lab([tool]) as lab:
                if isinstance(tool, Ceremony):
                    lab.run(tool.command(lab, "init", f"--tool=helm={helm()[0]}"))
                lab.run(kubectl("create", "namespace", "chart"))
                stand_ins = [sys.executable, "-B", str(HERE / "stand_ins.py"), str(lab.cluster / "kubeconfig-controller")]
                with lab.in_background(stand_ins):
                    for work, archive in zip(("install", "upgrade"), archives):
                        yield from measure(lab, f"{work} {name}", tool, [tool.deploy_chart(lab, "chart", archive)])

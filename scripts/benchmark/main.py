"""Runs the scenarios in rounds. Every other round takes the tools in the opposite order."""

import argparse
import functools
import gzip
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import audits
import bundles
import charts
import projects
import report
import scenarios
from lab import Failed
from tools import (
    BareInstall,
    Ceremony,
    Helm,
    Kubectl,
    Tool,
    baseline,
    find_programs,
    helm,
    kubectl,
    this_checkout,
)

ABOUT = """\
Measures the plugin against kubectl and Helm, or against an earlier commit, on control planes of its own.
Linux only; keep the machine quiet. The programs are built as for a release archive, unless CEREMONY names
this checkout's and BASELINE the earlier commit's."""
Scenario = Callable[[Sequence[Tool]], scenarios.Measured]
SYNTHETIC = {
    scenario.__name__: scenario
    for scenario in (scenarios.local, scenarios.remote, scenarios.small, scenarios.retire, scenarios.scale)
}
# These have their own peers and tables.
OF_THEIR_OWN = ("project", "plans", "bundle", "audit")


def arguments() -> argparse.Namespace:
    known = {name: scenario.__doc__ for name, scenario in SYNTHETIC.items()}
    known["published"] = "read and install the release that --published names"
    known["charts"] = "install and upgrade each chart in the folder that --charts names, against Helm"
    known["project"] = "install 8 charts on each of 3 clusters and change one, against helmfile"
    known["plans"] = "the memory that planning 50 charts for 20 contexts takes"
    known["bundle"] = "carry 2 GB of images from one registry to another, against oras"
    known["audit"] = "audit and report 10,000 receipts"
    listing = "scenarios (all by default):\n" + "\n".join(f"  {name:<11}{text}" for name, text in known.items())
    parser = argparse.ArgumentParser(
        "scripts/bench", description=ABOUT, epilog=listing, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("scenario", nargs="*")
    parser.add_argument("--baseline", metavar="COMMIT", help="compare with this commit, and not with the peers")
    parser.add_argument("--runs", type=int, help="rounds of each scenario (3, or 4 with --baseline)")
    parser.add_argument("--size", type=int, default=1000, help="objects in the synthetic release (1000)")
    parser.add_argument("--published", type=Path, metavar="FILE", help="a release in one .yaml or .yaml.gz file")
    parser.add_argument("--charts", type=Path, metavar="FOLDER", help="two versions of each, as CHART-VERSION.tgz")
    parser.add_argument("--without", choices=["helm", "kubectl"], action="append", default=[], help="leave a peer out")
    chosen = parser.parse_args()
    if unknown := set(chosen.scenario) - set(known):
        parser.error(f"there is no scenario {min(unknown)}: choose from {', '.join(known)}")
    if chosen.size < 100 or chosen.size % 100:
        parser.error("--size must be a multiple of 100, since 1% of the objects change")
    if chosen.runs is None:
        # Each of two builds then goes first equally often.
        chosen.runs = 4 if chosen.baseline else 3
    if chosen.runs < 1:
        parser.error("--runs must be 1 or more")
    inputs = {"published": chosen.published, "charts": chosen.charts}
    for name, given in inputs.items():
        if name in chosen.scenario and not given:
            parser.error(f"the scenario `{name}` needs --{name}")
    if chosen.charts and (chosen.baseline or "helm" in chosen.without):
        parser.error("--charts compares with Helm, so it goes with neither --baseline nor --without helm")
    if (chosen.baseline or chosen.without) and set(chosen.scenario) & set(OF_THEIR_OWN):
        parser.error(f"the scenarios {', '.join(OF_THEIR_OWN)} go with neither --baseline nor --without")
    left_out = OF_THEIR_OWN if chosen.baseline or chosen.without else ()
    chosen.scenario = chosen.scenario or [name for name in known if name not in left_out]
    chosen.scenario += [name for name, given in inputs.items() if given and name not in chosen.scenario]
    return chosen


def published(path: Path) -> Scenario:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return functools.partial(scenarios.published, name=path.name.split(".y")[0], manifests=data.decode())


def machine(program: str, with_helm: bool) -> str:
    commands = [[program, "--version"], kubectl("version", "--client")]
    commands += [helm("version", "--short")] if with_helm else []
    ours, *peers = (subprocess.check_output(command, text=True).splitlines()[0] for command in commands)
    versions = [f"{name} {peer.rpartition('v')[2]}" for name, peer in zip(("kubectl", "Helm"), peers)]
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{', '.join([ours, *versions])}; {os.cpu_count()} cores of {model[1] if model else os.uname().machine}"


def main() -> None:
    chosen = arguments()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    with_helm = "helm" not in chosen.without and not chosen.baseline
    find_programs(with_helm)
    peers: list[Tool] = [Ceremony("baseline", baseline(chosen.baseline))] if chosen.baseline else [BareInstall()]
    if not chosen.baseline and "kubectl" not in chosen.without:
        peers.append(Kubectl())
    if with_helm:
        peers.append(Helm())
    ours = Ceremony("ceremony", this_checkout())
    tools: list[Tool] = [ours, *peers]
    available: dict[str, Scenario] = {name: functools.partial(run, size=chosen.size) for name, run in SYNTHETIC.items()}
    if chosen.published:
        available["published"] = published(chosen.published)
    if chosen.charts:
        available["charts"] = functools.partial(charts.install_and_upgrade, charts=charts.versions_in(chosen.charts))
    compared = f"; baseline {chosen.baseline}" if chosen.baseline else ""
    print(f"{machine(ours.program, with_helm)}{compared}; {chosen.runs} run(s) each\n", flush=True)
    results: report.Results = {}
    try:
        for scenario in (available[name] for name in chosen.scenario if name in available):
            for run in range(chosen.runs):
                for work, tool, cost in scenario(tools[::-1] if run % 2 else tools):
                    outcome = cost.failure or f"{cost.seconds:.2f} s"
                    print(f"run {run + 1}: {work}: {tool} {outcome}", file=sys.stderr)
                    results.setdefault(work, {}).setdefault(tool, []).append(cost)
    finally:
        if results:
            print(report.baseline_table(results) if chosen.baseline else report.table(results))
    if "project" in chosen.scenario:
        print(f"\n{projects.compare(ours.program, chosen.runs)}", flush=True)
    if "plans" in chosen.scenario:
        print(f"\n{projects.memory(ours.program)}", flush=True)
    if "audit" in chosen.scenario:
        print(f"\n{audits.measure(ours.program, chosen.runs)}", flush=True)
    if "bundle" in chosen.scenario:
        print(f"\n{bundles.compare(ours.program, chosen.runs)}", flush=True)
    if "published" in chosen.scenario and not chosen.published:
        print("\nNo published release was measured: name one with --published FILE.")
    if "charts" in chosen.scenario and not chosen.charts:
        print("\nNo published chart was measured: name their folder with --charts FOLDER.")


try:
    main()
except (Failed, OSError, EOFError, UnicodeDecodeError, subprocess.CalledProcessError) as error:
    sys.exit(f"bench: {error}")
except KeyboardInterrupt:
    sys.exit(130)

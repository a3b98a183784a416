"""Medians and ratios, as a Markdown table."""

from collections.abc import Callable
from statistics import median

from lab import Cost

Results = dict[str, dict[str, list[Cost]]]

# By work and peer, the most that our median may be as a multiple of the peer's.
TARGETS = {
    ("install 1,000", "bare-install"): 1.1,
    ("install 1,000, 20 ms link", "bare-install"): 1.1,
    ("change 1% of 1,000", "kubectl"): 0.17,
    ("change 1% of 1,000, 20 ms link", "kubectl"): 0.06,
    ("verify 1,000", "kubectl"): 0.2,
    ("read kube-prometheus offline", "kubectl"): 0.5,
    ("install 10", "helm"): 1.0,
    ("install 10, 80 ms link", "helm"): 0.6,
    ("retire 1,000", "helm"): 1.0,
    **{
        (f"{work} {chart}", "helm"): target
        for work in ("install", "upgrade")
        for chart, target in (("kube-prometheus-stack", 0.7), ("podinfo", 1.0), ("postgresql", 1.0))
    },
}
CPU_GROWTH_TARGET = 10
MEMORY_TARGET_MIB = 300
COLUMNS = [
    "Work",
    "Tool",
    "Median s (range)",
    "Ours to this",
    "Target",
    "Requests",
    "CPU s, tool / control plane",
    "Peak MiB, own / with children",
]
# The most that this checkout may take, as a multiple of the baseline's time.
BASELINE_TARGET = 1.05
BASELINE_COLUMNS = [
    "Work",
    "Median s",
    "Ratio (range)",
    "Target",
    "Requests",
    "CPU s, tool",
    "CPU s, control plane",
    "Peak MiB",
]


def seconds(costs: list[Cost]) -> float:
    return median(cost.seconds for cost in costs)


def against(value: float, target: float) -> str:
    return f"{target:g}, {'met' if value <= target else '**missed**'}"


def row(work: str, tool: str, by_tool: dict[str, list[Cost]]) -> list[str]:
    costs = by_tool[tool]
    if failure := next((cost.failure for cost in costs if cost.failure), None):
        return [work, tool, f"failed: {failure}", *[""] * (len(COLUMNS) - 3)]
    times = [cost.seconds for cost in costs]
    ratio = seconds(by_tool["ceremony"]) / seconds(costs) if "ceremony" in by_tool and tool != "ceremony" else None
    target = TARGETS.get((work, tool))
    return [
        work,
        tool,
        f"{seconds(costs):.2f} ({min(times):.2f}-{max(times):.2f})",
        f"{ratio:.2f}" if ratio else "",
        against(ratio, target) if ratio and target else "",
        f"{median(cost.requests for cost in costs):.0f}",
        f"{median(cost.tool_cpu for cost in costs):.1f} / {median(cost.control_plane_cpu for cost in costs):.1f}",
        f"{max(cost.own_mib for cost in costs):.0f} / {max(cost.with_children_mib for cost in costs):.0f}",
    ]


def markdown(columns: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [columns, ["---"] * len(columns), *rows])


def baseline_row(work: str, ours: list[Cost], theirs: list[Cost]) -> list[str]:
    """A ratio is taken within each round, since the machine's speed drifts from one round to the next."""
    ratios = [new.seconds / old.seconds for new, old in zip(ours, theirs)]

    def both(figure: Callable[[Cost], float], digits: int) -> str:
        return " / ".join(f"{median(map(figure, costs)):.{digits}f}" for costs in (ours, theirs))

    return [
        work,
        both(lambda cost: cost.seconds, 2),
        f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})",
        against(median(ratios), BASELINE_TARGET),
        both(lambda cost: cost.requests, 0),
        both(lambda cost: cost.tool_cpu, 2),
        both(lambda cost: cost.control_plane_cpu, 2),
        both(lambda cost: cost.own_mib, 0),
    ]


def baseline_table(results: Results) -> str:
    """A run that was cut short may have measured some work with only one of the builds."""
    paired = {work: by_tool for work, by_tool in results.items() if len(by_tool) == 2}
    rows = [baseline_row(work, by_tool["ceremony"], by_tool["baseline"]) for work, by_tool in paired.items()]
    return markdown(BASELINE_COLUMNS, rows) + "\n\nEach pair is this checkout / the baseline."


def table(results: Results) -> str:
    rows = [row(work, tool, by_tool) for work, by_tool in results.items() for tool in sorted(by_tool)]
    lines = [markdown(COLUMNS, rows)]
    if "install 2,000" in results and "install 20,000" in results:
        small, large = (results[f"install {count}"]["ceremony"] for count in ("2,000", "20,000"))
        growth = median(cost.tool_cpu for cost in large) / median(cost.tool_cpu for cost in small)
        peak = max(cost.own_mib for cost in large)
        lines.append(
            f"\n20,000 objects take {growth:.1f} times the CPU of 2,000 (target {against(growth, CPU_GROWTH_TARGET)}), "
            f"in {peak:.0f} MiB (target {against(peak, MEMORY_TARGET_MIB)})."
        )
    return "\n".join(lines)

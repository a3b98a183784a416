"""Medians and ratios, as a Markdown table."""

from statistics import median

from lab import Cost

Results = dict[str, dict[str, list[Cost]]]

# The most that our median may be, as a multiple of kubectl's.
TARGETS = {
    "install 1,000": 0.8,
    "change 1% of 1,000": 0.3,
    "install 1,000, 20 ms link": 0.3,
    "change 1% of 1,000, 20 ms link": 0.1,
    "install 10": 2,
    "verify 1,000": 0.2,
    "read kube-prometheus offline": 0.5,
}
GROWTH_TARGET = 12
MEMORY_TARGET_MIB = 400
COLUMNS = [
    "Work",
    "Tool",
    "Median s (range)",
    "Ratio to kubectl",
    "Target",
    "Requests",
    "CPU s, tool / control plane",
    "Peak MiB, own / with children",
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
    ratio = seconds(costs) / seconds(by_tool["kubectl"]) if "kubectl" in by_tool else None
    target = TARGETS.get(work) if tool == "ceremony" else None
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


def table(results: Results) -> str:
    rows = [COLUMNS, ["---"] * len(COLUMNS)]
    rows.extend(row(work, tool, by_tool) for work, by_tool in results.items() for tool in sorted(by_tool))
    lines = [f"| {' | '.join(cells)} |" for cells in rows]
    if "install 20,000" in results:
        small, large = (results[f"install {count}"]["ceremony"] for count in ("2,000", "20,000"))
        growth, peak = seconds(large) / seconds(small), max(cost.own_mib for cost in large)
        lines.append(
            f"\n20,000 objects take {growth:.1f} times as long as 2,000 (target {against(growth, GROWTH_TARGET)}), "
            f"in {peak:.0f} MiB (target {against(peak, MEMORY_TARGET_MIB)})."
        )
    return "\n".join(lines)

"""The serving benchmark as Markdown tables and a chart."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.markdown import table
from benchmarks.serving.servers import PEERS

MEDIAN, P99, BARE = "median µs", "p99 µs", "bare graph"
Results = dict[str, dict[str, float]]


def ratio(case: str, found: dict[str, float]) -> float:
    peers = [value for name, value in found.items() if name in PEERS]
    ours = max(found["hdenet"], found.get("hdenet, binary tensors", 0))
    return ours / (min(peers) if case in (MEDIAN, P99) else max(peers))


def markdown(title: str, results: Results) -> str:
    names = dict.fromkeys(name for found in results.values() for name in found)
    names = sorted(names, key=lambda name: not name.startswith("hdenet"))
    rows = [
        [n, *(f"{found[n]:,}" if n in found else "" for found in results.values())] for n in names
    ]
    ratios = [
        f"**{ratio(case, found):.2f}x**" if PEERS.keys() & found else ""
        for case, found in results.items()
    ]
    return table([title, *results], [*rows, ["**hdenet / best peer**", *ratios]])


def chart(results: dict[str, Results], path: Path) -> None:
    cases, names = ["1 row x 64", "100 rows", "1,000 rows"], ["hdenet", *PEERS]
    figure = Figure((9, 1.7 * len(results)), layout="constrained")
    grid = figure.subplots(len(results), len(cases), sharey=True, squeeze=False)
    for row, (workload, found) in zip(grid, results.items(), strict=True):
        for axes, case in zip(row, cases, strict=True):
            rates = [found[case].get(name, 0) for name in names]
            bars = axes.barh(names, rates, color=["#2f5fd0"] + ["#a9b1c1"] * len(PEERS))
            axes.bar_label(
                bars, [f"{rate:,.0f}" if rate else "" for rate in rates], padding=3, fontsize=8
            )
            axes.set(xticks=[], xlim=(0, 1.3 * max(rates)), ylim=(len(names) - 0.4, -0.6))
            axes.set_title(f"{workload}: {case}", loc="left", fontsize=9)
            axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("JSON rows per second on one core", x=0.01, ha="left")
    figure.savefig(path, dpi=100)

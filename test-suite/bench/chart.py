"""Draws docs/benchmark.svg from the table of workloads in docs/performance.md. scripts/chart calls this."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent.parent.parent / "docs"
# A workload's name, and the region times of its twin, of Berth and of stock Clang.
ROW = re.compile(
    r"^\| (\w+) \| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|(?: [\d.]+ \|){5}$", re.MULTILINE
)
TICKS = [0.5, 1, 2, 5, 10, 20, 50, 100, 200]


def main() -> None:
    rows = ROW.findall((DOCS / "performance.md").read_text())
    ratios = sorted(
        (float(stock) / float(twin), float(berth) / float(twin), name)
        for name, twin, berth, stock in rows
    )
    stock, berth, names = zip(*ratios, strict=True)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "berth"})
    figure, axes = plt.subplots(figsize=(8, 4.4), layout="constrained")
    axes.axvline(1, color="#444444", linewidth=1, label="Hand-written CUDA")
    axes.hlines(names, berth, stock, color="#cccccc", zorder=1)
    axes.scatter(berth, names, color="#0b6bcb", label="Berth", zorder=3)
    axes.scatter(stock, names, color="#c75b12", marker="s", label="Stock Clang")
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick}×" for tick in TICKS])
    axes.minorticks_off()
    axes.set_xlabel(
        "Time of the offloaded work over hand-written CUDA's, on an H200 (less is better)"
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(DOCS / "benchmark.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()

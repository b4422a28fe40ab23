"""Draws speed-ups.png and threads.png in FOLDER, from its NAME.json: plots.py FOLDER [NAME]"""

import json
import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt
from measure import Record
from report import best, grouped, libraries, speed_ups


def plot_speed_ups(cases: list[Record], target: Path) -> None:
    groups = grouped([case for case in cases if speed_ups(case) and not case["threads"]])
    if not groups:
        return
    figure, axes = plt.subplots(figsize=(9, 1.5 + 0.4 * len(groups)), layout="constrained")
    peers = libraries(cases)
    for k, peer in enumerate(peers):
        points = [
            (speed_ups(case)[peer], row + 0.7 * ((k + 0.5) / len(peers) - 0.5))
            for row, group in enumerate(groups.values())
            for case in group
            if peer in speed_ups(case)
        ]
        axes.plot([x for x, _ in points], [y for _, y in points], ".", alpha=0.6, label=peer)
    for row in range(0, len(groups), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("the peer's time over spadix's; one point a case")
    axes.set_yticks(range(len(groups)), [f"{name}: {work}" for name, work in groups])
    axes.set_ylim(len(groups) - 0.5, -0.5)
    figure.legend(loc="outside upper center", ncols=3, markerscale=2)
    figure.savefig(target, dpi=90)


def plot_threads(cases: list[Record], target: Path) -> None:
    counts = sorted({case["threads"] for case in cases} - {0})
    if not counts:
        return
    figure, axes = plt.subplots(figsize=(5, 3.5), layout="constrained")
    groups = [[case for case in cases if case["threads"] == count] for count in counts]
    for library in sorted(best(groups[0][0])):
        rates = [
            geometric_mean(
                2e-9 * c["entries"] * c["width"] / best(c)[library]["seconds"] for c in g
            )
            for g in groups
        ]
        axes.plot(counts, rates, "o-", label=library)
    axes.set(xlabel="threads", ylabel="SpMM, GFLOP/s", xticks=counts, ylim=(0, None))
    axes.legend()
    figure.savefig(target, dpi=90)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    name = sys.argv[2] if len(sys.argv) > 2 else "results"
    measured = json.loads((folder / f"{name}.json").read_text())["cases"]
    plot_speed_ups(measured, folder / "speed-ups.png")
    plot_threads(measured, folder / "threads.png")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reads the curves as JSON on standard input, and writes a PNG to standard output."""

import json
import sys

import matplotlib.pyplot as pyplot

COLOURS = {"srxe": "tab:blue", "rxe": "tab:orange", "siw": "tab:green"}


def draw(panels: list[dict], caption: str) -> None:
    columns = min(2, len(panels))
    rows = -(-len(panels) // columns)
    figure, grid = pyplot.subplots(
        rows, columns, figsize=(5.5 * columns, 3.8 * rows), squeeze=False, layout="constrained"
    )
    for axes, panel in zip(grid.flat, panels, strict=False):
        for driver, points in panel["curves"].items():
            sizes, lows, medians, highs = zip(*sorted(points), strict=True)
            axes.plot(sizes, medians, marker=".", label=driver, color=COLOURS[driver])
            axes.fill_between(sizes, lows, highs, alpha=0.2, color=COLOURS[driver])
        axes.set(title=panel["title"], xlabel="message size, bytes", ylabel=panel["unit"])
        axes.set_xscale("log", base=2)
        axes.set_yscale("log")
        axes.grid(alpha=0.3)
        axes.legend()
    figure.suptitle(caption, fontsize="small")
    figure.savefig(sys.stdout.buffer, format="png")


if __name__ == "__main__":
    draw(**json.load(sys.stdin))

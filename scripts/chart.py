#!/usr/bin/env python3
"""Draws the README's chart from the benchmarks' --json output: chart.py FIGURES > docs/speed.svg"""

import json
import math
import sys
from pathlib import Path

# A benchmark's name for the work, and the chart's.
BARS = {
    "Top 10, one client": "BM25 top 10, one client",
    "Top 10, 64 clients": "BM25 top 10, 64 clients",
    "Build": "Text index build",
    "count(*), any word": "count(*) of matching rows",
    "Ids of rows holding a two-word phrase": "Ids of rows with a phrase",
    "rmat_20_57: triangles": "Triangles, 16M edges",
    "rmat_20_57: 4-cliques": "4-cliques, 16M edges",
    "rmat_20_57: 4-cycles": "4-cycles, 16M edges",
    "facebook: 4-cliques beside the self-join": "4-cliques, 88,000 edges",
}
WIDTH, LEFT, DECADE, TOP, ROW = 860, 200, 100, 44, 28


def text(x: float, y: float, words: str, anchor: str = "start", fill: str = "#1f2328") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{fill}">{words}</text>'


def main() -> None:
    lines = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
    figures = {figure["work"]: figure for figure in map(json.loads, lines)}
    bottom = TOP + ROW * len(BARS)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}"'
        ' font-family="sans-serif" font-size="13">'
    )
    print('<rect width="100%" height="100%" fill="white"/>')
    print(text(LEFT, 24, "Times faster than the peer, on a logarithmic scale"))
    for power in range(6):
        x = LEFT + DECADE * power
        print(f'<path d="M{x} {TOP - 6}V{bottom}" stroke="#e4e7eb"/>')
        print(text(x, bottom + 18, f"{10**power:,}", "middle", "#59636e"))
    for row, (work, label) in enumerate(BARS.items()):
        gain, peer = figures[work]["gain"], figures[work]["peer"]
        y, length = TOP + ROW * row, DECADE * math.log10(gain)
        print(text(LEFT - 10, y + 14, label, "end"))
        print(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="19" fill="#2f6fb3"/>')
        print(text(LEFT + length + 8, y + 14, f"{float(f'{gain:.2g}'):,g}× {peer}"))
    print("</svg>")


if __name__ == "__main__":
    main()

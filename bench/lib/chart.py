"""Gains as a bar chart in SVG."""

import math
from collections.abc import Mapping

from .figures import Figure

WIDTH, LEFT, DECADE, DECADES, TOP, ROW = 900, 300, 120, 4, 44, 28


def text(x: float, y: float, words: str, anchor: str = "start", fill: str = "#1f2328") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{fill}">{words}</text>'


def bars(figures: Mapping[str, Figure]) -> str:
    """A bar for each label and figure."""
    bottom = TOP + ROW * len(figures)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 30}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 24, "Times faster than the peer, on a logarithmic scale"),
    ]
    for power in range(DECADES + 1):
        x = LEFT + DECADE * power
        lines.append(f'<path d="M{x} {TOP - 6}V{bottom}" stroke="#e4e7eb"/>')
        lines.append(text(x, bottom + 18, f"{10**power:,}", "middle", "#59636e"))
    for row, (label, figure) in enumerate(figures.items()):
        y, length = TOP + ROW * row, DECADE * math.log10(max(figure.gain or 1, 1))
        lines.append(text(LEFT - 10, y + 14, label, "end"))
        lines.append(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="19" fill="#2f6fb3"/>')
        lines.append(text(LEFT + length + 8, y + 14, f"{figure.shown_gain()} {figure.peer}"))
    return "\n".join([*lines, "</svg>\n"])

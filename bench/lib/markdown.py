"""Figures as Markdown tables."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from .figures import Figure

CODE = re.compile(
    r"""count\(\*\) | int\[\] | '[^']*%[^']*' | [\w.]*\w_[\w.]*\w(\ =\ \w+)?
    | @@@ | @@ | && | @> | <@ | <\#> | <-> | ~\*?""",
    re.VERBOSE,
)
PRODUCTS = ("gpu_index", "pg_trgm")

WRITTEN = re.compile(r"(, \d+% changed)?, a commit before each$")
TIMES = ("Quiet", "Beside a writer", "CPU", "CPU, writer")
MISSED = "†"


def marked(text: str) -> str:
    """Sets names and operators as code, and keeps a bar from ending the cell."""
    if "`" not in text:
        text = CODE.sub(lambda code: code[0] if code[0] in PRODUCTS else f"`{code[0]}`", text)
    return text.replace("|", "\\|")


def table(heads: Sequence[str], alignments: str, rows: Iterable[Sequence[str]]) -> str:
    """alignments has an l or an r for each column."""
    rule = "".join("|---" if alignment == "l" else "|--:" for alignment in alignments) + "|\n"
    head, *body = ("| " + " | ".join(map(marked, row)) + " |\n" for row in [heads, *rows])
    return head + rule + "".join(body)


def grouped(figures: Iterable[Figure], key: Callable[[Figure], str]) -> dict[str, list[Figure]]:
    groups: dict[str, list[Figure]] = {}
    for figure in figures:
        groups.setdefault(key(figure), []).append(figure)
    return groups


def title(figure: Figure) -> str:
    is_device = figure.variant in ("", "auto", "cpu")
    return figure.work if is_device else f"{figure.work}, {figure.variant}"


def cell(figure: Figure) -> str:
    return figure.shown() + MISSED * figure.missed


@dataclass
class Row:
    """One work's figures by their heads in TIMES, and those that have a peer by its name."""

    label: str
    times: dict[str, Figure] = field(default_factory=dict)
    peers: dict[str, Figure] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)

    def add(self, figure: Figure) -> None:
        quiet, written = TIMES[2:] if figure.variant == "cpu" else TIMES[:2]
        self.figures.append(figure)
        if figure.peer == "quiet" and figure.peer_value is not None:
            self.times.setdefault(quiet, replace(figure, value=figure.peer_value, missed=False))
        elif figure.peer:
            self.peers.setdefault(figure.peer, figure)
        is_written = figure.peer == "quiet" or re.search("commit|beside", title(figure))
        self.times[written if is_written else quiet] = figure

    def first(self) -> Figure:
        return self.figures[0]

    def cells(self) -> dict[str, str]:
        peers = self.peers.values()
        return {head: cell(figure) for head, figure in self.times.items()} | {
            "Peer": "; ".join(f"{figure.peer} {figure.shown_peer()}" for figure in peers),
            "Gain": "; ".join(figure.shown_gain() for figure in peers),
        }


def rows_of(figures: Iterable[Figure]) -> list[Row]:
    """Joins a work's figures from both devices, quiet and beside a writer."""
    rows: dict[str, Row] = {}
    for figure in figures:
        label = WRITTEN.sub("", title(figure))
        rows.setdefault(label, Row(label)).add(figure)
    return list(rows.values())


def by_work(rows: Sequence[Row], heads: Sequence[str] = TIMES) -> str:
    """Leaves out the columns that are empty."""
    cells = [row.cells() for row in rows]
    used = [head for head in (*heads, "Peer", "Gain") if any(each.get(head) for each in cells)]
    lines = (
        [row.label, *(each.get(head, "") for head in used)]
        for row, each in zip(rows, cells, strict=True)
    )
    return table(["Work", *used], "l" + "".join("rl"[head == "Peer"] for head in used), lines)


def by_variant(rows: Iterable[Row]) -> str:
    """A row for each work, and a column for each variant, with the gain in parentheses."""
    figures = [figure for row in rows for figure in row.figures]
    variants = list(grouped(figures, lambda figure: figure.variant))
    lines = []
    for work, group in grouped(figures, lambda figure: figure.work).items():
        cells = {f.variant: cell(f) + (f" ({f.shown_gain()})" if f.peer else "") for f in group}
        lines.append([work, *(cells.get(variant, "") for variant in variants)])
    return table(["", *variants], "l" + "r" * len(variants), lines)

"""Figures as Markdown tables."""

import re
import statistics
from collections.abc import Callable, Iterable, Sequence

from .figures import Figure, shown

# The gain under which a corner is listed. Between this and 1, the order changes from run to run.
SLOWER = 0.9

CODE = re.compile(
    r"""count\(\*\) | int\[\] | '[^']*%[^']*' | [\w.]*\w_[\w.]*\w(\ =\ \w+)?
    | @@@ | @@ | && | @> | <@ | <\#> | <-> | ~\*?""",
    re.VERBOSE,
)
PRODUCTS = ("gpu_index", "pg_trgm")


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


def with_gain(value: str, figure: Figure) -> str:
    return f"{value} ({figure.shown_gain()})" if figure.peer else value


def plain(labelled: Iterable[tuple[str, Figure]]) -> str:
    """A row for each figure."""
    rows = [(words, f.shown(), f.peer, f.shown_peer(), f.shown_gain()) for words, f in labelled]
    if not any(row[2] for row in rows):
        return table(("Work", "gpu_index"), "lr", (row[:2] for row in rows))
    return table(("Work", "gpu_index", "Beside", "Its figure", "Gain"), "lrlrr", rows)


def by_variant(figures: Sequence[Figure]) -> str:
    """A row for each work, and a column for each variant."""
    variants = list(grouped(figures, lambda figure: figure.variant))
    rows = []
    for work, group in grouped(figures, lambda figure: figure.work).items():
        cells = {figure.variant: with_gain(figure.shown(), figure) for figure in group}
        rows.append([work, *(cells.get(variant, "") for variant in variants)])
    return table(["", *variants], "l" + "r" * len(variants), rows)


def by_peer(figures: Sequence[Figure]) -> str:
    """A row for each work, and a column for each peer."""
    peers = list(grouped(figures, lambda figure: figure.peer))
    rows = []
    for work, group in grouped(figures, lambda figure: figure.work).items():
        cells = {figure.peer: with_gain(figure.shown_peer(), figure) for figure in group}
        rows.append([work, group[0].shown(), *(cells.get(peer, "") for peer in peers)])
    return table(["Work", "gpu_index", *peers], "lr" + "r" * len(peers), rows)


def tables(figures: Sequence[Figure]) -> str:
    """Up to three: the figures with variants, the works with several peers, and the rest."""
    single = [figure for figure in figures if not figure.variant]
    works = grouped(single, lambda figure: figure.work)
    common = grouped(single, lambda figure: figure.peer)
    several = [f for f in single if len(works[f.work]) > 1 and len(common[f.peer]) > 1]
    rest = [(figure.work, figure) for figure in single if figure not in several]
    varied = [figure for figure in figures if figure.variant]
    parts = (varied and by_variant(varied), several and by_peer(several), rest and plain(rest))
    return "\n".join(part for part in parts if part)


def gain_of(figure: Figure) -> float:
    return figure.gain or 0


def on_device(figures: Iterable[Figure], device: str) -> list[Figure]:
    return [figure for figure in figures if figure.variant.endswith(device)]


def corners(figures: Sequence[Figure]) -> str:
    """The gains of each area, and then each case that is slower under auto, at its worse size."""
    devices = [device for device in ("auto", "cpu", "gpu") if on_device(figures, device)]
    areas = []
    for section, group in grouped(figures, lambda figure: figure.section).items():
        areas.append([section.split(".")[1], str(len({figure.work for figure in group}))])
        for device in devices:
            gains = [gain_of(figure) for figure in on_device(group, device)]
            ends = (statistics.median(gains), min(gains)) if gains else ()
            areas[-1] += [shown(gain, "x") for gain in ends] or ["", ""]
    heads = [f"`{device}`, {which}" for device in devices for which in ("median", "least")]
    summary = table(["Area", "Cases", *heads], "lr" + "r" * len(heads), areas)

    slower = sorted((f for f in on_device(figures, "auto") if gain_of(f) < SLOWER), key=gain_of)
    worst = [group[0] for group in grouped(slower, lambda f: f.section + f.work).values()]
    listed = [(f"{figure.work} ({figure.variant.split()[0]})", figure) for figure in worst]
    return f"{summary}\n{plain(listed)}" if listed else summary

"""Puts the figures of one run into the pages and the chart: report.py FIGURES

A page marks a place for tables with the sections or suites whose figures go there:

    <!-- figures: text.build text.top -->
    <!-- end -->

A place for which the run has no figures stays as it is. Only a whole run changes the headlines.
"""

import re
import sys
from pathlib import Path
from typing import NamedTuple

from harness.installation import ROOT
from lib import chart, markdown
from lib.figures import Figure, read_figures

PAGES = ("README.md", "docs/performance.md")
PLACE = re.compile(r"(<!-- figures: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)


class Headline(NamedTuple):
    """The section, work and variant of a quiet figure, and of that beside a writer."""

    quiet: tuple[str, str, str]
    written: tuple[str, str, str]


def in_suite(suite: str, section: str, work: str, percent: int, variant: str) -> Headline:
    written = f"{work}, {percent}% changed, a commit before each"
    return Headline((f"{suite}.{section}", work, variant), (f"{suite}.changed", written, variant))


HEADLINES = {
    "Newest 10 matches among 4 million passages": in_suite(
        "sorts", "quiet", "Newest 10 matches", 2, "auto"
    ),
    "Top 10 by BM25 and price": in_suite(
        "sorts", "quiet", "Top 10 by score times ln(2 + price)", 2, "auto"
    ),
    "Three facets of the matches": in_suite("facets", "quiet", "Three facets", 2, "auto"),
    "Exact top 10 of a million vectors": Headline(
        ("vectors.dense", "One query", ""),
        ("vectors.dense", "One query, 1% changed, a commit before each", ""),
    ),
    "4-cliques among 16 million edges": Headline(
        ("graph_patterns.cliques", "rmat_20_57", "4-cliques"),
        (
            "graph_patterns.changed",
            "rmat_20_57_mixed: 4-cliques, 1% changed, a commit before each",
            "",
        ),
    ),
    "Triangles of large payments, 16 million rows": Headline(
        ("graph_rows.quiet", "Triangles of payments above 9,000", "auto"),
        (
            "graph_rows.changed",
            "Triangles of payments above 9,000, 1% changed, a commit before each",
            "",
        ),
    ),
    "Breadth first over 64 million edges": in_suite(
        "paths", "distances", "Steps from one vertex to all", 1, "auto"
    ),
}


def headlines(figures: list[Figure], written: bool = False) -> dict[str, Figure]:
    by_key = {figure.key[:3]: figure for figure in figures}
    keys = {words: line.written if written else line.quiet for words, line in HEADLINES.items()}
    return {words: by_key[key] for words, key in keys.items() if key in by_key}


def headline_table(figures: list[Figure]) -> str:
    written = {words: f.shown() for words, f in headlines(figures, written=True).items()}
    rows = (
        (words, f.shown(), written.get(words, ""), f.peer, f.shown_peer(), f.shown_gain())
        for words, f in headlines(figures).items()
    )
    heads = ("Work", "Quiet", "Beside a writer", "Peer", "Its time", "Gain, quiet")
    return markdown.table(heads, "lrrlrr", rows)


def is_whole(figures: list[Figure]) -> bool:
    return any(figure.section == "run" for figure in figures)


def content(names: list[str], figures: list[Figure], unplaced: set[str]) -> str:
    """What the run has for one place. Takes the sections that it shows out of unplaced."""
    if names == ["headlines"]:
        return headline_table(figures) if is_whole(figures) else ""
    picked: list[Figure] = []
    for name in names:
        found = [f for f in figures if name in (f.section, f.section.split(".")[0])]
        if not found:
            print(f"The run has no figures for {name}.", file=sys.stderr)
        picked += found
    unplaced -= {figure.section for figure in picked}
    if not picked:
        return ""
    if names == ["run"]:
        return f"It took {picked[-1].shown()} with: {picked[-1].work}.\n"
    return markdown.corners(picked) if names == ["corners"] else markdown.tables(picked)


def main() -> None:
    figures = read_figures(Path(sys.argv[1]))
    unplaced = {figure.section for figure in figures} - {"failed"}

    def fill(place: re.Match[str]) -> str:
        text = content(place[2].split(), figures, unplaced)
        return f"{place[1]}\n{text}\n{place[3]}" if text else place[0]

    for page in (ROOT / name for name in PAGES):
        page.write_text(PLACE.sub(fill, page.read_text(encoding="utf-8")), encoding="utf-8")
    if is_whole(figures):
        (ROOT / "docs/speed.svg").write_text(chart.bars(headlines(figures)), encoding="utf-8")
    for work in (figure.work for figure in figures if figure.section == "failed"):
        print(f"{work} failed in this run, and lacks figures.", file=sys.stderr)
    for section in sorted(unplaced):
        print(f"No page has a place for {section}.", file=sys.stderr)


if __name__ == "__main__":
    main()

"""Puts the figures of one run into the pages and the chart: report.py FIGURES

A page marks a place for tables with the sections or suites whose figures go there:

    <!-- figures: text.build text.top -->
    <!-- end -->
"""

import re
import sys
from pathlib import Path

from harness.installation import ROOT
from lib import chart, markdown
from lib.figures import Figure, read_figures

PAGES = ("README.md", "docs/performance.md")
PLACE = re.compile(r"(<!-- figures: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)

# By section, work, variant and peer: the words for a figure in the README and in the chart.
HEADLINES = {
    ("text.top", "Top 10, one client", "", "pg_textsearch"): "BM25 top 10 of 4 million passages",
    ("sorts.quiet", "Newest 10 matches", "auto", "Tantivy"): "Their newest 10 matches",
    ("facets.quiet", "Three facets", "auto", "Tantivy"): "Three facets of the matches",
    ("graph_patterns.cliques", "rmat_20_57", "4-cliques", "GLumin"): (
        "4-cliques among 16 million edges"
    ),
    ("graph_joins.lsqb", "LSQB-shaped q3", "", "DuckDB"): "A cyclic join of 50 million rows",
    ("paths.distances", "Steps from one vertex to all", "auto", "GAP"): (
        "Breadth first over 64 million edges"
    ),
}


def headlines(figures: list[Figure]) -> dict[str, Figure]:
    by_key = {figure.key: figure for figure in figures}
    return {words: by_key[key] for key, words in HEADLINES.items() if key in by_key}


def content(names: list[str], figures: list[Figure], unplaced: set[str]) -> str:
    """What stands in one place. Takes the sections that it shows out of unplaced."""
    if names == ["headlines"]:
        return markdown.plain(headlines(figures).items())
    picked: list[Figure] = []
    for name in names:
        found = [f for f in figures if name in (f.section, f.section.split(".")[0])]
        if not found:
            print(f"The run has no figures for {name}.", file=sys.stderr)
        picked += found
    unplaced -= {figure.section for figure in picked}
    if not picked:
        return "Not measured in this run.\n"
    if names == ["run"]:
        return f"It took {picked[-1].shown()} with: {picked[-1].work}.\n"
    return markdown.corners(picked) if names == ["corners"] else markdown.tables(picked)


def main() -> None:
    figures = read_figures(Path(sys.argv[1]))
    unplaced = {figure.section for figure in figures} - {"failed"}

    def fill(place: re.Match[str]) -> str:
        return f"{place[1]}\n{content(place[2].split(), figures, unplaced)}\n{place[3]}"

    for page in (ROOT / name for name in PAGES):
        page.write_text(PLACE.sub(fill, page.read_text(encoding="utf-8")), encoding="utf-8")
    (ROOT / "docs/speed.svg").write_text(chart.bars(headlines(figures)), encoding="utf-8")
    for work in (figure.work for figure in figures if figure.section == "failed"):
        print(f"{work} failed in this run, and lacks figures.", file=sys.stderr)
    for section in sorted(unplaced):
        print(f"No page has a place for {section}.", file=sys.stderr)


if __name__ == "__main__":
    main()

"""Puts the figures of one run into the pages and the chart: report.py FIGURES

A page marks a place with the name of a table in contents.py, or of a paragraph below:

    <!-- figures: search -->
    <!-- end -->

A whole run rewrites every place but those of OWN_RUNS, which wait for their sections.
"""

import re
import statistics
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from contents import BY_VARIANT, BY_WORK, HEADLINES, OWN_RUNS, Pick
from harness.installation import ROOT
from lib import chart, markdown
from lib.figures import Figure, read_figures, shown
from lib.markdown import Row

PAGES = ("README.md", "docs/performance.md")
PLACE = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
ABSENT = "Not measured in this run.\n"

# The gain under which a corner is listed. Short statements vary by as much from run to run.
SLOWER = 0.8


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False) + "\n"


def picked(picks: Sequence[Pick], figures: Sequence[Figure]) -> list[Row]:
    return [row for pick in picks for row in pick.rows(figures)]


def headlines(figures: Sequence[Figure]) -> list[Row]:
    """Those that have a peer."""
    found = []
    for label, picks in HEADLINES.items():
        rows = picked(picks, figures)
        if rows and rows[0].peers:
            times = {head: figure for row in reversed(rows) for head, figure in row.times.items()}
            plain = {head: replace(figure, missed=False) for head, figure in times.items()}
            found.append(Row(label, plain, rows[0].peers, rows[0].figures))
    return found


def run(figures: Sequence[Figure]) -> str:
    whole = next(figure for figure in reversed(figures) if figure.section == "run")
    failed = ", ".join(figure.work for figure in figures if figure.section == "failed")
    text = f"They are from one run, which took {whole.shown()} with: {whole.work}."
    return paragraph(text + (f" These failed, and lack figures: {failed}." if failed else ""))


def corners(figures: Sequence[Figure]) -> str:
    """The median gains, and each case that is slower under auto, at its worse size."""
    cases = sorted((f for f in figures if f.section.startswith("corners.")), key=gain_of)
    if not cases:
        return ABSENT
    devices = markdown.grouped(cases, lambda figure: figure.variant.split()[1])
    medians = (
        f"{shown(statistics.median(map(gain_of, group)), 'x')} under `{device}`"
        for device, group in sorted(devices.items())
    )
    works = markdown.grouped(devices.get("auto", []), lambda figure: figure.section + figure.work)
    slower = [
        f"{markdown.marked(f.work)} {f.shown_gain()}"
        for f, *_ in works.values()
        if gain_of(f) < SLOWER
    ]
    return paragraph(
        f"The median gain of {len(works)} cases is {', '.join(medians)}."
        f" Under `auto`, {len(slower)} are below {SLOWER}×: {'; '.join(slower)}."
    )


def gain_of(figure: Figure) -> float:
    return figure.gain or 0


def other_misses(figures: Sequence[Figure]) -> str:
    tables = (*BY_WORK.values(), *BY_VARIANT.values())
    in_tables = {f for picks in tables for row in picked(picks, figures) for f in row.figures}
    misses = [
        f"{markdown.marked(', '.join(filter(None, (f.work, f.variant))))} ({f.shown()})"
        for f in figures
        if f.missed and f not in in_tables
    ]
    return paragraph(f"Misses that no table shows: {'; '.join(misses) or 'none'}.")


def table(name: str, figures: Sequence[Figure]) -> str:
    picks = (BY_WORK | BY_VARIANT)[name]
    rows = picked(picks, figures)
    for pick in picks:
        if not pick.rows(figures):
            print(f"The table {name} lacks {pick.sections} {pick.works}", file=sys.stderr)
    if not rows:
        return ABSENT
    return markdown.by_work(rows) if name in BY_WORK else markdown.by_variant(rows)


PARAGRAPHS: dict[str, Callable[[Sequence[Figure]], str]] = {
    "run": run,
    "corners": corners,
    "misses": other_misses,
    "headlines": lambda figures: markdown.by_work(headlines(figures), markdown.TIMES[:2]),
}


def main() -> None:
    figures = read_figures(Path(sys.argv[1]))
    is_whole = any(figure.section == "run" for figure in figures)

    def fill(place: re.Match[str]) -> str:
        name = place[2]
        if name in OWN_RUNS:
            if not all(pick.rows(figures) for pick in (BY_WORK | BY_VARIANT)[name]):
                return place[0]
        elif not is_whole:
            return place[0]
        text = PARAGRAPHS[name](figures) if name in PARAGRAPHS else table(name, figures)
        return f"{place[1]}\n{text}\n{place[3]}"

    for page in (ROOT / name for name in PAGES):
        page.write_text(PLACE.sub(fill, page.read_text(encoding="utf-8")), encoding="utf-8")
    if is_whole:
        bars = chart.bars({row.label: row.first() for row in headlines(figures)})
        (ROOT / "docs/speed.svg").write_text(bars, encoding="utf-8")


if __name__ == "__main__":
    main()

"""Pages of the shop's matches in the order of columns and formulas, with totals and by groups.

Answers are checked against PostgreSQL's own sort of the table's rows.
"""

from dataclasses import dataclass
from typing import Any

from lib import Bench, main, named
from textlib import page
from textlib.page import MATCHES, Search
from textlib.shop import TABLE

SCORE = "(body <#> '{0}')"


@dataclass(frozen=True)
class Work:
    """A page of rows, the same for Tantivy if it can do that, and the target on a GPU."""

    order: str
    peer: Search | None = None
    target: float | None = None
    columns: str = "id"
    condition: str = MATCHES
    limit: str = "LIMIT 10"
    groups: str = ""

    def form(self, tie_break: str = "") -> str:
        source = f"{TABLE} WHERE {self.condition}"
        order = self.order
        if self.groups:
            best = f"""SELECT DISTINCT ON ({self.groups}) id, {order} AS key FROM {source}
                       ORDER BY {self.groups}, key{tie_break}"""
            source, order = f"({best}) best", "key"
        return f"SELECT {self.columns} FROM {source} ORDER BY {order}{tie_break} {self.limit}"


def newest(searcher: Any, query: object) -> object:  # noqa: ANN401
    return searcher.search(query, 10, count=False, order_by_field="created")


def boosted(searcher: Any, query: object) -> object:  # noqa: ANN401
    """Tantivy's one formula: the score times log2(2 + field)."""
    return searcher.search(query, 10, count=False, weight_by_field="price")


def counted(searcher: Any, query: object) -> object:  # noqa: ANN401
    return searcher.search(query, 10, count=True)


BOOSTED = f"{SCORE} * ln(2 + price)"
WORK = {
    "Newest 10 matches": Work("created DESC", newest, 0.00025),
    "Top 10 by score times ln(2 + price)": Work(BOOSTED, boosted, 0.0003),
    "Top 10 with count(*) OVER ()": Work(SCORE, counted, 0.0003, "id, count(*) OVER ()"),
    "The best hit of each brand, top 10": Work(SCORE, None, 0.0004, groups="brand"),
    "Newest 10 matches, with their scores": Work("created DESC", columns=f"id, {SCORE}"),
    "Newest 10 with count(*) OVER ()": Work("created DESC", columns="id, count(*) OVER ()"),
    "Newest 10 of one tenant": Work("created DESC", condition=f"{MATCHES} AND tenant = 7"),
    "Newest 10 of all rows": Work("created DESC", condition="true"),
    "By three columns": Work("category, created DESC, price"),
    "The 20th page by OFFSET": Work("price DESC", limit="LIMIT 10 OFFSET 190"),
    "A middle page by its keys": Work(
        "created DESC, id DESC", condition=f"{MATCHES} AND (created, id) < ('2022-06-01', 1000)"
    ),
    "Top 10 by score, then newest": Work(f"{SCORE}, created DESC"),
    "Top 10 by score, decaying with age": Work(
        f"{SCORE} * exp((created - date '2025-07-01') / 365.0::float8)"
    ),
    "A formula over two columns' scores": Work(
        f"(2 * (title <#> '{{0}}') + {SCORE}) * ln(2 + price)",
        condition=f"title @@@ '{{0}}' OR {MATCHES}",
    ),
    "The best hit of each tenant": Work(SCORE, groups="tenant", limit=""),
    "The cheapest hit of each brand, top 10": Work("price", groups="brand"),
}
PARTS = [page.Part(name, work.form(), work.target, work.peer) for name, work in WORK.items()]
TARGETS = [part for part in PARTS if part.target]
OTHERS = [part for part in PARTS if not part.target]


def check_answers(bench: Bench, parts: list[page.Part], joint: str) -> None:
    """A bitmap scan analyzes each match for its score."""
    words = page.checked_words(bench, joint)
    for part in parts:
        page.check(bench, part.name, WORK[part.name].form(", id").format(words), "enable_indexscan")


def quiet(bench: Bench) -> None:
    page.record_quiet(bench, TARGETS)
    check_answers(bench, TARGETS, page.ANY)


def others(bench: Bench) -> None:
    page.record_quiet(bench, OTHERS)
    check_answers(bench, OTHERS, page.ALL)


def changed(bench: Bench) -> None:
    page.record_changed(bench, TARGETS)
    check_answers(bench, TARGETS, page.ALL)


SECTIONS = named(quiet, others, changed)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

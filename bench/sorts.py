"""Pages of the shop's matches in the order of columns and formulas, with totals and by groups.

Answers are checked against PostgreSQL's own sort of the table's rows.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lib import Bench, main, named
from textlib import shop, tantivy_shop
from textlib.shop import TABLE

MATCHES = "body @@@ '{0}'"
SCORE = "(body <#> '{0}')"
Search = Callable[[Any, Any], object]


@dataclass(frozen=True)
class Work:
    """A page of rows, the same for Tantivy if it can do that, and the target on a GPU."""

    order: str
    peer: Search | None = None
    target: float | None = None
    columns: str = "id"
    condition: str = MATCHES
    page: str = "LIMIT 10"
    groups: str = ""

    def form(self, tie_break: str = "") -> str:
        source = f"{TABLE} WHERE {self.condition}"
        order = self.order
        if self.groups:
            best = f"""SELECT DISTINCT ON ({self.groups}) id, {order} AS key FROM {source}
                       ORDER BY {self.groups}, key{tie_break}"""
            source, order = f"({best}) best", "key"
        return f"SELECT {self.columns} FROM {source} ORDER BY {order}{tie_break} {self.page}"


def by_field(field: str, offset: int = 0) -> Search:
    return lambda searcher, query: searcher.search(
        query, 10, count=False, order_by_field=field, offset=offset
    )


def boosted(searcher: Any, query: object) -> object:  # noqa: ANN401
    """Tantivy's one formula: the score times log2(2 + field)."""
    return searcher.search(query, 10, count=False, weight_by_field="price")


def counted(searcher: Any, query: object) -> object:  # noqa: ANN401
    return searcher.search(query, 10, count=True)


BOOSTED = f"{SCORE} * ln(2 + price)"
WORK = {
    "Newest 10 matches": Work("created DESC", by_field("created"), 0.00025),
    "Top 10 by score times ln(2 + price)": Work(BOOSTED, boosted, 0.0003),
    "Top 10 with count(*) OVER ()": Work(SCORE, counted, 0.0003, "id, count(*) OVER ()"),
    "The best hit of each brand, top 10": Work(SCORE, None, 0.0004, groups="brand"),
    "Newest 10 matches, with their scores": Work("created DESC", columns=f"id, {SCORE}"),
    "Newest 10 with count(*) OVER ()": Work("created DESC", columns="id, count(*) OVER ()"),
    "Newest 10 of one tenant": Work("created DESC", condition=f"{MATCHES} AND tenant = 7"),
    "Newest 10 of all rows": Work("created DESC", condition="true"),
    "By three columns": Work("category, created DESC, price"),
    "The 20th page by OFFSET": Work(
        "price DESC", by_field("price", 190), page="LIMIT 10 OFFSET 190"
    ),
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
    "The best hit of each tenant": Work(SCORE, groups="tenant", page=""),
    "The cheapest hit of each brand, top 10": Work("price", groups="brand"),
}
TARGETS = [name for name, work in WORK.items() if work.target]


def check_answers(bench: Bench, names: list[str]) -> None:
    """A bitmap scan analyzes each match for its score, so this takes the query with the fewest."""
    counts = shop.statements(bench, f"SELECT count(*) FROM {TABLE} WHERE {MATCHES}")
    sizes = [int(bench.db.value(count)) for count in counts]
    chosen = min(range(len(sizes)), key=lambda number: (sizes[number] < 300, sizes[number]))
    for name in names:
        statement = shop.statements(bench, WORK[name].form(", id"))[chosen]
        with bench.db.configured({"enable_indexscan": "off"}):
            expected = bench.db.rows(statement)
        for device in shop.devices(bench):
            with bench.db.configured({"gpu_index.device": device}):
                bench.check(name, bench.db.rows(statement), expected)


@functools.cache
def quiet_figure(bench: Bench, name: str, device: str) -> float:
    shop.quiet(bench)
    return shop.one_client(bench, shop.statements(bench, WORK[name].form()), device)


def record_quiet(bench: Bench, names: list[str]) -> None:
    for name in names:
        work = WORK[name]
        figures = {device: quiet_figure(bench, name, device) for device in shop.devices(bench)}
        peer = tantivy_shop.figure(bench, work.peer) if work.peer else None
        for device, seconds in figures.items():
            target = {"times": 2} if device == "cpu" else {"bound": work.target}
            bench.record(name, seconds, "s", peer, variant=device, **target)
    check_answers(bench, names)


def quiet(bench: Bench) -> None:
    record_quiet(bench, TARGETS)


def others(bench: Bench) -> None:
    record_quiet(bench, [name for name in WORK if name not in TARGETS])


def changed(bench: Bench) -> None:
    before = {(n, d): quiet_figure(bench, n, d) for n in TARGETS for d in shop.devices(bench)}
    shop.changed(bench)
    for (name, device), seconds in before.items():
        shop.record_changed(bench, name, shop.statements(bench, WORK[name].form()), device, seconds)
    check_answers(bench, TARGETS)


SECTIONS = named(quiet, others, changed)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

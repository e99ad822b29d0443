"""Facets and aggregates over the shop's matches.

Answers are checked against PostgreSQL's own aggregation of the table's rows.
"""

from dataclasses import dataclass
from typing import Any

from lib import Bench, main, named
from textlib import page
from textlib.page import MATCHES
from textlib.shop import TABLE

Aggregation = dict[str, Any]


@dataclass(frozen=True)
class Work:
    """What follows SELECT and WHERE, the same for Tantivy, and the target on a GPU."""

    columns: str
    rest: str = ""
    peer: Aggregation | None = None
    target: float | None = None
    source: str = TABLE

    def form(self, condition: str = MATCHES) -> str:
        return f"SELECT {self.columns} FROM {self.source} WHERE {condition} {self.rest}"


def terms(field: str, **below: Aggregation) -> Aggregation:
    return {"terms": {"field": field, "size": 10_000}} | ({"aggs": below} if below else {})


def of_price(function: str) -> Aggregation:
    return {function: {"field": "price"}}


WORK = {
    "Three facets": Work(
        "category, tenant, price / 1000 AS band, count(*)",
        "GROUP BY GROUPING SETS (1, 2, 3)",
        {
            "a": terms("category"),
            "b": terms("tenant"),
            "c": {"histogram": {"field": "price", "interval": 1000}},
        },
        0.0005,
    ),
    "A facet over tags": Work(
        "tag, count(*)", "GROUP BY 1", {"a": terms("tags")}, 0.0004, f"{TABLE}, unnest(tags) tag"
    ),
    "A facet over two columns": Work(
        "category, tenant, count(*)",
        "GROUP BY 1, 2",
        {"a": terms("category", b=terms("tenant"))},
        0.0015,
    ),
    "Mean price by category": Work(
        "category, avg(price)", "GROUP BY 1", {"a": terms("category", b=of_price("avg"))}, 0.00035
    ),
    "Least and greatest price": Work(
        "min(price), max(price)", "", {"a": of_price("min"), "b": of_price("max")}, 0.0002
    ),
    "Three facets, one with 1,000 values": Work(
        "category, tenant, brand, count(*)", "GROUP BY GROUPING SETS (1, 2, 3)"
    ),
    "Price bands by width_bucket": Work(
        "width_bucket(price, 0, 10000, 10), count(*)", "GROUP BY 1"
    ),
    "Months by date_trunc": Work("date_trunc('month', created), count(*)", "GROUP BY 1"),
    "The ten dearest brands": Work(
        "brand, avg(price)", "GROUP BY 1 HAVING count(*) > 1 ORDER BY 2 DESC, 1 LIMIT 10"
    ),
    "The ten largest of 50,000 groups": Work(
        "brand, tenant, count(*)", "GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10"
    ),
    "Distinct brands": Work("count(DISTINCT brand)"),
    "Counts with FILTER": Work(
        "count(*) FILTER (WHERE price < 1000), count(*) FILTER (WHERE created > '2024-01-01')"
    ),
    "A sum of a product": Work("category, sum(price * tenant)", "GROUP BY 1"),
}


def peer_of(work: Work) -> page.Search | None:
    return (lambda searcher, query: searcher.aggregate(query, work.peer)) if work.peer else None


PARTS = [page.Part(name, work.form(), work.target, peer_of(work)) for name, work in WORK.items()]
TARGETS = [part for part in PARTS if part.target]
OTHERS = [part for part in PARTS if not part.target]


def check_answers(bench: Bench, parts: list[page.Part]) -> None:
    words = page.checked_words(bench, page.ANY)
    for part in parts:
        page.check(bench, part.name, part.form.format(words), "enable_indexonlyscan", ordered=False)


def quiet(bench: Bench) -> None:
    page.record_quiet(bench, TARGETS)
    check_answers(bench, TARGETS)


def others(bench: Bench) -> None:
    page.record_quiet(bench, OTHERS)
    check_answers(bench, OTHERS)


def changed(bench: Bench) -> None:
    page.record_changed(bench, TARGETS)
    check_answers(bench, TARGETS)


SECTIONS = named(quiet, others, changed)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

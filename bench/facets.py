"""Facets and aggregates over the shop's matches, and over the whole of it.

Answers are checked against PostgreSQL's own aggregation of the table's rows.
"""

import functools
import json
import statistics
from dataclasses import dataclass
from typing import Any

from lib import Bench, main, named
from textlib import shop, tantivy_shop
from textlib.shop import TABLE

MATCHES = "body @@@ '{0}'"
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
    "One facet": Work("category, count(*)", "GROUP BY 1", {"a": terms("category")}),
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
        "category, tenant, brand, count(*)",
        "GROUP BY GROUPING SETS (1, 2, 3)",
        {"a": terms("category"), "b": terms("tenant"), "c": terms("brand")},
    ),
    "Price bands by width_bucket": Work(
        "width_bucket(price, 0, 10000, 10), count(*)",
        "GROUP BY 1",
        {"a": {"histogram": {"field": "price", "interval": 1000}}},
    ),
    "Months by date_trunc": Work("date_trunc('month', created), count(*)", "GROUP BY 1"),
    "The ten dearest brands": Work(
        "brand, avg(price)", "GROUP BY 1 HAVING count(*) > 1 ORDER BY 2 DESC, 1 LIMIT 10"
    ),
    "The ten largest of 50,000 groups": Work(
        "brand, tenant, count(*)", "GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10"
    ),
    "Distinct brands": Work("count(DISTINCT brand)"),
    "Distinct tenants by category": Work("category, count(DISTINCT tenant)", "GROUP BY 1"),
    "Counts with FILTER": Work(
        "count(*) FILTER (WHERE price < 1000), count(*) FILTER (WHERE created > '2024-01-01')"
    ),
    "A sum of a product": Work("category, sum(price * tenant)", "GROUP BY 1"),
}
TARGETS = [name for name, work in WORK.items() if work.target]


def check_answers(bench: Bench, names: list[str], condition: str = MATCHES) -> None:
    for name in names:
        statement = shop.statements(bench, WORK[name].form(condition))[0]
        with bench.db.configured({"enable_indexonlyscan": "off"}):
            expected = bench.db.rows(statement)
        for device in shop.devices(bench):
            with bench.db.configured({"gpu_index.device": device}):
                found = bench.db.rows(statement)
            bench.check(name, sorted(found, key=str), sorted(expected, key=str))


@functools.cache
def warm_up(bench: Bench) -> None:
    """Lets the machine settle after the build."""
    for _ in range(5):
        shop.one_client(bench, shop.statements(bench, WORK["One facet"].form()))


def record_parts(bench: Bench, title: str, commits: bool) -> None:
    """Where the time of a mean goes, by EXPLAIN ANALYZE."""
    name = "Mean price by category"
    explain = "EXPLAIN (ANALYZE, BUFFERS OFF, FORMAT JSON)"
    plans = []
    with bench.cluster.connect() as writer:
        for row, statement in enumerate(shop.statements(bench, WORK[name].form())):
            if commits:
                writer.rows(shop.update(row * 331))
            plan = json.loads(bench.db.value(f"{explain} {statement}"))[0]
            plans.append(plan["Plan"]["Plans"][0] | plan)
    for part in ("Planning", "Execution", "Load", "Wait", "Run"):
        seconds = statistics.median(plan[f"{part} Time"] for plan in plans) / 1000
        bench.record(f"{name}, {title}", seconds, variant=f"{part} Time")


@functools.cache
def quiet_figure(bench: Bench, name: str, device: str) -> float:
    shop.quiet(bench)
    warm_up(bench)
    return shop.one_client(bench, shop.statements(bench, WORK[name].form()), device)


def aggregate(aggregation: Aggregation, searcher: Any, query: object) -> object:  # noqa: ANN401
    return searcher.aggregate(query, aggregation)


def record_quiet(bench: Bench, names: list[str]) -> None:
    for name in names:
        work = WORK[name]
        figures = {device: quiet_figure(bench, name, device) for device in shop.devices(bench)}
        peer = work.peer and tantivy_shop.figure(bench, functools.partial(aggregate, work.peer))
        for device, seconds in figures.items():
            target = {"times": 2} if device == "cpu" else {"bound": work.target}
            bench.record(name, seconds, "s", peer or None, variant=device, **target)
    check_answers(bench, names)


def quiet(bench: Bench) -> None:
    record_quiet(bench, TARGETS)
    record_parts(bench, "quiet", commits=False)
    rows = "SELECT n % 100, n % 50, n FROM generate_series(1, 5000) n"
    bench.record("Sending any 5,000 rows of three numbers", bench.time(rows)[0])


def others(bench: Bench) -> None:
    record_quiet(bench, [name for name in WORK if name not in TARGETS])


def whole(bench: Bench) -> None:
    """Without a search, beside PostgreSQL's parallel scan."""
    shop.quiet(bench)
    for name in TARGETS:
        statement = WORK[name].form("true")
        with bench.db.configured({"enable_indexonlyscan": "off"}):
            plain, expected = bench.db.timed(statement)
        for device in shop.devices(bench):
            with bench.db.configured({"gpu_index.device": device}):
                seconds, found = bench.time(statement)
            bench.record(f"{name}, all rows", seconds, "s", ("PostgreSQL", plain), variant=device)
            bench.check(name, sorted(found, key=str), sorted(expected, key=str))


def changed(bench: Bench) -> None:
    before = {(n, d): quiet_figure(bench, n, d) for n in TARGETS for d in shop.devices(bench)}
    shop.changed(bench)
    for (name, device), seconds in before.items():
        shop.record_changed(bench, name, shop.statements(bench, WORK[name].form()), device, seconds)
    record_parts(bench, "changed", commits=False)
    record_parts(bench, "changed, a commit before each", commits=True)
    check_answers(bench, TARGETS)


SECTIONS = named(quiet, others, whole, changed)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

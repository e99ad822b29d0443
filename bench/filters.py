"""Searches of the shop under a jsonb filter or a join, and for rare phrases.

Answers are checked against the same conditions in a form that the index does not take.
"""

import functools
from dataclasses import dataclass
from typing import Any

from lib import Bench, main, named
from textlib import page
from textlib.shop import TABLE

BRANDS = 1000
CHOSEN = [7, 207, 407, 607, 807]

TOP = "SELECT s.id FROM {} ORDER BY body <#> '{{0}}' LIMIT 10"
COUNT = "SELECT count(*) FROM {} AND body @@@ '{{0}}'"
FACET = "SELECT category, count(*) FROM {} AND body @@@ '{{0}}' GROUP BY 1 ORDER BY 1"
BY_NAME = "SELECT name, count(*) FROM {} AND body @@@ '{{0}}' GROUP BY 1 ORDER BY 1"


@dataclass(frozen=True)
class Filter:
    """A FROM and a WHERE, and the same in Tantivy's syntax."""

    source: str
    peer: str = ""


def where(condition: str) -> str:
    return f"{TABLE} s WHERE {condition}"


BY_BRAND = f"+brand: IN [{' '.join(map(str, CHOSEN))}] +({{0}})"
JSONB = Filter(where("""meta @> '{{"lang": "l7"}}'"""), "+lang:l7^0 +({0})")
FIELD_RANGE = Filter(where("meta ->> 'lang' > 'l98'"))
JOIN = Filter(f"{TABLE} s JOIN brands b ON b.id = s.brand WHERE b.maker = 7", BY_BRAND)
SUBQUERY = Filter(where("EXISTS (SELECT FROM brands b WHERE b.id = brand AND maker = 7)"))

# The form, the filter and the target.
WORK = {
    "Top 10 under a jsonb filter": (TOP, JSONB, 0.00025),
    "Top 10 under a join to five brands": (TOP, JOIN, 0.0003),
    "Top 10 where a jsonb field is in a range": (TOP, FIELD_RANGE, None),
    "Top 10 under EXISTS": (TOP, SUBQUERY, None),
    "Count under a jsonb filter": (COUNT, JSONB, None),
    "A facet under a join": (FACET, JOIN, None),
    "A facet of the joined table": (BY_NAME, JOIN, None),
}
PHRASE = f"""SELECT id FROM {TABLE} WHERE body @@@ '"{{0}}"' ORDER BY body <#> '{{0}}' LIMIT 10"""


def best_ten(searcher: Any, query: object) -> object:  # noqa: ANN401
    return searcher.search(query, 10, count=False)


PARTS = [
    page.Part(
        name,
        form.format(chosen.source),
        target,
        best_ten if target else None,
        chosen.peer,
        page.ALL if form is TOP else page.ANY,
    )
    for name, (form, chosen, target) in WORK.items()
]
TARGETS = [part for part in PARTS if part.target]


@functools.cache
def make_brands(bench: Bench) -> None:
    bench.db.rows(
        f"""CREATE TABLE brands (id bigint PRIMARY KEY, name text, maker int);
            INSERT INTO brands SELECT n, 'brand ' || n, n % {BRANDS // len(CHOSEN)}
            FROM generate_series(0, {BRANDS - 1}) n;
            CREATE INDEX ON brands (maker); ANALYZE brands"""
    )


def check_answers(bench: Bench, parts: list[page.Part]) -> None:
    """IS TRUE keeps a condition from the index, and + 0 a join."""
    words = page.checked_words(bench, page.ANY)
    for part in parts:
        form = part.form.replace(" ORDER BY body", f" AND {page.MATCHES} ORDER BY body")
        statement = form.format(words).replace(" LIMIT", ", 1 LIMIT")
        start, _, rest = statement.partition(" WHERE ")
        condition, _, rest = rest.partition(" AND body")
        start = start.replace("b.id = s.brand", "b.id + 0 = s.brand")
        plain = f"{start} WHERE ({condition}) IS TRUE AND body{rest}"
        bench.check(part.name, bench.db.rows(statement), bench.db.rows(plain))


def quiet(bench: Bench) -> None:
    make_brands(bench)
    page.record_quiet(bench, PARTS)
    check_answers(bench, PARTS)


def phrases(bench: Bench) -> None:
    """A query's words come from one sentence, in a random order."""
    part = page.Part("Top 10 of a rare or absent phrase", PHRASE, 1e-4, best_ten, '"{0}"', page.ALL)
    page.record_quiet(bench, [part], cpu_gain=None)
    for statement in part.statements(bench)[:8]:
        page.check(bench, statement, statement.replace(" LIMIT 10", ", 1"), "enable_indexscan")


def changed(bench: Bench) -> None:
    make_brands(bench)
    page.record_changed(bench, TARGETS)
    check_answers(bench, TARGETS)


SECTIONS = named(quiet, phrases, changed)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

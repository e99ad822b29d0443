"""Searches of the shop under a jsonb filter or a join, for rare phrases, and for uuid ids.

Answers are checked against the same conditions in a form that the index does not take.
"""

import functools
from dataclasses import dataclass
from typing import Any

from lib import Bench, main, named
from lib.tables import prewarmed
from textlib import shop, tantivy_shop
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
FIELD = Filter(where("meta ->> 'lang' = 'l7'"))
FIELD_RANGE = Filter(where("meta ->> 'lang' > 'l98'"))
JOIN = Filter(f"{TABLE} s JOIN brands b ON b.id = s.brand WHERE b.maker = 7", BY_BRAND)
SUBQUERY = Filter(where("EXISTS (SELECT FROM brands b WHERE b.id = brand AND maker = 7)"))

# The form, the filter and the target.
WORK = {
    "Top 10 under a jsonb filter": (TOP, JSONB, 0.00025),
    "Top 10 under a join to five brands": (TOP, JOIN, 0.0003),
    "Top 10 where a jsonb field equals a text": (TOP, FIELD, None),
    "Top 10 where a jsonb field is in a range": (TOP, FIELD_RANGE, None),
    "Top 10 under EXISTS": (TOP, SUBQUERY, None),
    "Count under a jsonb filter": (COUNT, JSONB, None),
    "A facet under a join": (FACET, JOIN, None),
    "A facet of the joined table": (BY_NAME, JOIN, None),
}
PHRASE = f"""SELECT id FROM {TABLE} WHERE body @@@ '"{{0}}"' ORDER BY body <#> '{{0}}' LIMIT 10"""


def statements(bench: Bench, work: str) -> list[str]:
    form, chosen, _ = WORK[work]
    return shop.statements(bench, form.format(chosen.source), " " if form is TOP else " or ")


@functools.cache
def make_brands(bench: Bench) -> None:
    bench.db.rows(
        f"""CREATE TABLE brands (id bigint PRIMARY KEY, name text, maker int);
            INSERT INTO brands SELECT n, 'brand ' || n, n % {BRANDS // len(CHOSEN)}
            FROM generate_series(0, {BRANDS - 1}) n;
            CREATE INDEX ON brands (maker); ANALYZE brands"""
    )


def check_answers(bench: Bench) -> None:
    """IS TRUE keeps a condition from the index, and + 0 a join."""
    for work in WORK:
        statement = statements(bench, work)[0].replace(" LIMIT", ", 1 LIMIT")
        start, _, rest = statement.partition(" WHERE ")
        end = " ORDER BY body" if " ORDER BY body" in rest else " AND body"
        condition, _, rest = rest.partition(end)
        start = start.replace("b.id = s.brand", "b.id + 0 = s.brand")
        plain = f"{start} WHERE ({condition}) IS TRUE{end}{rest}"
        bench.check(work, bench.db.rows(statement), bench.db.rows(plain))


@functools.cache
def quiet_figures(bench: Bench) -> dict[tuple[str, str], float]:
    shop.quiet(bench)
    make_brands(bench)
    return {
        (work, device): shop.one_client(bench, statements(bench, work), device)
        for device in shop.devices(bench)
        for work in WORK
    }


def best_ten(searcher: Any, query: object) -> object:  # noqa: ANN401
    return searcher.search(query, 10, count=False)


def quiet(bench: Bench) -> None:
    for (work, device), seconds in quiet_figures(bench).items():
        form, chosen, target = WORK[work]
        has_peer = form is TOP and chosen.peer
        peer = tantivy_shop.figure(bench, best_ten, chosen.peer) if has_peer else None
        if device == "cpu":
            bench.record(work, seconds, "s", peer, variant=device, times=2)
        else:
            bench.record(work, seconds, "s", peer, variant=device, bound=target)
    check_answers(bench)


def phrases(bench: Bench) -> None:
    """A query's words come from one sentence, in a random order."""
    shop.quiet(bench)
    work = shop.statements(bench, PHRASE, " ")
    peer = tantivy_shop.figure(bench, best_ten, '"{0}"')
    for device in shop.devices(bench):
        seconds = shop.one_client(bench, work, device)
        target = 0.0001 if device == "auto" else None
        name = "Top 10 of a rare or absent phrase"
        bench.record(name, seconds, "s", peer, variant=device, bound=target)
    for statement in work[:20]:
        every = statement.replace(" LIMIT 10", ", 1")
        with bench.db.configured({"enable_indexscan": "off"}):
            expected = bench.db.rows(every)
        bench.check(statement, bench.db.rows(every), expected)


def ids(bench: Bench) -> None:
    """A tenth of the shop's texts, with an index that includes an integer and then a uuid."""
    shop.quiet(bench)
    bench.db.rows(
        "CREATE TABLE keyed AS SELECT id, md5(id::text)::uuid AS key, body"
        f" FROM {TABLE} WHERE id % 10 = 0"
    )
    bench.db.rows("VACUUM ANALYZE keyed")
    forms = {"Top 10": "ORDER BY body <#> '{0}' LIMIT 10", "All matches": "WHERE body @@@ '{0}'"}
    seconds = {}
    for column in ("id", "key"):
        prewarmed(bench, f"keyed_{column}", f"keyed USING gpu (body) INCLUDE ({column})")
        for work, form in forms.items():
            asked = shop.statements(bench, f"SELECT {column} FROM keyed {form}")[:40]
            seconds[work, column] = shop.one_client(bench, asked)
            from_table = bench.db.rows(asked[0].replace("SELECT", "SELECT body,"))
            bench.check(work, bench.db.rows(asked[0]), [row[1:] for row in from_table])
        bench.db.rows(f"DROP INDEX keyed_{column}")
    bench.db.rows("DROP TABLE keyed")
    for work in forms:
        name = f"{work} of a tenth of the rows, with uuid ids"
        bench.record(name, seconds[work, "key"], "s", ("integer ids", seconds[work, "id"]))


def changed(bench: Bench) -> None:
    before = quiet_figures(bench)
    shop.changed(bench)
    for (work, device), seconds in before.items():
        if WORK[work][2] is not None:
            after = shop.one_client(bench, statements(bench, work), device, commits=True)
            name = f"{work}, {shop.CHANGED_PERCENT}% changed, a commit before each"
            bench.record(name, after, "s", ("quiet", seconds), variant=device, bound=2 * seconds)
    check_answers(bench)


SECTIONS = named(quiet, phrases, ids, changed)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

"""Rankings, counts and batches on the shop, beside Tantivy."""

import random
from collections.abc import Sequence

from harness.installation import PROCESSORS
from lib import Bench, main, named
from lib.tables import array_of
from textlib import setup, shop, tantivy_shop
from textlib.passages import random_phrase, random_words
from textlib.setup import Queries, top_statements
from textlib.shop import INDEX, TABLE

BATCH_QUERIES = 10_000
NO_CUSTOM_SCANS = "SET enable_indexscan = off"


def by_matches(bench: Bench, queries: Queries) -> Queries:
    """The queries, ordered by how many rows hold any of their words."""
    count = f"SELECT count(*) FROM {TABLE} WHERE body @@@ $1"
    return sorted(queries, key=lambda words: int(bench.db.value(count, " or ".join(words))))


def check_top(bench: Bench, queries: Queries, k: int) -> None:
    """Compares rankings with the scores of every matching document, for some cheaper queries."""
    statements = [
        f"SELECT id, body <#> '{' '.join(words)}' FROM {TABLE}"
        f" WHERE body @@@ '{' or '.join(words)}' AND category < 2 ORDER BY 2, 1 LIMIT {k}"
        for words in by_matches(bench, queries)[: 3 * PROCESSORS : 3]
    ]
    bench.check("top k", bench.parallel(statements), bench.parallel(statements, NO_CUSTOM_SCANS))


def record(
    bench: Bench, work: str, ours: Sequence[str], theirs: Sequence[str], k: int, count: bool
) -> None:
    beside = None
    if peer := tantivy_shop.load(bench):
        beside = "Tantivy", peer.seconds(theirs, lambda q: peer.searcher.search(q, k, count=count))
    for device in shop.devices(bench):
        seconds = shop.one_client(bench, ours, device)
        bench.record(work, seconds, "s", beside, variant=device, times=2)


def top(bench: Bench) -> None:
    shop.quiet(bench)
    # In a whole run, memory limits have taken the index off the GPU.
    bench.db.rows("SELECT gpu_prewarm($1)", INDEX)
    queries, generator = shop.queries(bench), random.Random(bench.seed + 1)
    for work, searches, k in [
        ("Top 10", queries, 10),
        ("Top 10, 1 word", [random_words(generator, 1) for _ in range(60)], 10),
        ("Top 1,000", queries[:8], 1000),
    ]:
        check_top(bench, searches, k)
        theirs = [" ".join(words) for words in searches]
        record(bench, work, top_statements(TABLE, searches, k), theirs, k, count=False)


def match(bench: Bench) -> None:
    shop.quiet(bench)
    queries, generator = shop.queries(bench), random.Random(bench.seed)
    phrases = [f'"{" ".join(random_phrase(generator))}"' for _ in queries]
    for work, searches, theirs in [
        ("Count", [*map(" or ".join, queries)], [*map(" ".join, queries)]),
        ("Count of a phrase", phrases, phrases),
    ]:
        counts = [f"SELECT count(*) FROM {TABLE} WHERE body @@@ '{s}'" for s in searches]
        some = [f"{count} AND category = 7" for count in counts[:PROCESSORS]]
        bench.check(work, bench.parallel(some), bench.parallel(some, NO_CUSTOM_SCANS))
        record(bench, work, counts, theirs, 1, count=True)


def batch(bench: Bench) -> None:
    shop.quiet(bench)
    drawn = setup.passages(bench).queries(2 * BATCH_QUERIES)
    queries = list(dict.fromkeys(map(" ".join, drawn)))[:BATCH_QUERIES]
    bench.db.rows("CREATE TABLE searches (queries text[])")
    bench.db.rows("INSERT INTO searches VALUES ($1)", array_of(queries))
    call = f"gpu_search('{INDEX}', (SELECT queries FROM searches), 10, weights => '{{1, 0}}')"

    found = bench.db.rows(f"SELECT id FROM {call} WHERE query_no % 100 = 1 ORDER BY query_no, rank")
    singly = [
        f"SELECT id FROM {TABLE} WHERE body @@@ '{query.replace(' ', ' or ')}'"
        f" ORDER BY body <#> '{query}' LIMIT 10"
        for query in queries[::100]
    ]
    bench.check("gpu_search", found, [row for rows in bench.parallel(singly) for row in rows])

    seconds = bench.latency([f"SELECT query_no, rank, id, score FROM {call}"])
    bench.record("gpu_search, k = 10, one client", len(queries) / seconds, "/s", bound=150_000)


SECTIONS = named(top, match, batch)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

"""Text search beside Tantivy, on the passages workload.

Scale 1 is 4 million rows (1.5 GB). Statements are prepared, and run without parallel query. The gpu
index is on (body, category) INCLUDE (id).
"""

import random
import statistics
from collections.abc import Sequence

from harness.installation import PROCESSORS
from lib import Bench, main, named
from lib.tables import array_of
from textlib import setup, shop, tantivy_shop
from textlib.passages import Corpus, random_phrase, random_words
from textlib.setup import QUERIES, Queries, top_statements

BATCH_QUERIES = 10_000
NO_CUSTOM_SCANS = "SET enable_indexscan = off"


def by_matches(bench: Bench, corpus: Corpus, queries: Queries) -> Queries:
    """The queries, ordered by how many rows hold any of their words."""
    count = f"SELECT count(*) FROM {corpus.table} WHERE body @@@ $1"
    return sorted(queries, key=lambda words: int(bench.db.value(count, " or ".join(words))))


def check_top(bench: Bench, corpus: Corpus, queries: Queries, k: int = 10, also: str = "") -> None:
    """Compares rankings with the scores of every matching document, for some cheaper queries."""
    statements = [
        f"SELECT id, body <#> '{' '.join(words)}' FROM {corpus.table}"
        f" WHERE body @@@ '{' or '.join(words)}' {also} ORDER BY 2, 1 LIMIT {k}"
        for words in by_matches(bench, corpus, queries)[: 3 * PROCESSORS : 3]
    ]
    bench.check("top k", bench.parallel(statements), bench.parallel(statements, NO_CUSTOM_SCANS))


def workload(bench: Bench) -> tuple[Corpus, Queries]:
    corpus = setup.passages(bench)
    setup.gpu_index(bench, corpus)
    return corpus, corpus.queries(QUERIES)


def build(bench: Bench) -> None:
    built = setup.gpu_index(bench, setup.passages(bench))
    bench.record("Build", built.seconds)
    bench.record("Index size", built.size, "B")


def tantivy(bench: Bench, texts: Sequence[str], k: int, count: bool) -> tuple[str, float] | None:
    """The mean time of a search, as Bench.latency gives. The shop has the same texts."""
    peer = tantivy_shop.load(bench)
    if peer is None:
        return None
    times = peer.times(texts, lambda query: peer.searcher.search(query, k, count=count))
    return "Tantivy", statistics.fmean(times)


def top(bench: Bench) -> None:
    corpus, queries = workload(bench)
    generator = random.Random(bench.seed + 1)
    for work, searches, k in [
        ("Top 10", queries, 10),
        ("Top 10, 1 word", [random_words(generator, 1) for _ in range(60)], 10),
        ("Top 10, 30 words", [random_words(generator, 30) for _ in range(6)], 10),
        ("Top 1,000", queries[:8], 1000),
    ]:
        check_top(bench, corpus, searches, k, "AND category < 2")
        peer = tantivy(bench, [" ".join(words) for words in searches], k, count=False)
        for device in shop.devices(bench):
            seconds = bench.latency(top_statements(corpus, searches, k), device)
            bench.record(work, seconds, "s", peer, variant=device, times=2)


def match(bench: Bench) -> None:
    corpus, queries = workload(bench)
    generator = random.Random(bench.seed)
    for work, searches, theirs in [
        ("any word", [" or ".join(words) for words in queries], map(" ".join, queries)),
        ("two words", [f"{a} {b}" for a, b, *_ in queries], (f"+{a} +{b}" for a, b, *_ in queries)),
        (
            "a phrase",
            phrases := [f'"{" ".join(random_phrase(generator))}"' for _ in queries],
            phrases,
        ),
    ]:
        counts = [f"SELECT count(*) FROM {corpus.table} WHERE body @@@ '{s}'" for s in searches]
        some = [f"{count} AND category = 7" for count in counts[:PROCESSORS]]
        bench.check(work, bench.parallel(some), bench.parallel(some, NO_CUSTOM_SCANS))
        peer = tantivy(bench, [*theirs], 1, count=True)
        for device in shop.devices(bench):
            seconds = bench.latency(counts, device)
            bench.record(f"count(*), {work}", seconds, "s", peer, variant=device, times=2)


def batch(bench: Bench) -> None:
    corpus, _ = workload(bench)
    distinct = dict.fromkeys(" ".join(words) for words in corpus.queries(2 * BATCH_QUERIES))
    queries = list(distinct)[:BATCH_QUERIES]
    bench.db.rows("CREATE TABLE searches (queries text[])")
    bench.db.rows("INSERT INTO searches VALUES ($1)", array_of(queries))
    call = f"gpu_search('{corpus.table}_gpu', (SELECT queries FROM searches), 10)"

    found = bench.db.rows(f"SELECT id FROM {call} WHERE query_no % 100 = 1 ORDER BY query_no, rank")
    singly = [
        f"SELECT id FROM {corpus.table} WHERE body @@@ '{query.replace(' ', ' or ')}'"
        f" ORDER BY body <#> '{query}' LIMIT 10"
        for query in queries[::100]
    ]
    bench.check("gpu_search", found, [row for rows in bench.parallel(singly) for row in rows])

    statement = f"SELECT query_no, rank, id, score FROM {call}"
    for work, seconds, bound in [
        ("one client", bench.latency([statement]), 150_000),
        ("eight clients", bench.pgbench([statement], 8, warm_up=1).mean / 8, 400_000),
        ("one client, with ctid", bench.latency([f"SELECT * FROM {call}"]), None),
    ]:
        bench.record(
            f"gpu_search, k = 10, {work}", len(queries) / seconds, "queries/s", bound=bound
        )


SECTIONS = named(build, top, match, batch)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

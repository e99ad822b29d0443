"""Text search beside pg_textsearch and GIN, on the passages workload.

Scale 1 is 4 million rows (1.5 GB). Statements are prepared, and run without parallel query. The gpu
index is on (body, category) INCLUDE (id).
"""

import random
from collections import Counter
from collections.abc import Sequence

from harness.gcide import entries, long_words, sentences
from harness.installation import PROCESSORS
from lib import Bench, Rows, main, named
from lib.tables import array_of, prewarmed
from textlib import setup
from textlib.passages import CATEGORIES, Corpus, random_phrase, random_words
from textlib.setup import QUERIES, Queries, peer_statements, top_statements

BATCH_QUERIES = 10_000
POSTING_TERMS = 100_000
NO_CUSTOM_SCANS = "SET enable_indexscan = off"


def digests(bench: Bench, statements: Sequence[str], settings: str = "") -> list[Rows]:
    """For each statement, its number of rows and a hash of them that ignores their order."""
    summary = "SELECT count(*), sum(hash_record(found)) FROM ({}) found"
    return bench.parallel([summary.format(statement) for statement in statements], settings)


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
    corpus = setup.passages(bench)
    ours = setup.gpu_index(bench, corpus)
    peer = setup.bm25_index(bench, corpus)
    seconds = None if peer is None else ("pg_textsearch", peer.seconds)
    size = None if peer is None else ("pg_textsearch", peer.size)
    bench.record("Build", ours.seconds, "s", seconds, times=2)
    bench.record("Index size", ours.size, "B", size, times=1)


def top(bench: Bench) -> None:
    corpus, queries = workload(bench)
    statements = top_statements(corpus, queries)
    check_top(bench, corpus, queries)
    check_top(bench, corpus, queries, also="AND category = 7")

    theirs = peer_statements(bench, corpus, queries)
    peer = ("pg_textsearch", bench.latency(theirs)) if theirs else None
    one = bench.latency(statements)
    bench.record("Top 10, one client", one, "s", peer, times=25)
    cpu = bench.latency(statements, device="cpu")
    bench.record("Top 10, gpu_index.device = cpu", cpu, "s", peer, times=2)
    filtered = bench.latency(top_statements(corpus, queries, where="WHERE category = 7"))
    work = f"Top 10 under a filter that passes {100 / CATEGORIES:g}%"
    bench.record(work, filtered, "s", ("unfiltered", one), times=1)

    # Each client prepares each statement when it first picks it.
    throughput = (
        ("pg_textsearch", bench.pgbench(theirs, 64, warm_up=1).per_second) if theirs else None
    )
    many = bench.pgbench(statements, 64, warm_up=1)
    bench.record("Top 10, 64 clients", many.per_second, "/s", throughput, times=30)
    bench.record("Top 10, 64 clients, p99", many.p99, bound=0.002)


def batch(bench: Bench) -> None:
    corpus, _ = workload(bench)
    distinct = dict.fromkeys(" ".join(words) for words in corpus.queries(2 * BATCH_QUERIES))
    queries = list(distinct)[:BATCH_QUERIES]
    bench.db.rows("CREATE TABLE batch (queries text[])")
    bench.db.rows("INSERT INTO batch VALUES ($1)", array_of(queries))
    call = f"gpu_search('{corpus.table}_gpu', (SELECT queries FROM batch), 10)"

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


def rare_words(bench: Bench, generator: random.Random) -> list[str]:
    """Words that one sentence of the dictionary holds, and that share their stem with no other."""
    counts = Counter(long_words(" ".join(sentences()).lower()))
    stems = bench.db.rows(
        "SELECT min(word) FROM unnest($1::text[]) word"
        " GROUP BY ts_lexize('english_stem', word) HAVING count(*) = 1 ORDER BY 1",
        array_of(counts),
    )
    return generator.sample([word for (word,) in stems if counts[word] == 1], QUERIES)


def any_word_sample(bench: Bench, corpus: Corpus, queries: Queries) -> list[str]:
    """Counting all queries takes GIN long, so these are every tenth by number of matches."""
    return [" or ".join(words) for words in by_matches(bench, corpus, queries)[4::10]]


def match(bench: Bench) -> None:
    corpus, queries = workload(bench)
    generator = random.Random(bench.seed)
    any_word = any_word_sample(bench, corpus, queries)
    phrases = [f'"{" ".join(random_phrase(generator))}"' for _ in range(QUERIES // 2)]
    vectors = setup.gin_table(bench, corpus.table) if bench.peers else None
    for work, columns, searches, times in [
        ("count(*), any word", "count(*)", any_word, 300),
        ("Ids of rows holding two words", "id", [" ".join(words[:2]) for words in queries], 10),
        ("Ids of rows holding a two-word phrase", "id", phrases, 10),
        ("Ids of rows holding one rare word", "id", rare_words(bench, generator), 1),
    ]:
        ours = [f"SELECT {columns} FROM {corpus.table} WHERE body @@@ '{s}'" for s in searches]
        theirs, settings, peer = ours, NO_CUSTOM_SCANS, None
        if vectors:
            select = f"SELECT {columns} FROM {vectors} WHERE words @@"
            theirs = [f"{select} websearch_to_tsquery('gpu_english', '{s}')" for s in searches]
            settings = ""
        bench.check(work, digests(bench, ours), digests(bench, theirs, settings))
        if vectors:
            peer = ("GIN", bench.latency(theirs))
        bench.record(work, bench.latency(ours), "s", peer, times=times)
    if vectors:
        bench.db.rows(f"DROP TABLE {vectors}")


def facets(bench: Bench) -> None:
    corpus, queries = workload(bench)
    counts = [
        f"SELECT category, count(*) FROM {corpus.table} WHERE body @@@ '{search}' GROUP BY 1"
        for search in any_word_sample(bench, corpus, queries)
    ]
    bench.check("facets", digests(bench, counts[:6]), digests(bench, counts[:6], NO_CUSTOM_SCANS))
    bench.record(f"Counts in {CATEGORIES} categories, any word", bench.latency(counts))


def postings(bench: Bench) -> None:
    """Posting lists of the dictionary's own entries."""
    bodies = entries()[: round(len(entries()) * min(bench.scale, 1))]
    words = sorted(set(long_words(" ".join(bodies).lower())))
    terms = random.Random(bench.seed).sample(words, min(POSTING_TERMS, len(words)))
    bench.db.rows("CREATE TABLE entries (id bigint, body text); CREATE TABLE terms (terms text[])")
    lines = "".join(f"{number}\t{body}\n" for number, body in enumerate(bodies))
    bench.db.copy("COPY entries FROM STDIN", [lines.encode()])
    bench.db.rows("INSERT INTO terms VALUES ($1)", array_of(terms))
    bench.db.rows("VACUUM (ANALYZE) entries")
    prewarmed(bench, "entries_gpu", "entries USING gpu (body) INCLUDE (id)")
    vectors = setup.gin_table(bench, "entries") if bench.peers else None
    for use, columns, count in (
        ("sent to the client", "term, ids", len(terms)),
        ("used in the server", "sum(cardinality(ids))", len(terms) // 5),
    ):
        some = f"(SELECT terms[:{count}] FROM terms)"
        seconds, lists = bench.time(f"SELECT {columns} FROM gpu_postings('entries_gpu', {some})")
        work, peer = f"gpu_postings, {count:,} terms, {use}", None
        if vectors:
            gin, expected = bench.db.timed(
                f"SELECT {columns} FROM (SELECT term, ARRAY(SELECT id FROM {vectors}"
                " WHERE words @@ plainto_tsquery('gpu_english', term) ORDER BY id) AS ids"
                f" FROM unnest({some}) AS term) lists"
            )
            bench.check(work, lists, expected)
            peer = ("GIN", gin)
        bench.record(work, seconds, "s", peer, times=10)


def insert(bench: Bench) -> None:
    source = Corpus("insert_source", max(round(100_000 * bench.scale), 1000), bench.seed)
    setup.id_index(bench, source)

    def inserts(table: str, method: str) -> float:
        bench.db.rows(f"CREATE TABLE {table} AS SELECT * FROM {source.table} WHERE id % 4 = 0")
        bench.db.rows(f"CREATE INDEX ON {table} USING {method}")
        script = (
            f"\\set id random(0, {source.rows - 1})\n"
            f"INSERT INTO {table} SELECT * FROM {source.table} WHERE id = :id"
        )
        return bench.pgbench([script], 16, warm_up=1).per_second

    ours = inserts("inserted_gpu", "gpu (body) INCLUDE (id)")
    count = "SELECT count(*) FROM inserted_gpu WHERE id < 1000 AND "
    bench.check(
        "inserts",
        bench.db.rows(count + "body @@@ 'used'"),
        bench.db.rows(count + "to_tsvector('gpu_english', body) @@ 'use'"),
    )
    peer = None
    if bench.peers:
        peer = ("GIN", inserts("inserted_gin", "gin (to_tsvector('gpu_english', body))"))
    bench.record("Single-row inserts, 16 clients", ours, "/s", peer, times=1)


def shapes(bench: Bench) -> None:
    """Other kinds of query, with fewer of them where pg_textsearch is slow."""
    corpus, queries = workload(bench)
    generator = random.Random(bench.seed + 1)
    for work, searches, k in [
        ("Top 10, 1 word", [random_words(generator, 1) for _ in range(60)], 10),
        ("Top 10, 30 words", [random_words(generator, 30) for _ in range(6)], 10),
        ("Top 1,000", queries[:8], 1000),
    ]:
        check_top(bench, corpus, searches, k, "AND category < 2")
        theirs = peer_statements(bench, corpus, searches, k)
        peer = ("pg_textsearch", bench.latency(theirs)) if theirs else None
        bench.record(work, bench.latency(top_statements(corpus, searches, k)), "s", peer)


def growth(bench: Bench) -> None:
    """The same queries on a tenth of the rows and on all."""
    whole, queries = workload(bench)
    any_word = any_word_sample(bench, whole, queries)
    for corpus in (Corpus("tenth", whole.rows // 10, bench.seed), whole):
        rows = f"{corpus.rows:,} rows"
        built = setup.gpu_index(bench, corpus)
        counts = [f"SELECT count(*) FROM {corpus.table} WHERE body @@@ '{s}'" for s in any_word]
        bench.record(rows, built.seconds, variant="build")
        bench.record(rows, built.size, "B", variant="index size")
        bench.record(rows, bench.latency(top_statements(corpus, queries)), variant="top 10")
        bench.record(rows, bench.latency(counts), variant="count(*), any word")
        if bench.has_gpu:
            bench.record(
                rows, bench.resident_bytes(f"{corpus.table}_gpu"), "B", variant="GPU memory"
            )
        some = [f"{count} AND category = 7" for count in counts[:4]]
        bench.check("count(*)", bench.parallel(some), bench.parallel(some, NO_CUSTOM_SCANS))


SECTIONS = named(build, top, batch, match, facets, postings, insert, shapes, growth)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

"""Text search beside pg_textsearch and GIN, on the passages workload.

Scale 1 is 4 million rows (1.5 GB); run the growth section at scale 10 for 40 million. Statements
are prepared, and run without parallel query: by pgbench where there is a target, and otherwise by
this script. The gpu index is on (body, category) INCLUDE (id).
"""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from harness import gcide
from harness.installation import PROCESSORS
from lib import Bench, Rows, main
from textlib import setup
from textlib.passages import CATEGORIES, Corpus, long_words, random_phrase, random_words, sentences
from textlib.setup import QUERIES, answers, latency, pgbench, quick_latency

Queries = Sequence[Sequence[str]]

BATCH_QUERIES = 10_000
POSTING_TERMS = 100_000
UPDATES_PER_SECOND = 1000
NO_CUSTOM_SCANS = "SET enable_indexscan = off"


def array_of(strings: Iterable[str]) -> str:
    return "{" + ",".join(f'"{string}"' for string in strings) + "}"


def digests(bench: Bench, statements: Sequence[str], settings: str = "") -> list[Rows]:
    """For each statement, its number of rows and a hash of them that ignores their order."""
    summary = "SELECT count(*), sum(hash_record(found)) FROM ({}) found"
    return answers(bench, [summary.format(statement) for statement in statements], settings)


def top_statements(corpus: Corpus, queries: Queries, k: int = 10, where: str = "") -> list[str]:
    return [
        f"SELECT id FROM {corpus.table} {where} ORDER BY body <#> '{' '.join(words)}' LIMIT {k}"
        for words in queries
    ]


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
    bench.check("top k", answers(bench, statements), answers(bench, statements, NO_CUSTOM_SCANS))


def peer_statements(bench: Bench, corpus: Corpus, queries: Queries, k: int = 10) -> list[str]:
    """pg_textsearch's form of top_statements, or nothing if it takes no part."""
    if setup.bm25_index(bench, corpus) is None:
        return []
    return [
        f"SELECT id FROM {corpus.table} ORDER BY body <@>"
        f" to_bm25query('{' '.join(words)}', '{corpus.table}_bm25') LIMIT {k}"
        for words in queries
    ]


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
    peer = ("pg_textsearch", latency(bench, theirs)) if theirs else None
    one = latency(bench, statements)
    bench.record("Top 10, one client", one, "s", peer, times=25)
    cpu = latency(bench, statements, "gpu_index.device=cpu")
    bench.record("Top 10, gpu_index.device = cpu", cpu, "s", peer, times=2)
    filtered = latency(bench, top_statements(corpus, queries, where="WHERE category = 7"))
    work = f"Top 10 under a filter that passes {100 / CATEGORIES:g}%"
    bench.record(work, filtered, "s", ("unfiltered", one), times=1)

    throughput = ("pg_textsearch", pgbench(bench, theirs, 64).per_second) if theirs else None
    many = pgbench(bench, statements, 64)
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
    bench.check("gpu_search", found, [row for rows in answers(bench, singly) for row in rows])

    statement = f"SELECT query_no, rank, id, score FROM {call}"
    for work, seconds, bound in [
        ("one client", latency(bench, [statement]), 150_000),
        ("eight clients", pgbench(bench, [statement], 8).mean / 8, 400_000),
        ("one client, with ctid", quick_latency(bench, [f"SELECT * FROM {call}"]), None),
    ]:
        bench.record(
            f"gpu_search, k = 10, {work}", len(queries) / seconds, "queries/s", bound=bound
        )


def rare_words(bench: Bench, generator: random.Random) -> list[str]:
    """Words that one sentence of the dictionary holds, and that share their stem with no other."""
    counts = Counter(word for sentence in sentences() for word in long_words(sentence.lower()))
    stems = bench.db.rows(
        "SELECT min(word) FROM unnest($1::text[]) word"
        " GROUP BY ts_lexize('english_stem', word) HAVING count(*) = 1 ORDER BY 1",
        array_of(counts),
    )
    return generator.sample([word for (word,) in stems if counts[word] == 1], QUERIES)


def match(bench: Bench) -> None:
    corpus, queries = workload(bench)
    generator = random.Random(bench.seed)
    # GIN needs too long for all the counts, so they are an even sample by their number of matches.
    any_word = [" or ".join(words) for words in by_matches(bench, corpus, queries)[4::10]]
    phrases = [f'"{" ".join(random_phrase(generator))}"' for _ in range(QUERIES // 2)]
    for work, columns, searches, times in [
        ("count(*), any word", "count(*)", any_word, 300),
        ("Ids of rows holding two words", "id", [" ".join(words[:2]) for words in queries], 10),
        ("Ids of rows holding a two-word phrase", "id", phrases, 10),
        ("Ids of rows holding one rare word", "id", rare_words(bench, generator), 1),
    ]:
        ours = [f"SELECT {columns} FROM {corpus.table} WHERE body @@@ '{s}'" for s in searches]
        theirs, settings, peer = ours, NO_CUSTOM_SCANS, None
        if bench.peers:
            select = f"SELECT {columns} FROM {setup.gin_table(bench, corpus)} WHERE words @@"
            theirs = [f"{select} websearch_to_tsquery('english', '{s}')" for s in searches]
            settings = ""
        bench.check(work, digests(bench, ours), digests(bench, theirs, settings))
        if bench.peers:
            peer = ("GIN", latency(bench, theirs))
        bench.record(work, latency(bench, ours), "s", peer, times=times)

    facets = [
        f"SELECT category, count(*) FROM {corpus.table} WHERE body @@@ '{search}' GROUP BY 1"
        for search in any_word
    ]
    bench.check("facets", digests(bench, facets[:6]), digests(bench, facets[:6], NO_CUSTOM_SCANS))
    bench.record(f"Counts in {CATEGORIES} categories, any word", quick_latency(bench, facets))


def postings(bench: Bench) -> None:
    """Posting lists of the dictionary's own entries."""
    entries = gcide.entries()
    entries = entries[: round(len(entries) * min(bench.scale, 1))]
    words = sorted({word for entry in entries for word in long_words(entry.lower())})
    terms = random.Random(bench.seed).sample(words, min(POSTING_TERMS, len(words)))
    bench.db.rows("CREATE TABLE entries (id bigint, body text); CREATE TABLE terms (terms text[])")
    bench.db.copy(
        "COPY entries FROM STDIN", (f"{n}\t{e}\n".encode() for n, e in enumerate(entries))
    )
    bench.db.rows("INSERT INTO terms VALUES ($1)", array_of(terms))
    bench.db.rows("VACUUM (ANALYZE) entries")
    setup.build(bench, "entries_gpu", "entries USING gpu (body) INCLUDE (id)")
    bench.db.rows("SELECT gpu_prewarm('entries_gpu')")
    seconds, lists = bench.time(
        "SELECT term, ids FROM gpu_postings('entries_gpu', (SELECT terms FROM terms))"
    )

    bench.db.rows(
        "SET client_min_messages = warning;"
        "CREATE TABLE vectors AS SELECT id, to_tsvector('english', body) AS words FROM entries;"
        "CREATE INDEX ON vectors USING gin (words)"
    )
    bench.db.rows("VACUUM (ANALYZE) vectors")
    gin, expected = bench.db.timed(
        "SELECT term, ARRAY(SELECT id FROM vectors WHERE words @@ plainto_tsquery('english', term)"
        " ORDER BY id) FROM terms, unnest(terms) AS term"
    )
    bench.check("gpu_postings", lists, expected)
    bench.record(f"gpu_postings, {len(terms):,} terms", seconds, "s", ("GIN", gin), times=10)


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
        return pgbench(bench, [script], 16).per_second

    ours = inserts("inserted_gpu", "gpu (body) INCLUDE (id)")
    count = "SELECT count(*) FROM inserted_gpu WHERE id < 1000 AND "
    bench.check(
        "inserts",
        bench.db.rows(count + "body @@@ 'used'"),
        bench.db.rows(count + "to_tsvector('english', body) @@ 'use'"),
    )
    peer = None
    if bench.peers:
        peer = ("GIN", inserts("inserted_gin", "gin (to_tsvector('english', body))"))
    bench.record("Single-row inserts, 16 clients", ours, "/s", peer, times=1)


def untuned(bench: Bench) -> None:
    corpus, queries = workload(bench)
    generator = random.Random(bench.seed + 1)
    other = Corpus(corpus.table, 0, bench.seed + 1).queries(QUERIES)
    small = Corpus("small", 10_000, bench.seed + 2)
    long = Corpus("long", max(round(2000 * bench.scale), 100), bench.seed + 3, 400)
    for work, table, searches, k in [
        ("Top 10, queries of another seed", corpus, other, 10),
        ("Top 10, 1 word", corpus, [random_words(generator, 1) for _ in queries], 10),
        ("Top 10, 30 words", corpus, [random_words(generator, 30) for _ in queries], 10),
        ("Top 1,000", corpus, queries, 1000),
        ("Top 10 of 10,000 rows", small, queries, 10),
        (f"Top 10 of {long.rows:,} documents of 35 kB", long, queries, 10),
    ]:
        setup.gpu_index(bench, table)
        check_top(bench, table, searches, k, "AND category < 2")
        theirs = peer_statements(bench, table, searches, k)
        peer = ("pg_textsearch", quick_latency(bench, theirs)) if theirs else None
        bench.record(work, quick_latency(bench, top_statements(table, searches, k)), "s", peer)


def while_updating(bench: Bench, corpus: Corpus, measure: Callable[[], float]) -> float:
    """Measures while a session gives random rows new text, at a steady rate."""
    stop = threading.Event()

    def update() -> None:
        generator = random.Random(bench.seed)
        due = time.monotonic()
        with bench.cluster.connect() as db:
            while not stop.wait(max(due - time.monotonic(), 0)):
                body = " ".join(generator.choices(sentences(), k=4))
                row = str(generator.randrange(corpus.rows))
                db.rows(f"UPDATE {corpus.table} SET body = $1 WHERE id = $2", body, row)
                due += 1 / UPDATES_PER_SECOND

    updater = threading.Thread(target=update)
    updater.start()
    try:
        time.sleep(1)
        return measure()
    finally:
        stop.set()
        updater.join()


def update(bench: Bench) -> None:
    """Changes the table, and so comes last."""
    corpus, queries = workload(bench)
    setup.id_index(bench, corpus)
    bench.db.rows(f"SET client_min_messages = warning; DROP INDEX IF EXISTS {corpus.table}_bm25")
    statements = top_statements(corpus, queries)
    idle = latency(bench, statements)
    busy = while_updating(bench, corpus, lambda: latency(bench, statements))
    check_top(bench, corpus, queries, also="AND category < 10")
    work = f"Top 10 while {UPDATES_PER_SECOND:,} rows/s are updated"
    bench.record(work, busy, "s", ("idle", idle), times=0.5)


def growth(bench: Bench) -> None:
    """The main figures without peers, to compare scales. Unlogged, to halve the disk it takes."""
    corpus = Corpus("grown", setup.passages(bench).rows, bench.seed, logged=False)
    rows = f"{corpus.rows:,} rows"
    built = setup.gpu_index(bench, corpus)
    bench.record(f"Build, {rows}, unlogged", built.seconds)
    bench.record(f"Index size, {rows}", built.size, "B")

    queries = corpus.queries(QUERIES)
    bench.record(f"Top 10, {rows}", quick_latency(bench, top_statements(corpus, queries)))
    counts = [
        f"SELECT count(*) FROM {corpus.table} WHERE body @@@ '{' or '.join(words)}'"
        for words in by_matches(bench, corpus, queries)
    ]
    bench.record(f"count(*), any word, {rows}", quick_latency(bench, counts[4::10]))
    resident = (
        "SELECT sum(device_bytes) FROM gpu_index_resident WHERE index = 'grown_gpu'::regclass"
    )
    if bench.has_gpu:
        bench.record(f"GPU memory, {rows}", int(bench.db.value(resident)), "B")

    check_top(bench, corpus, queries, also="AND category = 7")
    some = [f"{count} AND category = 7" for count in counts[:PROCESSORS]]
    bench.check("count(*)", answers(bench, some), answers(bench, some, NO_CUSTOM_SCANS))


if __name__ == "__main__":
    SECTIONS = [build, top, batch, match, postings, insert, untuned, update, growth]
    main(
        __doc__,
        {section.__name__: section for section in SECTIONS},
        preload=["pg_textsearch"],
    )

"""Text search beside pg_textsearch and GIN, on the passages workload.

Scale 1 is 4 million rows (1.5 GB), and scale 10 is 40 million. Statements are prepared and run
by pgbench, without parallel query. The gpu index is on (body, category) INCLUDE (id).
"""

import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence

from harness import gcide
from harness.installation import PROCESSORS
from lib import Bench, Load, main
from textlib import setup
from textlib.passages import CATEGORIES, Corpus, long_words, random_phrase, random_words, sentences
from textlib.setup import QUERIES, answers, pgbench

Queries = Sequence[Sequence[str]]

BATCH_QUERIES = 10_000
POSTING_TERMS = 100_000
UPDATES_PER_SECOND = 1000
NO_CUSTOM_SCANS = "SET enable_indexscan = off"


def top_statements(corpus: Corpus, queries: Queries, k: int = 10, where: str = "") -> list[str]:
    return [
        f"SELECT id FROM {corpus.table} {where} ORDER BY body <#> '{' '.join(words)}' LIMIT {k}"
        for words in queries
    ]


def check_top(bench: Bench, corpus: Corpus, queries: Queries, k: int = 10, also: str = "") -> None:
    """Compares some rankings with the scores of every matching document, sorted."""
    statements = [
        f"SELECT id, body <#> '{' '.join(words)}' FROM {corpus.table}"
        f" WHERE body @@@ '{' or '.join(words)}' {also} ORDER BY 2, 1 LIMIT {k}"
        for words in queries[:PROCESSORS]
    ]
    bench.check("top k", answers(bench, statements), answers(bench, statements, NO_CUSTOM_SCANS))


def peer_top(
    bench: Bench, corpus: Corpus, queries: Queries, k: int = 10, clients: int = 1
) -> Load | None:
    if setup.bm25_index(bench, corpus) is None:
        return None
    statements = [
        f"SELECT id FROM {corpus.table} ORDER BY body <@>"
        f" to_bm25query('{' '.join(words)}', '{corpus.table}_bm25') LIMIT {k}"
        for words in queries
    ]
    return pgbench(bench, statements, clients)


def latency(load: Load | None) -> tuple[str, float] | None:
    return None if load is None else ("pg_textsearch", load.mean)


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

    peer = latency(peer_top(bench, corpus, queries))
    one = pgbench(bench, statements)
    bench.record("Top 10, one client", one.mean, "s", peer, times=25)
    cpu = pgbench(bench, statements, options="-c gpu_index.device=cpu")
    bench.record("Top 10, gpu_index.device = cpu", cpu.mean, "s", peer, times=2)
    filtered = pgbench(bench, top_statements(corpus, queries, where="WHERE category = 7"))
    work = f"Top 10 under a filter that passes {100 / CATEGORIES:g}%"
    bench.record(work, filtered.mean, "s", ("unfiltered", one.mean), times=1)

    busy = peer_top(bench, corpus, queries, clients=64)
    many = pgbench(bench, statements, 64)
    throughput = None if busy is None else ("pg_textsearch", busy.per_second)
    bench.record("Top 10, 64 clients", many.per_second, "/s", throughput, times=30)
    bench.record("Top 10, 64 clients, p99", many.p99, bound=0.002)


def batch(bench: Bench) -> None:
    corpus, _ = workload(bench)
    distinct = dict.fromkeys(" ".join(words) for words in corpus.queries(2 * BATCH_QUERIES))
    queries = list(distinct)[:BATCH_QUERIES]
    bench.db.rows("CREATE TABLE batch (queries text[])")
    bench.db.rows("INSERT INTO batch VALUES ($1)", "{" + ",".join(queries) + "}")
    call = f"gpu_search('{corpus.table}_gpu', (SELECT queries FROM batch), 10)"

    found = bench.db.rows(f"SELECT id FROM {call} WHERE query_no % 100 = 1 ORDER BY query_no, rank")
    singly = [
        f"SELECT id FROM {corpus.table} WHERE body @@@ '{query.replace(' ', ' or ')}'"
        f" ORDER BY body <#> '{query}' LIMIT 10"
        for query in queries[::100]
    ]
    bench.check("gpu_search", found, [row for rows in answers(bench, singly) for row in rows])

    for work, columns, clients, bound in [
        ("one client", "query_no, rank, id, score", 1, 150_000),
        ("eight clients", "query_no, rank, id, score", 8, 400_000),
        ("one client, with ctid", "*", 1, None),
    ]:
        load = pgbench(bench, [f"SELECT {columns} FROM {call}"], clients)
        rate = len(queries) * clients / load.mean
        bench.record(f"gpu_search, k = 10, {work}", rate, "queries/s", bound=bound)


def rare_words(generator: random.Random) -> list[str]:
    """Words that one sentence in the dictionary holds."""
    counts = Counter(word for sentence in sentences() for word in long_words(sentence))
    return generator.sample([word for word, count in counts.items() if count == 1], QUERIES)


def match(bench: Bench) -> None:
    corpus, queries = workload(bench)
    generator = random.Random(bench.seed)
    phrases = [f'"{" ".join(random_phrase(generator))}"' for _ in range(QUERIES)]
    for work, columns, searches, times in [
        ("count(*), any word", "count(*)", [" or ".join(words) for words in queries], 300),
        ("Ids of rows holding two words", "id", [" ".join(words[:2]) for words in queries], 10),
        ("Ids of rows holding a two-word phrase", "id", phrases, 10),
        ("Ids of rows holding one rare word", "id", rare_words(generator), 1),
    ]:
        ours = [f"SELECT {columns} FROM {corpus.table} WHERE body @@@ '{s}'" for s in searches]
        theirs, settings, peer = ours[:PROCESSORS], NO_CUSTOM_SCANS, None
        if bench.peers:
            select = f"SELECT {columns} FROM {setup.gin_table(bench, corpus)} WHERE words @@"
            theirs, settings = (
                [f"{select} websearch_to_tsquery('english', '{s}')" for s in searches],
                "",
            )
        expected = [sorted(rows) for rows in answers(bench, theirs, settings)]
        bench.check(work, [sorted(rows) for rows in answers(bench, ours[: len(theirs)])], expected)
        if bench.peers:
            peer = ("GIN", pgbench(bench, theirs).mean)
        bench.record(work, pgbench(bench, ours).mean, "s", peer, times=times)

    facets = [
        f"SELECT category, count(*) FROM {corpus.table} WHERE body @@@ '{' or '.join(words)}'"
        " GROUP BY 1 ORDER BY 1"
        for words in queries
    ]
    some = facets[:PROCESSORS]
    bench.check("facets", answers(bench, some), answers(bench, some, NO_CUSTOM_SCANS))
    bench.record(f"Counts in {CATEGORIES} categories, any word", pgbench(bench, facets).mean)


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
    bench.db.rows("INSERT INTO terms VALUES ($1)", "{" + ",".join(f'"{t}"' for t in terms) + "}")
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
    source = Corpus("insert_source", max(round(200_000 * bench.scale), 1000), bench.seed)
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
    long = Corpus("long", max(round(4000 * bench.scale), 100), bench.seed + 3, 400)
    for work, table, searches, k in [
        ("Top 10, queries of another seed", corpus, other, 10),
        ("Top 10, 1 word", corpus, [random_words(generator, 1) for _ in queries], 10),
        ("Top 10, 30 words", corpus, [random_words(generator, 30) for _ in queries], 10),
        ("Top 1,000", corpus, queries, 1000),
        ("Top 10 of 10,000 rows", small, queries, 10),
        (f"Top 10 of {long.rows:,} documents of 35 kB", long, queries, 10),
    ]:
        setup.gpu_index(bench, table)
        check_top(bench, table, searches, k, "AND category < 5")
        ours = pgbench(bench, top_statements(table, searches, k))
        bench.record(work, ours.mean, "s", latency(peer_top(bench, table, searches, k)))


def while_updating(bench: Bench, corpus: Corpus, measure: Callable[[], Load]) -> Load:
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
    idle = pgbench(bench, statements)
    busy = while_updating(bench, corpus, lambda: pgbench(bench, statements))
    check_top(bench, corpus, queries, also="AND category < 10")
    work = f"Top 10 while {UPDATES_PER_SECOND:,} rows/s are updated"
    bench.record(work, busy.mean, "s", ("idle", idle.mean), times=0.5)


if __name__ == "__main__":
    SECTIONS = [build, top, batch, match, postings, insert, untuned, update]
    main(__doc__, {section.__name__: section for section in SECTIONS}, preload=["pg_textsearch"])

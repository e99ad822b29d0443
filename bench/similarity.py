"""Strings beside pg_trgm's indexes and plain SQL.

Scale 1 is 2 million names. Single queries are prepared, without parallel query.
"""

import random
import string
from collections.abc import Sequence

from harness.gcide import entries, long_words
from harness.installation import PROCESSORS
from lib import Bench, Peer, Rows, main, named
from lib.tables import array_of, build, inserts, prewarmed, series, two_of

ROWS = 2_000_000
FUZZY_QUERIES = 1000
SIMILAR_QUERIES = 12


def row_count(bench: Bench) -> int:
    return round(ROWS * bench.scale)


def run_each(bench: Bench, statements: Sequence[str]) -> tuple[float, list[Rows]]:
    """The mean seconds of some statements, and their rows."""
    rows = bench.parallel(statements)
    return bench.latency(statements), rows


def misspell(name: str, generator: random.Random) -> str:
    """Makes one or two random insertions, deletions or replacements."""
    for _ in range(generator.randint(1, 2)):
        at = generator.randrange(len(name))
        removed, added = generator.choice([(0, 1), (1, 0), (1, 1)])
        name = name[:at] + generator.choice(string.ascii_lowercase) * added + name[at + removed :]
    return name


def load_names(bench: Bench) -> list[str]:
    """Pairs of the dictionary's words, one of 5,000 and one of 100,000. Returns the words."""
    words = sorted(word for word in set(long_words(" ".join(entries()).lower())) if len(word) < 10)
    words = random.Random(bench.seed).sample(words, min(len(words), 100_000))
    source = two_of(bench.db, "words", words, bench.seed, first_among=5000)
    columns = "id, a.piece || ' ' || b.piece AS name"
    bench.db.rows(
        f"CREATE UNLOGGED TABLE names WITH (parallel_workers = {PROCESSORS})"
        f" AS {series(columns, 0, 0, source)}"
    )
    bench.parallel(inserts("names", columns, row_count(bench), bench.seed, source))
    bench.db.rows("VACUUM (ANALYZE) names")
    return words


def gist(bench: Bench, queries: Sequence[str]) -> float:
    """A lower bound for a query on pg_trgm's GiST, which takes minutes to build.

    It has a sixteenth of the rows, in partitions that are built at once, and runs two queries.
    """
    bench.db.rows("CREATE TABLE parts (id int, name text) PARTITION BY LIST ((id % 256))")
    for part in range(16):
        bench.db.rows(
            f"CREATE UNLOGGED TABLE part_{part} PARTITION OF parts FOR VALUES IN ({part})"
        )
    bench.parallel(
        f"INSERT INTO part_{part} SELECT * FROM names WHERE id % 256 = {part};"
        f" CREATE INDEX ON part_{part} USING gist (name gist_trgm_ops); ANALYZE part_{part}"
        for part in range(16)
    )
    nearest = [
        f"SELECT id FROM parts ORDER BY name <-> '{query}' LIMIT 10" for query in queries[:2]
    ]
    return bench.latency(nearest)


def misspelled_names(bench: Bench) -> list[str]:
    generator = random.Random(bench.seed)
    sample = f"SELECT name FROM names WHERE id % {max(row_count(bench) // FUZZY_QUERIES, 1)} = 0"
    return [misspell(name, generator) for (name,) in bench.db.rows(sample)[:FUZZY_QUERIES]]


def nearest(bench: Bench, queries: Sequence[str], gist_seconds: float | None) -> None:
    form = "SELECT name <-> '{}' FROM names ORDER BY 1 LIMIT 10"
    seconds, rows = run_each(bench, [form.format(query) for query in queries[:SIMILAR_QUERIES]])
    scan = {"enable_indexscan": "off", "max_parallel_workers_per_gather": PROCESSORS}
    with bench.db.configured(scan):
        bench.check("<->", rows[0], bench.db.rows(form.format(queries[0])))
    peer = Peer("GiST", gist_seconds, stopped=True) if gist_seconds else None
    bench.record("ORDER BY name <-> '...' LIMIT 10", seconds, "s", peer, times=20)


def fuzzy(bench: Bench, queries: Sequence[str]) -> None:
    """No other index gives the nearest by edit distance, so a scan is scaled up from two."""
    seconds, rows = bench.time(
        "SELECT distance FROM gpu_fuzzy('names_gpu', $1, 10)", array_of(queries)
    )
    brute_force = "SELECT levenshtein(name, $1) FROM names ORDER BY 1 LIMIT 10"
    with bench.db.configured({"max_parallel_workers_per_gather": PROCESSORS}):
        scans = [bench.db.timed(brute_force, query) for query in queries[:2]]
    bench.check("gpu_fuzzy", rows[:20], [row for _, found in scans for row in found])
    peer = ("parallel SQL", min(seconds for seconds, _ in scans) * len(queries))
    bench.record(f"gpu_fuzzy, {len(queries):,} names, k = 10", seconds, "s", peer, times=100)


def trigrams(bench: Bench) -> None:
    bench.db.rows(
        "CREATE EXTENSION IF NOT EXISTS pg_trgm; CREATE EXTENSION IF NOT EXISTS fuzzystrmatch"
    )
    words = load_names(bench)
    queries = misspelled_names(bench)
    similar = queries[:SIMILAR_QUERIES]
    count = "SELECT count(*) FROM names WHERE"
    tests = {
        "count(*) with LIKE '%word%'": (
            [f"{count} name LIKE '%{word}%'" for word in words[:3] + words[-3:]],
            5,
        ),
        "rows similar by %": (
            [f"SELECT sum(id) FROM names WHERE name % '{q}'" for q in similar],
            20,
        ),
    }
    built = prewarmed(
        bench, "names_gpu", "names USING gpu (name gpu_trgm_ops) INCLUDE (id)"
    ).seconds
    measured = {work: run_each(bench, statements) for work, (statements, _) in tests.items()}
    nearest(bench, queries, gist(bench, queries) if bench.peers else None)
    fuzzy(bench, queries)
    bench.db.rows("DROP INDEX names_gpu")
    gin = None
    if bench.peers:
        gin = ("GIN", build(bench, "names_gin", "names USING gin (name gin_trgm_ops)").seconds)
    bench.record("gpu_trgm_ops: build", built, "s", gin, times=1)
    for work, (statements, times) in tests.items():
        seconds, rows = measured[work]
        bench.check(work, rows, bench.parallel(statements))
        if bench.peers:
            gin = ("GIN", bench.latency(statements))
        bench.record(work, seconds, "s", gin, times=times)
    bench.db.rows("DROP TABLE IF EXISTS names, parts")


SECTIONS = named(trigrams)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

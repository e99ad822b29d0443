"""Sets, strings and tuples beside GIN, pg_trgm and plain SQL.

Scale 1 is 2 million rows in each table. Single queries are prepared, without parallel query.
"""

import random
import string
from collections.abc import Sequence

from harness.gcide import entries, long_words
from harness.installation import PROCESSORS
from lib import Bench, Peer, Rows, main, named
from lib.tables import array_of, build, inserts, prewarmed, series, two_of, zipf

ROWS = 2_000_000
VOCABULARY = 1_000_000
TERMS_PER_ROW = 8
FUZZY_QUERIES = 1000
SIMILAR_QUERIES = 12
BATCH = 1024
DIMENSIONS, VALUES, RADIUS = 64, 64, 2


def row_count(bench: Bench) -> int:
    return round(ROWS * bench.scale)


def load(
    bench: Bench, table: str, column: str, rows: int, source: str = "", logged: bool = False
) -> None:
    """Makes a table of id and one column, whose expression may use id and source."""
    columns = f"id, {column}"
    bench.db.rows(
        f"CREATE {'' if logged else 'UNLOGGED'} TABLE {table}"
        f" WITH (parallel_workers = {PROCESSORS}) AS {series(columns, 0, 0, source)}"
    )
    bench.parallel(inserts(table, columns, rows, bench.seed, source))
    bench.db.rows(f"VACUUM (ANALYZE) {table}")


def gpu_index(bench: Bench, table: str, columns: str) -> float:
    return prewarmed(bench, f"{table}_gpu", f"{table} USING gpu ({columns}) INCLUDE (id)").seconds


def run_each(bench: Bench, statements: Sequence[str]) -> tuple[float, list[Rows]]:
    """The mean seconds of some statements, and their rows."""
    rows = bench.parallel(statements)
    return bench.latency(statements), rows


def arrays(bench: Bench) -> None:
    """Builds, searches and inserts with a gpu index and then with GIN."""
    value = f"ARRAY[{','.join([zipf(VOCABULARY)] * TERMS_PER_ROW)}]"
    load(bench, "sets", f"{value} AS terms", row_count(bench), logged=True)
    count, total = (f"SELECT {what} FROM sets WHERE terms && " for what in ("count(*)", "sum(id)"))
    tests = {
        "count(*) with &&, common terms": [f"{count}'{{3,9}}'", f"{count}'{{2,5,30}}'"],
        "rows with &&, rare terms": [f"{total}'{{200000}}'", f"{total}'{{400000,90000}}'"],
    }
    scanned = {work: bench.parallel(statements) for work, statements in tests.items()}
    measured: dict[str, dict[str, float]] = {}
    for method, builder in [("gpu", prewarmed), ("gin", build)][: 1 + bench.peers]:
        if measured:
            bench.db.rows("DROP INDEX sets_index; DELETE FROM sets WHERE id < 0")
            bench.db.rows("VACUUM sets")
        built = builder(bench, "sets_index", f"sets USING {method} (terms)")
        figures = measured[method] = {"build": built.seconds}
        for work, statements in tests.items():
            figures[work], rows = run_each(bench, statements)
            bench.check(work, rows, scanned[work])
        inserting = bench.pgbench([f"INSERT INTO sets VALUES (-1, {value})"], 16)
        figures["an insert, from 16 clients"] = inserting.mean
    bench.db.rows("DROP TABLE sets")
    for work, seconds in measured["gpu"].items():
        peer = ("GIN", measured["gin"][work]) if bench.peers else None
        bench.record(f"int[]: {work}", seconds, "s", peer, times=100 if "common" in work else 1)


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
    load(bench, "names", "a.piece || ' ' || b.piece AS name", row_count(bench), source)
    return words


def gist(bench: Bench, queries: Sequence[str]) -> float:
    """A lower bound for a query on pg_trgm's GiST, which takes minutes to build.

    It has a quarter of the rows, in partitions that are built at once, and runs two queries.
    """
    bench.db.rows("CREATE TABLE parts (id int, name text) PARTITION BY LIST ((id % 64))")
    for part in range(16):
        bench.db.rows(
            f"CREATE UNLOGGED TABLE part_{part} PARTITION OF parts FOR VALUES IN ({part})"
        )
    bench.parallel(
        f"INSERT INTO part_{part} SELECT * FROM names WHERE id % 64 = {part};"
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
    """pg_trgm's orders."""
    for key, target in (("name <-> '{}'", 20), ("'{}' <<-> name", None)):
        form = f"SELECT {key} FROM names ORDER BY 1 LIMIT 10"
        seconds, rows = run_each(bench, [form.format(query) for query in queries[:SIMILAR_QUERIES]])
        with bench.db.configured(
            {"enable_indexscan": "off", "max_parallel_workers_per_gather": PROCESSORS}
        ):
            bench.check(key, rows[0], bench.db.rows(form.format(queries[0])))
        peer = Peer("GiST", gist_seconds, stopped=True) if gist_seconds and target else None
        bench.record(f"ORDER BY {key.format('...')} LIMIT 10", seconds, "s", peer, times=target)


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
        "rows with %": ([f"SELECT sum(id) FROM names WHERE name % '{q}'" for q in similar], 20),
        "count(*) with <%": ([f"{count} '{query}' <% name" for query in similar], 1),
    }
    built = gpu_index(bench, "names", "name gpu_trgm_ops")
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


def match_count(bench: Bench) -> None:
    """Uniform values, so that a probe passes about 8% of the rows."""
    values = ",".join([f"floor(random() * {VALUES})"] * DIMENSIONS)
    load(bench, "tuples", f"ARRAY[{values}]::int2[] AS tuple", row_count(bench))
    bench.record("gpu_position_ops: build", gpu_index(bench, "tuples", "tuple gpu_position_ops"))
    generator = random.Random(bench.seed)
    points = [generator.choices(range(RADIUS, VALUES - RADIUS), k=DIMENSIONS) for _ in range(BATCH)]
    bench.db.rows("CREATE TABLE points (number int, point float8[])")
    bench.db.copy(
        "COPY points FROM STDIN", (f"{n}\t{array_of(p)}\n".encode() for n, p in enumerate(points))
    )
    seconds, rows = bench.time(
        "SELECT id, score FROM gpu_similar('tuples_gpu',"
        f" (SELECT array_agg(gpu_probes(point, {RADIUS}, number)) FROM points), 100)"
    )
    score = " + ".join(
        f"(tuple[{dim}] BETWEEN {value - RADIUS} AND {value + RADIUS})::int"
        for dim, value in enumerate(points[0], 1)
    )
    bench.db.rows(f"SET max_parallel_workers_per_gather = {PROCESSORS}")
    sql, expected = bench.db.timed(
        f"SELECT id, {score} FROM tuples ORDER BY 2 DESC, ctid LIMIT 100"
    )
    bench.db.rows("RESET max_parallel_workers_per_gather; DROP TABLE tuples")
    bench.check("gpu_similar", rows[:100], expected)
    work = f"gpu_similar, {BATCH:,} queries, {DIMENSIONS} dimensions, k = 100"
    bench.record(work, seconds, "s", ("parallel SQL", sql * BATCH), times=100)
    postings = BATCH * DIMENSIONS * row_count(bench) * (2 * RADIUS + 1) / VALUES
    bench.record("gpu_similar, postings counted", postings / seconds / 1e9, "G/s", bound=50)


SECTIONS = named(arrays, trigrams, match_count)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

"""Sets, strings, tuples and vectors beside GIN, pg_trgm, plain SQL and pgvector.

Scale 1 is 4 million rows in each table. Single queries run without parallel query. A peer that
is too slow for a whole batch runs part of it, and its time is scaled up.
"""

import random
import re
import statistics
import string
from collections.abc import Sequence

from harness import gcide
from harness.installation import PROCESSORS
from lib import Bench, Rows, main
from textlib.setup import answers, build, pgbench

ROWS = 4_000_000
VOCABULARY = 1_000_000
TERMS_PER_ROW = 8
FUZZY_QUERIES = 1000
BATCH = 1024
DIMENSIONS, VALUES, RADIUS = 64, 64, 2
VECTOR_DIMENSIONS, CLUSTER_ROWS, NOISE = 128, 200, 0.25
CANDIDATES = 256


def row_count(bench: Bench) -> int:
    return round(ROWS * bench.scale)


def load(
    bench: Bench, table: str, columns: str, values: str, source: str = "", rows: int = 0
) -> None:
    """Fills a table of (id, columns) on all processors. values may use id and source."""
    bench.db.rows(
        f"CREATE TABLE {table} (id int, {columns}) WITH (parallel_workers = {PROCESSORS})"
    )
    bench.db.rows(f"SET statement_timeout = '{max(bench.scale, 1) * 60:.0f}s'")
    ends = [(rows or row_count(bench)) * part // PROCESSORS for part in range(PROCESSORS + 1)]
    answers(
        bench,
        [
            f"SELECT setseed(1.0 / {bench.seed * PROCESSORS + part});"
            f"INSERT INTO {table} SELECT id, {values}"
            f" FROM generate_series({ends[part]}, {ends[part + 1] - 1}) id {source}"
            for part in range(PROCESSORS)
        ],
    )
    bench.db.rows(f"VACUUM (ANALYZE) {table}")


def gpu_index(bench: Bench, table: str, columns: str) -> float:
    seconds = build(bench, f"{table}_gpu", f"{table} USING gpu ({columns}) INCLUDE (id)").seconds
    bench.db.rows("SELECT gpu_prewarm($1)", f"{table}_gpu")
    return seconds


def run_each(bench: Bench, statements: Sequence[str]) -> tuple[float, list[Rows]]:
    """The mean of the median seconds of some prepared statements, and their rows."""
    bench.db.rows("SET max_parallel_workers_per_gather = 0")
    results = []
    for statement in statements:
        bench.db.rows(f"DEALLOCATE ALL; PREPARE measured AS {statement}")
        results.append(bench.time("EXECUTE measured"))
    bench.db.rows("RESET max_parallel_workers_per_gather")
    return statistics.fmean(seconds for seconds, _ in results), [rows for _, rows in results]


def literal(items: Sequence[object]) -> str:
    return "{" + ",".join(map(str, items)) + "}"


def drop_in(bench: Bench, table: str, kind: str, value: str, tests: dict[str, list[str]]) -> None:
    """Builds, searches and inserts with a gpu index and then with GIN."""
    load(bench, table, f"terms {kind}", value)
    measured: dict[str, dict[str, tuple[float, list[Rows]]]] = {}
    for method in ["gpu", "gin"] if bench.peers else ["gpu"]:
        built = build(bench, f"{table}_index", f"{table} USING {method} (terms)")
        if method == "gpu":
            bench.db.rows("SELECT gpu_prewarm($1)", f"{table}_index")
        figures = {"build": (built.seconds, list[Rows]())}
        for work, conditions in tests.items():
            output = "count(*)" if "common" in work else "sum(id)"
            figures[work] = run_each(
                bench, [f"SELECT {output} FROM {table} WHERE {test}" for test in conditions]
            )
        figures["inserts"] = (
            pgbench(bench, [f"INSERT INTO {table} VALUES (-1, {value})"], 16).mean,
            [],
        )
        measured[method] = figures
        if method == "gpu" and bench.peers:
            bench.db.rows(f"DROP INDEX {table}_index; DELETE FROM {table} WHERE id < 0")
            bench.db.rows(f"VACUUM {table}")
    for work, (seconds, rows) in measured["gpu"].items():
        gin, expected = measured.get("gin", measured["gpu"])[work]
        bench.check(work, rows, expected)
        peer = ("GIN", gin) if bench.peers else None
        bench.record(f"{kind}: {work}", seconds, "s", peer, times=100 if "common" in work else 1)
    bench.db.rows(f"DROP TABLE {table}")


def zipf_terms(prefix: str = "") -> str:
    """An array of terms in which term n has frequency 1/n."""
    return "ARRAY[" + ",".join([f"{prefix}({VOCABULARY} ^ random())::int"] * TERMS_PER_ROW) + "]"


def tsvector(bench: Bench) -> None:
    tests = {
        "count(*) with @@, common terms": [f"terms @@ '{q}'" for q in ("w3 | w9", "w2 & w5")],
        "rows with @@, rare terms": [f"terms @@ '{q}'" for q in ("w200000", "w400000 | w90000")],
    }
    drop_in(
        bench, "documents", "tsvector", f"array_to_tsvector({zipf_terms('chr(119) || ')})", tests
    )


def arrays(bench: Bench) -> None:
    tests = {
        "count(*) with &&, common terms": [f"terms && '{q}'" for q in ("{3,9}", "{2,5,30}")],
        "rows with &&, rare terms": [f"terms && '{q}'" for q in ("{200000}", "{400000,90000}")],
    }
    drop_in(bench, "sets", "int[]", zipf_terms(), tests)


def misspell(name: str, generator: random.Random) -> str:
    """Makes one or two random insertions, deletions or replacements."""
    for _ in range(generator.randint(1, 2)):
        at = generator.randrange(len(name))
        removed, added = generator.choice([(0, 1), (1, 0), (1, 1)])
        name = name[:at] + generator.choice(string.ascii_lowercase) * added + name[at + removed :]
    return name


def load_names(bench: Bench) -> list[str]:
    """Pairs of the dictionary's words, one of 5,000 and one of 100,000. Returns the words."""
    words = sorted(set(re.findall(r"\b[a-z]{4,9}\b", " ".join(gcide.entries()).lower())))
    words = random.Random(bench.seed).sample(words, min(len(words), 100_000))
    bench.db.rows("CREATE TABLE words (number int, word text)")
    bench.db.copy(
        "COPY words FROM STDIN", ["".join(f"{n}\t{w}\n" for n, w in enumerate(words)).encode()]
    )
    bench.db.rows("ANALYZE words")
    joins = (
        f"JOIN words a ON a.number = abs(hashint8(id)::bigint) % 5000"
        f" JOIN words b ON b.number = abs(hashint8(-id)::bigint) % {len(words)}"
    )
    load(bench, "names", "name text", "a.word || ' ' || b.word", joins)
    return words


def gist_seconds(bench: Bench, queries: Sequence[str]) -> float:
    """All queries with GiST, which is built in partitions because one tree takes minutes."""
    bench.db.rows("CREATE TABLE parts (id int, name text) PARTITION BY LIST ((id % 16))")
    for part in range(16):
        bench.db.rows(
            f"CREATE UNLOGGED TABLE part_{part} PARTITION OF parts FOR VALUES IN ({part})"
        )
    answers(
        bench,
        [
            f"INSERT INTO part_{part} SELECT * FROM names WHERE id % 16 = {part};"
            f" CREATE INDEX ON part_{part} USING gist (name gist_trgm_ops); ANALYZE part_{part}"
            for part in range(16)
        ],
    )
    nearest = [
        f"SELECT id FROM parts ORDER BY name <-> '{query}' LIMIT 10" for query in queries[:2]
    ]
    return run_each(bench, nearest)[0] * len(queries)


def fuzzy(bench: Bench) -> None:
    generator = random.Random(bench.seed)
    sample = f"SELECT name FROM names WHERE id % {max(row_count(bench) // FUZZY_QUERIES, 1)} = 0"
    queries = [misspell(name, generator) for (name,) in bench.db.rows(sample)[:FUZZY_QUERIES]]
    seconds, rows = bench.time(
        "SELECT distance FROM gpu_fuzzy('names_gpu', $1, 10)", literal([f'"{q}"' for q in queries])
    )
    brute_force = "SELECT levenshtein(name, $1) FROM names ORDER BY 1 LIMIT 10"
    for n in range(2):
        bench.check("gpu_fuzzy", rows[10 * n : 10 * n + 10], bench.db.rows(brute_force, queries[n]))
    peer = ("GiST in 16 partitions", gist_seconds(bench, queries)) if bench.peers else None
    bench.record(f"gpu_fuzzy, {len(queries):,} names, k = 10", seconds, "s", peer, times=100)


def trigrams(bench: Bench) -> None:
    bench.db.rows("CREATE EXTENSION pg_trgm; CREATE EXTENSION fuzzystrmatch")
    words = load_names(bench)
    counts = [
        f"SELECT count(*) FROM names WHERE name LIKE '%{word}%'" for word in words[:3] + words[-3:]
    ]
    built = gpu_index(bench, "names", "name gpu_trgm_ops")
    seconds, rows = run_each(bench, counts)
    fuzzy(bench)
    bench.db.rows("DROP INDEX names_gpu")
    gin_build = gin = None
    if bench.peers:
        gin_build = (
            "GIN",
            build(bench, "names_gin", "names USING gin (name gin_trgm_ops)").seconds,
        )
        gin_seconds, expected = run_each(bench, counts)
        gin = ("GIN", gin_seconds)
        bench.check("LIKE", rows, expected)
    bench.record("gpu_trgm_ops: build", built, "s", gin_build, times=1)
    bench.record("count(*) with LIKE '%word%'", seconds, "s", gin, times=5)


def match_count(bench: Bench) -> None:
    """Uniform values, so that a probe passes about 8% of the rows."""
    values = ",".join([f"floor(random() * {VALUES})"] * DIMENSIONS)
    load(bench, "tuples", "tuple int2[]", f"ARRAY[{values}]")
    bench.record("gpu_position_ops: build", gpu_index(bench, "tuples", "tuple gpu_position_ops"))
    generator = random.Random(bench.seed)
    points = [generator.choices(range(RADIUS, VALUES - RADIUS), k=DIMENSIONS) for _ in range(BATCH)]
    bench.db.rows("CREATE TABLE points (number int, point float8[])")
    bench.db.copy(
        "COPY points FROM STDIN", (f"{n}\t{literal(p)}\n".encode() for n, p in enumerate(points))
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


def load_vectors(bench: Bench, rows: int) -> list[set[str]]:
    """Clusters of uniform noise around uniform centers. Returns each query's true neighbors.

    Clusters are twice as far apart as they are wide, so those lie in the query's own cluster.
    """
    clusters = max(rows // CLUSTER_ROWS, 1)
    center = ",".join(["random()"] * VECTOR_DIMENSIONS)
    noisy = ",".join(
        f"center[{dim + 1}] + (random() - 0.5) * {2 * NOISE}" for dim in range(VECTOR_DIMENSIONS)
    )
    bench.db.rows(
        "SET client_min_messages = warning; DROP TABLE IF EXISTS centers, vectors, queries;"
        f"SELECT setseed(1.0 / {bench.seed});"
        f"CREATE TABLE centers AS SELECT cluster, ARRAY[{center}] AS center"
        f" FROM generate_series(0, {clusters - 1}) cluster;"
        f"CREATE TABLE queries AS SELECT number, cluster, ARRAY[{noisy}]::real[] AS query"
        f" FROM generate_series(0, {BATCH - 1}) number"
        f" JOIN centers ON cluster = number % {clusters};"
        "ANALYZE centers, queries"
    )
    source = f"JOIN centers ON cluster = id % {clusters}"
    load(bench, "vectors", "embedding real[]", f"ARRAY[{noisy}]", source, rows)
    truth = bench.db.rows(
        "SELECT (array_agg(id ORDER BY gpu_euclidean_distance(embedding, query)))[:10]"
        f" FROM queries JOIN vectors ON cluster = id % {clusters} WHERE id % {clusters} < {BATCH}"
        " GROUP BY number ORDER BY number"
    )
    return [set(ids.strip("{}").split(",")) for (ids,) in truth]


def report_neighbors(
    bench: Bench, name: str, sql: str, truth: Sequence[set[str]], bound: float | None = 0.9
) -> None:
    """sql gives an array of ten ids for each query, in order."""
    seconds, rows = bench.time(sql)
    found = sum(
        len(expected & set(ids.strip("{}").split(",")))
        for expected, (ids,) in zip(truth, rows, strict=True)
    )
    bench.record(f"{name}: recall@10", found / (10 * BATCH), "", bound=bound)
    bench.record(f"{name}: queries", BATCH / seconds, "/s")


def signatures(bench: Bench, rows: int) -> list[set[str]]:
    truth = load_vectors(bench, rows)
    name = f"Signatures of {rows:,} vectors"
    signature = "gpu_lsh_euclidean({}, 2)"
    columns = signature.format("embedding") + " gpu_position_ops"
    bench.record(f"{name}: build", gpu_index(bench, "vectors", columns))
    probes = f"SELECT array_agg(gpu_probes({signature.format('query')}, 1, number)) FROM queries"
    reranked = (
        "SELECT (array_agg(id ORDER BY distance))[:10] FROM ("
        " SELECT query_no, s.id, gpu_euclidean_distance(embedding, query) AS distance"
        f" FROM gpu_similar('vectors_gpu', ({probes}), {CANDIDATES}) s"
        " JOIN queries ON number = query_no,"
        " LATERAL (SELECT embedding FROM vectors WHERE ctid = s.ctid OFFSET 0) v OFFSET 0"
        ") candidates GROUP BY query_no ORDER BY query_no"
    )
    report_neighbors(bench, f"{name}, reranked", reranked, truth)
    return truth


def vectors(bench: Bench) -> None:
    signatures(bench, row_count(bench))


def hnsw(bench: Bench) -> None:
    """Signatures beside pgvector, on few enough rows for its build to take seconds."""
    if not bench.peers or not bench.has_extension("vector"):
        return
    rows = max(row_count(bench) // 40, CLUSTER_ROWS)
    truth = signatures(bench, rows)
    name = f"pgvector HNSW of {rows:,} vectors"
    column = f"embedding::vector({VECTOR_DIMENSIONS})"
    bench.db.rows("CREATE EXTENSION vector; SET maintenance_work_mem = '512MB'")
    built = build(bench, "vectors_hnsw", f"vectors USING hnsw (({column}) vector_l2_ops)")
    bench.record(f"{name}: build", built.seconds)
    nearest = (
        f"SELECT ARRAY(SELECT id FROM vectors ORDER BY {column} <-> query::vector LIMIT 10)"
        " FROM queries ORDER BY number"
    )
    report_neighbors(bench, name, nearest, truth, bound=None)


if __name__ == "__main__":
    SECTIONS = [match_count, trigrams, tsvector, arrays, vectors, hnsw]
    main(__doc__, {section.__name__: section for section in SECTIONS})

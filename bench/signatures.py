"""Nearest arrays of real through signatures, beside the exact search.

Scale 1 is 100,000 vectors. Each way answers all queries in one statement of one backend.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from lib import Bench, main, named
from lib.tables import inserts, prewarmed, series

ROWS = 100_000
DIMENSIONS, QUERIES = 128, 256
CLUSTER_ROWS, NOISE = 200, 0.25
CANDIDATES = 256


@dataclass(frozen=True)
class Shape:
    """How vectors are drawn: an expression, and the joins that it needs."""

    name: str
    vector: str
    source: str = ""


def clustered(bench: Bench, rows: int) -> Shape:
    """Uniform noise around uniform centers, which are twice as far apart as clusters are wide."""
    clusters = max(rows // CLUSTER_ROWS, 1)
    center = ",".join(["random()"] * DIMENSIONS)
    noisy = (f"center[{dim + 1}] + (random() - 0.5) * {2 * NOISE}" for dim in range(DIMENSIONS))
    centers = series(f"id AS cluster, ARRAY[{center}] AS center", 0, clusters)
    bench.db.rows(
        f"DROP TABLE IF EXISTS centers; SELECT setseed(1.0 / {bench.seed});"
        f"CREATE TABLE centers AS {centers}; ANALYZE centers"
    )
    return Shape("clustered", ",".join(noisy), f"JOIN centers ON cluster = id % {clusters}")


def unclustered() -> Shape:
    """One cloud, in which the variance of dimension n is 1/n of the first's."""
    elements = (f"(random() - 0.5) * {(dim + 1) ** -0.5}" for dim in range(DIMENSIONS))
    return Shape("unclustered", ",".join(elements))


def load(bench: Bench, shape: Shape, rows: int) -> None:
    columns = f"id, ARRAY[{shape.vector}]::real[] AS embedding"
    bench.db.rows(
        f"DROP TABLE IF EXISTS vectors, queries; SELECT setseed(-1.0 / {bench.seed});"
        f"CREATE TABLE queries (number, query) AS {series(columns, 0, QUERIES, shape.source)};"
        f"CREATE UNLOGGED TABLE vectors AS {series(columns, 0, 0, shape.source)}"
    )
    bench.parallel(inserts("vectors", columns, rows, bench.seed, shape.source))
    bench.db.rows("VACUUM (ANALYZE) vectors, queries")


def nearest(order: str, column: str = "id") -> str:
    """For each query, an array of ten."""
    ten = f"SELECT {column} FROM vectors ORDER BY {order} LIMIT 10"
    return f"SELECT ARRAY({ten}) FROM queries ORDER BY number"


def members(array: str) -> list[str]:
    return array.strip("{}").split(",")


DISTANCE = "gpu_euclidean_distance(embedding, query)"


def exact(bench: Bench, name: str) -> list[set[str]]:
    """Returns each query's true neighbors."""
    index = "vectors USING gpu (embedding gpu_euclidean_ops) INCLUDE (id)"
    bench.record(name, prewarmed(bench, "vectors_exact", index).seconds, variant="build")
    found = bench.db.rows(nearest(DISTANCE))
    with bench.db.configured({"enable_indexscan": "off"}):
        bench.check(name, found[:2], bench.db.rows(f"{nearest(DISTANCE)} LIMIT 2"))
    truth = [set(members(ids)) for (ids,) in found]
    report(bench, name, nearest(DISTANCE), truth)
    return truth


def report(bench: Bench, name: str, sql: str, truth: Sequence[set[str]]) -> None:
    seconds, rows = bench.time(sql, warm=False)
    found = sum(len(true & set(members(ids))) for true, (ids,) in zip(truth, rows, strict=True))
    bench.record(name, found / (10 * QUERIES), "", variant="recall@10")
    bench.record(name, QUERIES / seconds, "/s", variant="queries")


def signatures(bench: Bench, name: str, truth: Sequence[set[str]]) -> None:
    """Reranks the candidates of one batch. Cells are as wide as a tenth neighbor is far."""
    distances = bench.db.rows(f"{nearest(DISTANCE, DISTANCE)} LIMIT 9")
    width = statistics.median(float(members(ten)[-1]) for (ten,) in distances)
    signature = f"gpu_lsh_euclidean({{}}, {width:.2g})"
    index = f"vectors USING gpu ({signature.format('embedding')} gpu_position_ops)"
    bench.record(name, prewarmed(bench, "vectors_signature", index).seconds, variant="build")
    probes = f"SELECT array_agg(gpu_probes({signature.format('query')}, 1, number)) FROM queries"
    reranked = (
        "SELECT ARRAY(SELECT id FROM vectors WHERE ctid = ANY(ctids)"
        f" ORDER BY {DISTANCE} LIMIT 10)"
        " FROM queries JOIN (SELECT query_no, array_agg(ctid) AS ctids"
        f" FROM gpu_similar('vectors_signature', ({probes}), {CANDIDATES}) GROUP BY 1) candidates"
        " ON query_no = number ORDER BY number"
    )
    bench.db.rows("DROP INDEX vectors_exact")
    report(bench, name, reranked, truth)


def compare(bench: Bench, shape: Shape, rows: int) -> None:
    load(bench, shape, rows)
    vectors = f"{rows:,} {shape.name} vectors"
    truth = exact(bench, f"{vectors}, exact")
    signatures(bench, f"{vectors}, signatures", truth)
    bench.db.rows("DROP TABLE vectors")


def easy(bench: Bench) -> None:
    rows = round(ROWS * bench.scale)
    compare(bench, clustered(bench, rows), rows)


def hard(bench: Bench) -> None:
    compare(bench, unclustered(), round(ROWS * bench.scale))


SECTIONS = named(easy, hard)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

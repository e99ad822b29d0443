"""Nearest arrays of real through signatures, beside the exact search.

Scale 1 is 100,000 vectors. They form one cloud, in which the variance of dimension n is 1/n of the
first's. Each way answers all queries in one statement of one backend.
"""

import statistics

from lib import Bench, main, named
from lib.tables import inserts, prewarmed, series

ROWS = 100_000
DIMENSIONS, QUERIES = 128, 256
CANDIDATES = 256
DISTANCE = "gpu_euclidean_distance(embedding, query)"


def load(bench: Bench) -> None:
    elements = (f"(random() - 0.5) * {(dim + 1) ** -0.5}" for dim in range(DIMENSIONS))
    columns = f"id, ARRAY[{','.join(elements)}]::real[] AS embedding"
    bench.db.rows(
        f"SELECT setseed(-1.0 / {bench.seed});"
        f"CREATE TABLE queries (number, query) AS {series(columns, 0, QUERIES)};"
        f"CREATE UNLOGGED TABLE vectors AS {series(columns, 0, 0)}"
    )
    bench.parallel(inserts("vectors", columns, round(ROWS * bench.scale), bench.seed))
    bench.db.rows("VACUUM (ANALYZE) vectors, queries")


def nearest(column: str = "id") -> str:
    """For each query, an array of ten."""
    ten = f"SELECT {column} FROM vectors ORDER BY {DISTANCE} LIMIT 10"
    return f"SELECT ARRAY({ten}) FROM queries ORDER BY number"


def members(array: str) -> list[str]:
    return array.strip("{}").split(",")


def reranked(bench: Bench) -> str:
    """Builds the index for this statement. Cells are as wide as a tenth neighbor is far."""
    distances = bench.db.rows(f"{nearest(DISTANCE)} LIMIT 9")
    width = statistics.median(float(members(ten)[-1]) for (ten,) in distances)
    signature = f"gpu_lsh_euclidean({{}}, {width:.2g})"
    index = f"vectors USING gpu ({signature.format('embedding')} gpu_position_ops)"
    prewarmed(bench, "vectors_signature", index)
    probes = f"SELECT array_agg(gpu_probes({signature.format('query')}, 1, number)) FROM queries"
    return (
        "SELECT ARRAY(SELECT id FROM vectors WHERE ctid = ANY(ctids)"
        f" ORDER BY {DISTANCE} LIMIT 10)"
        " FROM queries JOIN (SELECT query_no, array_agg(ctid) AS ctids"
        f" FROM gpu_similar('vectors_signature', ({probes}), {CANDIDATES}) GROUP BY 1) candidates"
        " ON query_no = number ORDER BY number"
    )


def unclustered(bench: Bench) -> None:
    load(bench)
    prewarmed(
        bench, "vectors_exact", "vectors USING gpu (embedding gpu_euclidean_ops) INCLUDE (id)"
    )
    exact, truth = bench.time(nearest())
    with bench.db.configured({"enable_indexscan": "off"}):
        bench.check("the exact search", truth[:2], bench.db.rows(f"{nearest()} LIMIT 2"))
    statement = reranked(bench)
    bench.db.rows("DROP INDEX vectors_exact")
    seconds, rows = bench.time(statement, warm=False)
    pairs = zip(truth, rows, strict=True)
    found = sum(len({*members(true)} & {*members(ids)}) for (true,), (ids,) in pairs)
    bench.record(f"Signatures: {QUERIES} queries", seconds, peer=("exact", exact))
    bench.record("Signatures: recall", found / (10 * QUERIES), "")
    bench.db.rows("DROP TABLE vectors, queries")


SECTIONS = named(unclustered)

if __name__ == "__main__":
    main(__doc__, SECTIONS)

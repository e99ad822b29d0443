"""The nearest of pgvector's vectors, beside PyTorch and pgvector's own scan and HNSW.

Scale 1 is a million vectors of 768 dimensions, and 4 million sparse ones. Statements are not
prepared unless a figure says so. They are real embeddings if a file has some, and else random.
Only the million are in a logged table. Needs pgvector and NumPy.
"""

import functools
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

from harness.connection import Parameter
from harness.installation import PROCESSORS
from lib import Bench, Section, embeddings, main, named
from lib.embeddings import DIMENSIONS, Draw
from lib.tables import build, inserts
from memory import memory_limits
from textlib import setup

ROWS, FEW_ROWS, HNSW_ROWS, SPARSE_ROWS, HUGE_ROWS = 10**6, 10**5, 20_000, 4 * 10**6, 10**7
BATCH, SINGLES, CLIENTS = 256, 32, 64
SCAN = {
    "enable_indexscan": "off",
    "parallel_setup_cost": 0,
    "min_parallel_table_scan_size": 0,
    "max_parallel_workers_per_gather": PROCESSORS,
}

FUSED = """
SELECT id FROM (
    SELECT id, row_number() OVER () AS rank
    FROM (SELECT id FROM {table} ORDER BY embedding <=> $1 LIMIT 50) by_vector
    UNION ALL
    SELECT id, row_number() OVER ()
    FROM (SELECT id FROM texts WHERE body @@@ gpu_any($2)
          ORDER BY body <#> gpu_any($2) LIMIT 50) by_text
) ranks GROUP BY id ORDER BY sum(1 / (60 + rank)::float8) DESC, id LIMIT 10"""


@dataclass(frozen=True)
class Items:
    """A table of (id, tenant, embedding) with an index NAME_gpu, and queries for it."""

    name: str
    type: str
    queries: list[bytes]
    seconds: float  # to build and load the index
    column: str = "embedding"

    def nearest(self, where: str = "true", columns: str = "id", limit: int = 10) -> str:
        operator = "<#>" if self.type == "sparsevec" else "<=>"
        order = f"{self.column} {operator} $1"
        listed = columns.replace("distance", order)
        return f"SELECT {listed} FROM {self.name} WHERE {where} ORDER BY {order} LIMIT {limit}"

    def singles(self) -> list[Sequence[Parameter]]:
        return [[query] for query in self.queries[:SINGLES]]


def fill(bench: Bench, name: str, column: str, rows: int, draw: Draw, logged: bool = False) -> None:
    start = time.monotonic()
    table = "TABLE" if logged else "UNLOGGED TABLE"
    bench.db.rows(f"CREATE {table} {name} (id int, tenant int, embedding {column})")
    embeddings.fill(bench, name, round(rows * bench.scale), draw)
    bench.db.rows(f"VACUUM (ANALYZE, PROCESS_TOAST false) {name} (id, tenant)")
    print(f"-- {name} filled in {time.monotonic() - start:.1f} s", flush=True)


def index(bench: Bench, name: str, kind: str, draw: Draw, column: str = "embedding") -> Items:
    """Builds and loads a table's index, and draws its queries."""
    operators = f"{kind}_ip_ops" if kind == "sparsevec" else f"{kind}_cosine_ops"
    definition = f"{name} USING gpu ({column} {operators}, tenant) INCLUDE (id)"
    bench.db.rows("CHECKPOINT")
    built = build(bench, f"{name}_gpu", definition).seconds
    loaded = bench.db.seconds("SELECT gpu_prewarm($1)", f"{name}_gpu")
    print(f"-- {name}_gpu built in {built:.1f} s, loaded in {loaded:.1f} s", flush=True)
    random = embeddings.generator(bench, 0)
    queries = [draw(random, 1).tobytes() for _ in range(BATCH)]
    return Items(name, kind, queries, built + loaded, column)


def make(bench: Bench, name: str, column: str, rows: int, draws: tuple[Draw, Draw]) -> Items:
    """Draws the rows with the first function, and the queries with the second."""
    fill(bench, name, column, rows, draws[0])
    return index(bench, name, column.partition("(")[0], draws[1])


def median(bench: Bench, sql: str, parameters: Sequence[Sequence[Parameter]]) -> float:
    """Over the later of several rounds."""
    times: list[float] = []
    for values in [*parameters] * (128 // len(parameters)):
        times.append(bench.db.seconds(sql, *values))
        if len(times) > 2 and sum(times) > 0.5:
            break
    return statistics.median(times[len(times) // 4 :])


def checked(bench: Bench, items: Items, sql: str) -> float:
    """The median seconds of a statement that answers as a sequential scan does."""
    found = bench.db.rows(sql, items.queries[0])
    with bench.db.configured(SCAN):
        bench.check(sql, found, bench.db.rows(sql, items.queries[0]))
    return median(bench, sql, items.singles())


def as_text(bench: Bench, items: Items, count: int) -> list[str]:
    return [bench.db.value(f"SELECT $1::{items.type}", query) for query in items.queries[:count]]


def with_literals(bench: Bench, items: Items, sql: str) -> list[str]:
    return [sql.replace("$1", f"'{text}'") for text in as_text(bench, items, SINGLES)]


def load_pytorch(bench: Bench) -> bool:
    """Whether it can run. The first import takes seconds."""
    return bool(bench.peers and bench.has_gpu and find_spec("torch") and import_module("torch"))


@functools.cache
def pytorch(bench: Bench, queries: int) -> tuple[str, float] | None:
    """A 16-bit product and topk, which is not exact, on data that is on the GPU already."""
    if not load_pytorch(bench):
        return None
    import torch

    rows = torch.randn(round(ROWS * bench.scale), DIMENSIONS, dtype=torch.half, device="cuda")
    needles = torch.randn(queries, DIMENSIONS, dtype=torch.half, device="cuda")
    times = []
    for _ in range(21):
        start = time.perf_counter()
        (needles @ rows.T).topk(10).indices.cpu()
        times.append(time.perf_counter() - start)
    del rows
    torch.cuda.empty_cache()
    return "PyTorch", statistics.median(times)


def one_query(bench: Bench, items: Items) -> None:
    seconds = checked(bench, items, items.nearest())
    bench.record("One query", seconds, peer=pytorch(bench, 1), bound=0.45e-3)
    seconds = checked(bench, items, items.nearest("tenant = 7"))
    bench.record("Filter that passes 1%", seconds, bound=0.2e-3)


def neighbours(bench: Bench, items: Items) -> None:
    literals = [[text] for text in as_text(bench, items, SINGLES)]
    bench.record("One query, sent as text", median(bench, items.nearest(), literals))
    for name, sql in {
        "With the distances": items.nearest(columns="id, distance"),
        "Top 100": items.nearest(limit=100),
        "Top 1,000": items.nearest(limit=1000),
        "Filter that passes 50%": items.nearest("tenant < 50"),
    }.items():
        bench.record(name, median(bench, sql, items.singles()))


def batch(bench: Bench, items: Items) -> None:
    """Receiving so many vectors takes the server a while, so they are also given beforehand."""
    element = int(bench.db.value("SELECT $1::regtype::oid", items.type))
    vectors = embeddings.array_parameter(items.queries, element)
    call = f"gpu_nearest('{items.name}_gpu', $1::{items.type}[], 10)"
    ids = f"SELECT query_no, id FROM {call}"
    singles = [bench.db.rows(items.nearest(), query) for query in items.queries]
    expected = [(str(number), row[0]) for number, rows in enumerate(singles, 1) for row in rows]
    bench.check(ids, bench.db.rows(ids, vectors), expected)
    bench.db.rows(f"DROP TABLE IF EXISTS batch; CREATE TABLE batch (vectors {items.type}[])")
    bench.db.rows("INSERT INTO batch VALUES ($1)", vectors)
    # The planner folds this into the plan. As a literal it would be copied at each execution.
    bench.db.rows(
        f"CREATE OR REPLACE FUNCTION {items.type}_batch() RETURNS {items.type}[] IMMUTABLE"
        " LANGUAGE sql AS 'TABLE batch'"
    )
    literal = f"{items.type}_batch()"
    work = f"{BATCH} queries in one call"
    seconds = bench.latency([ids.replace("$1", literal)])
    bench.record(f"{work}, prepared", seconds, peer=pytorch(bench, BATCH), bound=1.4e-3)
    bench.record(f"{work}, sent with it", median(bench, ids, [[vectors]]))


def clients(bench: Bench, items: Items) -> None:
    """Each client prepares each script first, which the warm-up leaves out."""
    load = bench.pgbench(with_literals(bench, items, items.nearest()), CLIENTS, warm_up=1)
    bench.record(f"{CLIENTS} clients", load.per_second, "/s", bound=50_000)


def fused(bench: Bench, items: Items) -> None:
    """The texts are in a table of their own."""
    setup.texts_index(bench)
    words = [*map(" ".join, setup.texts(bench).queries(SINGLES))]
    pairs = list(zip(items.queries, words, strict=False))
    sql = FUSED.format(table=items.name)
    bench.check(sql, len(bench.db.rows(sql, *pairs[0])), 10)
    bench.record("Text and vector top 50, fused", median(bench, sql, pairs), bound=0.8e-3)


def changed(bench: Bench, items: Items) -> None:
    """1% of the rows are updated, and another session adds a row before each query."""
    quiet = "quiet", median(bench, items.nearest(), items.singles())
    bench.db.rows(f"UPDATE {items.name} SET tenant = 100 WHERE tenant = 0")
    times = []
    with bench.cluster.connect() as writer:
        for number, query in enumerate(items.queries[:128]):
            writer.rows(f"INSERT INTO {items.name} VALUES ({-1 - number}, 0, $1)", query)
            seconds, rows = bench.db.timed(items.nearest(), query)
            bench.check("the row just added", rows[0], (str(-1 - number),))
            times.append(seconds)
    name = "One query, 1% changed, a commit before each"
    bench.record(name, statistics.median(times), peer=quiet)


def beyond(bench: Bench, items: Items) -> None:
    """With room on the GPU for the 8-bit copy alone, and then for two thirds of it."""
    sql = items.nearest()
    expected = bench.db.rows(sql, items.queries[0])
    with memory_limits(bench) as set_limit:
        for name, copies in ("the vectors do not fit", 1.5), ("nor does their copy", 0.67):
            set_limit(round(ROWS * bench.scale * DIMENSIONS * copies))
            bench.check(name, bench.db.rows(sql, items.queries[0]), expected)
            bench.record(f"One query, {name}", median(bench, sql, items.singles()))


def dense_draws() -> tuple[Draw, Draw]:
    """For the rows and for the queries."""
    if embeddings.EMBEDDINGS.exists():
        return embeddings.real(False), embeddings.real(True)
    print(f"-- {embeddings.EMBEDDINGS} is absent, so the vectors are random")
    return embeddings.normal, embeddings.normal


@functools.cache
def fill_dense(bench: Bench) -> None:
    fill(bench, "items", f"vector({DIMENSIONS})", ROWS, dense_draws()[0], logged=True)


def dense(bench: Bench) -> None:
    fill_dense(bench)
    items = index(bench, "items", "vector", dense_draws()[1])
    bench.record("Build and load", items.seconds, bound=5)
    one_query(bench, items)
    neighbours(bench, items)
    batch(bench, items)
    clients(bench, items)
    fused(bench, items)
    changed(bench, items)
    if bench.has_gpu:
        beyond(bench, items)
    bench.db.rows("DROP TABLE items")


def sparse(bench: Bench) -> None:
    draws = embeddings.sparse(embeddings.ROW_TERMS), embeddings.sparse(embeddings.QUERY_TERMS)
    items = make(bench, "terms", f"sparsevec({embeddings.VOCABULARY})", SPARSE_ROWS, draws)
    bench.record("Sparse: build and load", items.seconds)
    bench.record("Sparse: one query", checked(bench, items, items.nearest()), bound=0.3e-3)
    bench.db.rows("DROP TABLE terms")


def cpu(bench: Bench) -> None:
    with bench.db.configured({"gpu_index.device": "cpu"}):
        items = make(bench, "few", f"vector({DIMENSIONS})", FEW_ROWS, (embeddings.normal,) * 2)
        seconds = checked(bench, items, items.nearest())
    bench.db.rows("DROP INDEX few_gpu")
    scan = "pgvector's scan", median(bench, items.nearest(), items.singles())
    bench.record(f"{FEW_ROWS * bench.scale:,.0f} vectors on the CPU", seconds, peer=scan, times=20)
    bench.db.rows("DROP TABLE few")


def hnsw(bench: Bench) -> None:
    """On few rows, since its build would take minutes on more. It has its default settings."""
    if not bench.peers:
        return
    items = make(bench, "beside", f"vector({DIMENSIONS})", HNSW_ROWS, dense_draws())
    work = f"{HNSW_ROWS * bench.scale:,.0f} vectors"
    sql = items.nearest()
    seconds = checked(bench, items, sql)
    truth = [set(bench.db.rows(sql, query)) for query in items.queries]
    # The vectors lie outside the table, which thus looks too small for workers.
    bench.db.rows(
        f"DROP INDEX beside_gpu; ALTER TABLE beside SET (parallel_workers = {PROCESSORS})"
    )
    # They would allocate all of a larger setting first.
    with bench.db.configured({"maintenance_work_mem": "256MB"}):
        built = build(bench, "beside_hnsw", "beside USING hnsw (embedding vector_cosine_ops)")
    bench.record(f"{work}: build and load", items.seconds, peer=("HNSW", built.seconds))
    with bench.db.configured({"enable_seqscan": "off"}):
        bench.record(
            f"{work}: one query", seconds, peer=("HNSW", median(bench, sql, items.singles()))
        )
        found = (set(bench.db.rows(sql, query)) for query in items.queries)
        recall = statistics.fmean(len(a & b) / len(a) for a, b in zip(truth, found, strict=True))
    bench.record(f"{work}: recall of HNSW", recall, "")
    bench.db.rows("DROP TABLE beside")


def make_huge(bench: Bench) -> Items:
    """The vectors are in the index alone. Each is two stretches of one long random halfvec."""
    half, length = DIMENSIONS // 2, 16_000
    numbers = embeddings.generator(bench, 2).standard_normal(length).round(4).tolist()
    halves = (f"public.subvector('{numbers}'::public.halfvec, {at}, {half})" for at in "ab")
    first = f"1 + (random() * {length - half})::int"
    # In SQL, the planner would parse the numbers anew for each query.
    bench.db.rows(
        "CREATE FUNCTION embedding(a int, b int) RETURNS halfvec IMMUTABLE PARALLEL SAFE"
        f" LANGUAGE plpgsql AS $$ BEGIN RETURN {' OPERATOR(public.||) '.join(halves)}; END $$;"
        "CREATE UNLOGGED TABLE huge (id int, tenant int, a int, b int)"
    )
    rows = round(HUGE_ROWS * bench.scale)
    bench.parallel(inserts("huge", f"id, random() * 99, {first}, {first}", rows, bench.seed))
    bench.db.rows("VACUUM ANALYZE huge")
    column = f"(embedding(a, b)::halfvec({DIMENSIONS}))"
    return index(bench, "huge", "halfvec", embeddings.normal_halves, column)


def time_huge(bench: Bench, items: Items) -> None:
    work = f"{HUGE_ROWS * bench.scale:,.0f} vectors"
    bench.record(f"{work}: build and load", items.seconds)
    bench.record(f"{work}: one query", checked(bench, items, items.nearest()), bound=3.5e-3)
    seconds = median(bench, items.nearest("tenant = 7"), items.singles())
    bench.record(f"{work}: filter that passes 1%", seconds)


def huge(bench: Bench) -> None:
    """Of halfvec, which is screened by the same bytes as vector. Takes 30 GB."""
    time_huge(bench, make_huge(bench))
    bench.db.rows("DROP TABLE huge")


def with_pgvector(section: Section) -> Section:
    @functools.wraps(section)
    def run(bench: Bench) -> None:
        if not (bench.has_extension("vector") and find_spec("numpy")):
            print(f"-- {bench.section} needs pgvector and NumPy")
            return
        bench.db.rows("CREATE EXTENSION IF NOT EXISTS gpu_index_vector CASCADE")
        section(bench)

    return run


SECTIONS = named(*map(with_pgvector, (dense, cpu, hnsw, sparse, huge)))

if __name__ == "__main__":
    main(__doc__, SECTIONS)

"""Indexes larger than gpu_index.memory_limit, in each access mode. Needs a GPU.

Limits are shares of what the same statements keep on the GPU when there is no limit.
"""

import contextlib
import statistics
import threading
import time
from collections.abc import Iterator, Mapping, Sequence

from graphs import tables
from graphs.shapes import TRIANGLE
from harness.connection import SqlError
from lib import Bench, Rows, main
from textlib import setup

SHARES = (50, 25, 10)
MODES = ("hybrid", "migrate", "zero_copy")
SMALLEST_LIMIT = 32 << 20
LABELS = 1000

# Statements that warm the engine, and others like them that are timed.
Work = tuple[Sequence[str], Sequence[str]]


@contextlib.contextmanager
def memory_limit(bench: Bench, limit: int) -> Iterator[None]:
    """Runs on the GPU under a limit, and checks that the engine kept to it."""
    megabytes = max(limit, SMALLEST_LIMIT) >> 20
    bench.db.rows(f"ALTER SYSTEM SET gpu_index.memory_limit = {megabytes}")
    bench.db.rows("SELECT pg_reload_conf()")
    settled = f"SELECT memory_peak <= memory_limit AND memory_limit = {megabytes << 20}"
    while bench.db.value(f"{settled} FROM gpu_index_status") != "t":
        time.sleep(0.05)
    try:
        yield
        bench.check("the limit held", bench.db.value(f"{settled} FROM gpu_index_status"), "t")
    finally:
        bench.db.rows("ALTER SYSTEM RESET gpu_index.memory_limit")
        bench.db.rows("SELECT pg_reload_conf()")


def run(bench: Bench, work: Work) -> tuple[float, list[Rows]]:
    """The mean seconds of the timed statements, and their rows."""
    for statement in work[0]:
        bench.db.rows(statement)
    times, rows = zip(*map(bench.db.timed, work[1]), strict=True)
    return statistics.fmean(times), list(rows)


def resident_bytes(bench: Bench, index: str) -> int:
    total = "SELECT sum(device_bytes) FROM gpu_index_resident WHERE index = $1::regclass"
    return int(bench.db.value(total, index))


def compare_modes(bench: Bench, index: str, works: Mapping[str, Work]) -> dict[str, float]:
    """Records each work at each limit. Returns hybrid's times at the lowest."""
    bench.db.rows("SET gpu_index.device = gpu")
    resident = {name: run(bench, work) for name, work in works.items()}
    size = resident_bytes(bench, index)
    bench.record(f"{index}: resident size", size, "B")
    gains: dict[str, list[float]] = {mode: [] for mode in MODES[1:]}
    for share in SHARES:
        times: dict[str, dict[str, float]] = {mode: {} for mode in MODES}
        with memory_limit(bench, size * share // 100):
            for name, work in works.items():
                for mode in MODES:
                    bench.db.rows(f"SET gpu_index.access_mode = {mode}")
                    times[mode][name], rows = run(bench, work)
                    bench.check(f"{name}, {mode}", rows, resident[name][1])
        for name, hybrid in times["hybrid"].items():
            label = f"{name} at {share}%"
            bound = 1 / 4 if share == 25 and name in ("Triangle count", "Batch search") else None
            bench.record(label, hybrid, peer=("resident", resident[name][0]), times=bound)
            for mode, gain in gains.items():
                bench.record(label, hybrid, peer=(mode, times[mode][name]), times=0.95)
                gain.append(times[mode][name] / hybrid)
    for mode, gain in gains.items():
        mean = statistics.geometric_mean(gain)
        bench.record(f"{index}: hybrid over {mode}, geometric mean", mean, "x", bound=1.5)
    bench.db.rows("RESET gpu_index.access_mode; RESET gpu_index.device")
    return times["hybrid"]


def graph(bench: Bench) -> None:
    table = tables.rmat(bench, 22, 45)
    ids = 1 << tables.shrunk(bench, 22)
    labelled = f"SELECT i AS id, abs(hashint4(i)) % {LABELS} AS label"
    labels = tables.from_query(
        bench, f"{table}_labels", f"{labelled} FROM generate_series(0, {ids}) i", "id, label"
    )
    selective = [
        f"SELECT gpu_count('{table}', '(a:{n})-(b:{n + 1})-(c)-(a)', vertices => '{labels}')"
        for n in range(0, 24, 2)
    ]
    bound = [
        f"SELECT gpu_count('{table}', '(a)-(b)-(c)-(a)', bind => '{{\"a\": {n * 7919 % ids}}}')"
        for n in range(120)
    ]
    works = {
        "Triangle count": ([TRIANGLE.count(table)], [TRIANGLE.count(table)]),
        "Selective labelled pattern": (selective[:4], selective[4:]),
        "Bound pattern": (bound[:40], bound[40:]),
    }
    compare_modes(bench, f"{table}_graph", works)


def top_ten(table: str, words: Sequence[str]) -> str:
    return f"SELECT id FROM {table} ORDER BY body <#> '{' '.join(words)}' LIMIT 10"


def text(bench: Bench) -> None:
    corpus = setup.passages(bench)
    setup.gpu_index(bench, corpus)
    queries = corpus.queries(10_000)
    singly = [top_ten(corpus.table, words) for words in queries[:1200]]
    array = ",".join(" ".join(words) for words in queries)
    batch = f"SELECT sum(id * rank) FROM gpu_search('{corpus.table}_gpu', '{{{array}}}', 10)"
    works = {"One search": (singly[:600], singly[600:]), "Batch search": ([batch], [batch] * 2)}
    lowest = compare_modes(bench, f"{corpus.table}_gpu", works)["One search"]
    if setup.bm25_index(bench, corpus) is not None:
        theirs = [
            f"SELECT id FROM {corpus.table} ORDER BY body <@>"
            f" to_bm25query('{' '.join(words)}', '{corpus.table}_bm25') LIMIT 10"
            for words in queries[600:720]
        ]
        peer = ("pg_textsearch", run(bench, (theirs, theirs))[0])
        bench.record(f"One search at {SHARES[-1]}%", lowest, peer=peer, times=5)


def contention(bench: Bench) -> None:
    """Searches while a pattern keeps the GPU busy, until it is canceled."""
    corpus = setup.passages(bench)
    setup.gpu_index(bench, corpus)
    statements = [top_ten(corpus.table, words) for words in corpus.queries(setup.QUERIES)]
    table = tables.rmat(bench, 18, 57)
    wheel = "(a)-(b)-(c)-(d)-(e)-(f)-(a), (h)-(a), (h)-(b), (h)-(c), (h)-(d), (h)-(e), (h)-(f)"
    errors: list[str] = []

    with bench.cluster.connect() as session:
        pid = session.value("SELECT pg_backend_pid()")

        def count() -> None:
            try:
                session.rows(f"SELECT gpu_count('{table}', '{wheel}', induced => true)")
            except SqlError as error:
                errors.append(str(error))

        pattern = threading.Thread(target=count)
        pattern.start()
        time.sleep(0.5)
        load = setup.pgbench(bench, statements, 4)
        start = time.perf_counter()
        bench.db.rows("SELECT pg_cancel_backend($1)", pid)
        pattern.join()
        canceled = time.perf_counter() - start
    bench.check("the pattern ran throughout", "canceling statement" in "".join(errors), True)
    bench.record("Top 10 beside a long pattern, 4 clients, p99", load.p99, bound=0.005)
    bench.record("Canceling that pattern", canceled, bound=0.1)


def huge(bench: Bench) -> None:
    """Half a billion edges under a limit of 1 GB."""
    table = tables.bare_rmat(bench, tables.shrunk(bench, 25), 45)
    edges = bench.db.value("SELECT reltuples::bigint FROM pg_class WHERE relname = $1", table)
    bench.record(f"{table}: edges", int(edges), "rows")
    build = f"CREATE INDEX ON {table} USING gpu_graph (src, dst)"
    bench.record(f"{table}: build", bench.db.timed(build)[0])
    bench.db.rows("SET gpu_index.device = gpu")
    with memory_limit(bench, round(bench.scale * (1 << 30))):
        for work in ("first", "second"):
            seconds, count = bench.db.timed(TRIANGLE.count(table))
            bench.record(f"{table}: triangles under 1 GB, {work} query", seconds)
        device, host = bench.db.rows("SELECT memory_peak, host_memory_used FROM gpu_index_status")[
            0
        ]
        bench.record(f"{table}: peak GPU memory", int(device), "B")
        bench.record(f"{table}: host memory", int(host), "B")
    bench.db.rows("SET gpu_index.device = cpu")
    seconds, on_cpu = bench.db.timed(TRIANGLE.count(table))
    bench.check("triangles", count, on_cpu)
    bench.record(f"{table}: triangles on the CPU, first query", seconds)
    bench.db.rows("RESET gpu_index.device")


SECTIONS = {section.__name__: section for section in (contention, text, graph, huge)}

if __name__ == "__main__":
    main(__doc__, SECTIONS, preload=["pg_textsearch"], needs_gpu=True)

"""Indexes larger than gpu_index.memory_limit. Needs a GPU.

Limits are shares of what a section's first statement keeps on the GPU when there is no limit.
"""

import contextlib
import ctypes
import itertools
import statistics
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from graphs import tables
from graphs.shapes import TRIANGLE
from harness.connection import SqlError
from lib import Bench, Rows, main, named
from lib.programs import run_program
from textlib import setup, shop

SHARES = (25, 10)
SMALLEST_LIMIT = 32 << 20
LEFT_BY_OTHERS = 320 << 20
LABELS = 1000

# Statements that warm the engine and others like them that are timed; or one that is repeated.
Work = tuple[Sequence[str], Sequence[str]] | str


def reload_until(bench: Bench, status: str) -> None:
    """Reloads the settings, and waits for a condition on gpu_index_status."""
    bench.db.rows("SELECT pg_reload_conf()")
    deadline = time.monotonic() + 10
    while bench.db.value(f"SELECT {status} FROM gpu_index_status") != "t":
        bench.check(status, time.monotonic() < deadline, True)
        time.sleep(0.02)


@contextlib.contextmanager
def memory_limits(bench: Bench) -> Iterator[Callable[[int], None]]:
    """Gives a function that sets the limit. Checks that the engine kept to each."""
    held = "SELECT memory_peak <= memory_limit FROM gpu_index_status"
    unlimited = bench.db.value("SELECT memory_limit FROM gpu_index_status")

    def set_limit(limit: int) -> None:
        bench.check("the limit held", bench.db.value(held), "t")
        megabytes = max(limit, SMALLEST_LIMIT) >> 20
        bench.db.rows(f"ALTER SYSTEM SET gpu_index.memory_limit = {megabytes}")
        reload_until(bench, f"memory_limit = {megabytes << 20} AND ({held})")

    try:
        yield set_limit
        bench.check("the limit held", bench.db.value(held), "t")
    finally:
        bench.db.rows("ALTER SYSTEM RESET gpu_index.memory_limit")
        reload_until(bench, f"memory_limit = {unlimited}")


def run(bench: Bench, work: Work) -> tuple[float, list[Rows]]:
    """The seconds of a timed statement, and the rows of all of them."""
    if isinstance(work, str):
        seconds, repeated = bench.time(work)
        return seconds, [repeated]
    for statement in work[0]:
        bench.db.rows(statement)
    times, rows = zip(*map(bench.db.timed, work[1]), strict=True)
    return statistics.fmean(times), list(rows)


def under_limits(bench: Bench, index: str, works: Mapping[str, Work]) -> None:
    """Records each work at each limit."""
    bench.db.rows("SET gpu_index.device = gpu")
    resident: dict[str, tuple[float, list[Rows]]] = {}
    size = 0
    with memory_limits(bench) as set_limit:
        set_limit(SMALLEST_LIMIT)  # leaves nothing of earlier sections on the GPU
    for name, work in works.items():
        resident[name] = run(bench, work)
        size = size or bench.resident_bytes(index)
    bench.record(f"{index}: resident size", size, "B")
    with memory_limits(bench) as set_limit:
        for share, (name, work) in itertools.product(SHARES, works.items()):
            set_limit(size * share // 100)
            seconds, rows = run(bench, work)
            bench.check(f"{name} at {share}%", rows, resident[name][1])
            least = 1 / 4 if share == 25 and isinstance(work, str) else None
            peer = ("resident", resident[name][0])
            bench.record(name, seconds, peer=peer, variant=f"{share}%", times=least)
    bench.db.rows("RESET gpu_index.device")


def threshold(bench: Bench) -> None:
    for work, value, unit in run_program("threshold"):
        bench.record(work, value, unit)


def vertex_labels(bench: Bench) -> str:
    ids = f"generate_series(0, {1 << tables.shrunk(bench, 22)}) i"
    labelled = f"SELECT i AS id, abs(hashint4(i)) % {LABELS} AS label FROM {ids}"
    return tables.from_query(bench, "vertex_labels", labelled, "id, label")


def graph(bench: Bench) -> None:
    table, labels = tables.rmat(bench, 22, 45), vertex_labels(bench)
    ids = 1 << tables.shrunk(bench, 22)
    selective = [
        f"SELECT gpu_count('{table}', '(a:{a})-(b:{b})-(c)-(a)', vertices => '{labels}')"
        for a, b in itertools.islice(itertools.combinations(range(16), 2), 64)
    ]
    bound = [
        f"SELECT gpu_count('{table}', '(a)-(b)-(c)-(a)', bind => '{{\"a\": {n * 7919 % ids}}}')"
        for n in range(240)
    ]
    works: dict[str, Work] = {
        "Triangle count": TRIANGLE.count(table),
        "Selective labelled pattern": (selective[:16], selective[16:]),
        "Bound pattern": (bound[:40], bound[40:]),
    }
    under_limits(bench, f"{table}_graph", works)


def text(bench: Bench) -> None:
    shop.quiet(bench)
    queries = setup.passages(bench).queries(10_000)
    singly = setup.top_statements(shop.TABLE, queries[:1200])
    array = ",".join(" ".join(words) for words in queries)
    call = f"gpu_search('{shop.INDEX}', '{{{array}}}', 10, weights => '{{1, 0}}')"
    batch = f"SELECT sum(id * rank) FROM {call}"
    works: dict[str, Work] = {"One search": (singly[:600], singly[600:]), "Batch search": batch}
    under_limits(bench, shop.INDEX, works)


def contention(bench: Bench) -> None:
    """Searches while a pattern keeps the GPU busy, until it is canceled."""
    shop.quiet(bench)
    bench.db.rows("SELECT gpu_prewarm($1)", shop.INDEX)
    statements = setup.top_statements(shop.TABLE, shop.queries(bench))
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
        load = bench.pgbench(statements, 4)
        start = time.perf_counter()
        bench.db.rows("SELECT pg_cancel_backend($1)", pid)
        pattern.join()
        canceled = time.perf_counter() - start
    bench.check("the pattern ran throughout", "canceling statement" in "".join(errors), True)
    bench.record("Top 10 beside a long pattern, 4 clients, p99", load.p99, bound=0.005)
    bench.record("Canceling that pattern", canceled, bound=0.1)


@contextlib.contextmanager
def card_taken(left: int) -> Iterator[None]:
    """Has this process hold all of the GPU's free memory but some bytes."""
    driver = ctypes.CDLL("libcuda.so.1")
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()

    def call(name: str, *arguments: object) -> None:
        Bench.check(name, driver[name](*arguments), 0)

    call("cuInit", 0)
    call("cuCtxCreate_v2", ctypes.byref(context), 0, 0)
    try:
        call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(free.value - left))
        yield
    finally:
        call("cuCtxDestroy_v2", context)


def crowded(bench: Bench) -> None:
    """Another process takes the card's memory while the engine runs."""
    count = TRIANGLE.count(tables.rmat(bench, 22, 45))
    bench.db.rows("SET gpu_index.device = gpu")
    expected = bench.db.rows(count)
    with memory_limits(bench) as set_limit:
        set_limit(SMALLEST_LIMIT)
    with card_taken(LEFT_BY_OTHERS):
        seconds, rows = bench.time(count)
        bench.check("triangles", rows, expected)
        bench.record("Triangle count in the 320 MB that another process leaves", seconds)
    reload_until(bench, f"memory_limit > {2 * LEFT_BY_OTHERS}")
    bench.db.rows("RESET gpu_index.device")


def huge(bench: Bench) -> None:
    """Half a billion edges under a limit of 1 GB."""
    table = tables.bare_rmat(bench, tables.shrunk(bench, 25), 45)
    edges = bench.db.value("SELECT reltuples::bigint FROM pg_class WHERE relname = $1", table)
    bench.record(f"{table}: edges", int(edges), "rows")
    build = f"CREATE INDEX {table}_graph ON {table} USING gpu_graph (src, dst)"
    bench.record(f"{table}: build", bench.db.timed(build)[0])
    bench.db.rows("SET gpu_index.device = gpu")
    seconds, expected = bench.db.timed(TRIANGLE.count(table))
    bench.record(f"{table}: triangles with no limit, first query", seconds)
    bench.record(f"{table}: resident size", bench.resident_bytes(f"{table}_graph"), "B")
    with memory_limits(bench) as set_limit:
        set_limit(round(bench.scale * (1 << 30)))
        for work in ("first", "second"):
            seconds, count = bench.db.timed(TRIANGLE.count(table))
            bench.record(f"{table}: triangles under 1 GB, {work} query", seconds)
            bench.check("triangles", count, expected)
        [(device, host)] = bench.db.rows(
            "SELECT memory_peak, host_memory_used FROM gpu_index_status"
        )
        bench.record(f"{table}: peak GPU memory", int(device), "B")
        bench.record(f"{table}: host memory", int(host), "B")
    bench.db.rows("RESET gpu_index.device")


SECTIONS = named(threshold, contention, text, graph, crowded, huge)

if __name__ == "__main__":
    main(__doc__, SECTIONS, need_gpu=SECTIONS)

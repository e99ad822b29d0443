"""PostgreSQL's own joins, DuckDB and Kuzu. The last two are left out unless they are installed."""

import contextlib
import importlib
import importlib.util
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from harness.connection import SqlError
from harness.installation import PROCESSORS
from lib import Bench

from .shapes import Shape
from .tables import in_parallel

# Seconds after which a peer is stopped. PostgreSQL gets longer, since it is the slowest.
PATIENCE = 4
POSTGRES_PATIENCE = 12


class Result(NamedTuple):
    """A peer's count. It is None if the peer was stopped, which makes seconds a lower bound."""

    name: str
    seconds: float
    rows: int | None

    def beside(self, bench: Bench, work: str, count: int) -> tuple[str, float]:
        """Checks gpu_index's count, and returns the peer for Bench.record."""
        if self.rows is None:
            return f"{self.name} (stopped)", self.seconds
        bench.check(f"{work} beside {self.name}", count, self.rows)
        return self.name, self.seconds


# As many workers as there are processors, however small the tables.
PARALLEL = {
    "max_parallel_workers_per_gather": PROCESSORS,
    "min_parallel_table_scan_size": 0,
    "min_parallel_index_scan_size": 0,
    "work_mem": "256MB",
}


@contextlib.contextmanager
def settings(bench: Bench, values: dict[str, Any]) -> Iterator[None]:
    for name, value in values.items():
        bench.db.rows(f"SET {name} = '{value}'")
    try:
        yield
    finally:
        for name in values:
            bench.db.rows(f"RESET {name}")


def counted(bench: Bench, sql: str, warm: bool = True) -> tuple[float, int]:
    seconds, rows = bench.time(sql, warm=warm)
    return seconds, int(rows[0][0])


def stopwatch(name: str, run: Callable[[], int], stopped: type[Exception]) -> Result:
    """The better of two runs, or the only one if it takes over half a second."""
    times: list[float] = []
    while len(times) < 2 and sum(times) < 0.5:
        start = time.perf_counter()
        try:
            count = run()
        except stopped:
            if time.perf_counter() - start < PATIENCE:
                raise
            return Result(name, time.perf_counter() - start, None)
        times.append(time.perf_counter() - start)
    return Result(name, min(times), count)


def postgres(bench: Bench, sql: str) -> Result:
    limits = {"gpu_index.enable_join": "off", "statement_timeout": f"{POSTGRES_PATIENCE}s"}
    with settings(bench, PARALLEL | limits):
        return stopwatch("PostgreSQL", lambda: int(bench.db.value(sql)), SqlError)


def installed(bench: Bench, module: str) -> bool:
    return bench.peers and importlib.util.find_spec(module) is not None


def export(bench: Bench, *queries: str) -> list[Path]:
    directory = bench.cluster.installation.directory("export")
    files = [directory / f"{number}.csv" for number in range(len(queries))]
    copies = zip(queries, files, strict=True)
    in_parallel(bench, (f"COPY ({query}) TO '{file}' (FORMAT csv)" for query, file in copies))
    return files


class DuckDb:
    """An in-memory copy of some tables."""

    def __init__(self, bench: Bench, tables: list[str], schema: str = "") -> None:
        self.module = importlib.import_module("duckdb")
        self.session = self.module.connect(config={"threads": PROCESSORS})
        self.session.execute(schema or f"CREATE TABLE {tables[0]} (src int, dst int)")
        for table, file in zip(tables, export(bench, *(f"TABLE {t}" for t in tables)), strict=True):
            self.session.execute(f"COPY {table} FROM '{file}' (FORMAT csv, HEADER false)")
            file.unlink()

    def _run(self, sql: str) -> int:
        alarm = threading.Timer(PATIENCE, self.session.interrupt)
        alarm.start()
        try:
            return int(self.session.execute(sql).fetchone()[0])
        finally:
            alarm.cancel()

    def count(self, sql: str) -> Result:
        return stopwatch("DuckDB", lambda: self._run(sql), self.module.InterruptException)


class Kuzu:
    """An in-memory copy of a table of edges."""

    def __init__(self, bench: Bench, table: str) -> None:
        kuzu = importlib.import_module("kuzu")
        self.session = kuzu.Connection(kuzu.Database(":memory:"), num_threads=PROCESSORS)
        ids = f"SELECT src FROM {table} UNION SELECT dst FROM {table}"
        vertices, edges = export(bench, ids, f"TABLE {table}")
        self.session.execute("CREATE NODE TABLE V (id INT32, PRIMARY KEY (id))")
        self.session.execute("CREATE REL TABLE E (FROM V TO V)")
        self.session.execute(f"COPY V FROM '{vertices}' (HEADER = false)")
        self.session.execute(f"COPY E FROM '{edges}' (HEADER = false)")
        self.session.set_query_timeout(1000 * PATIENCE + 1)

    def count_cliques(self, shape: Shape) -> Result:
        pattern = ", ".join(f"(v{a}:V)-[:E]->(v{b}:V)" for a, b in shape.edges)
        query = f"MATCH {pattern} RETURN count(*)"
        return stopwatch("Kuzu", lambda: self.session.execute(query).get_next()[0], RuntimeError)

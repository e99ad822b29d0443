"""PostgreSQL's own joins, DuckDB and Kuzu. The last two are left out unless they are installed."""

import contextlib
import importlib
import importlib.util
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness.installation import PROCESSORS
from lib import Bench

from .shapes import Shape

Timed = tuple[float, int]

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


def counted(bench: Bench, sql: str, warm: bool = True) -> Timed:
    seconds, rows = bench.time(sql, warm=warm)
    return seconds, int(rows[0][0])


def postgres(bench: Bench, sql: str) -> Timed:
    with settings(bench, PARALLEL | {"gpu_index.enable_join": "off"}):
        return counted(bench, sql, warm=False)


def installed(bench: Bench, module: str) -> bool:
    return bench.peers and importlib.util.find_spec(module) is not None


def export(bench: Bench, query: str) -> Path:
    file = bench.cluster.installation.directory("export") / "rows.csv"
    bench.db.rows(f"COPY ({query}) TO '{file}' (FORMAT csv, HEADER)")
    return file


def stopwatch(run: Callable[[], int]) -> Timed:
    """The better of two runs, or the only one if it takes over a second."""
    times: list[float] = []
    while len(times) < 2 and sum(times) < 1:
        start = time.perf_counter()
        count = run()
        times.append(time.perf_counter() - start)
    return min(times), count


class DuckDb:
    """An in-memory copy of some tables."""

    def __init__(self, bench: Bench, tables: list[str], schema: str = "") -> None:
        self.session = importlib.import_module("duckdb").connect(config={"threads": PROCESSORS})
        self.session.execute(
            schema or "".join(f"CREATE TABLE {t} (src int, dst int);" for t in tables)
        )
        for table in tables:
            file = export(bench, f"TABLE {table}")
            self.session.execute(f"COPY {table} FROM '{file}' (FORMAT csv, HEADER)")
            file.unlink()

    def count(self, sql: str) -> Timed:
        return stopwatch(lambda: int(self.session.execute(sql).fetchone()[0]))


class Kuzu:
    """An in-memory copy of a table of edges."""

    def __init__(self, bench: Bench, table: str) -> None:
        kuzu = importlib.import_module("kuzu")
        self.session = kuzu.Connection(kuzu.Database(":memory:"), num_threads=PROCESSORS)
        vertices = export(bench, f"SELECT src FROM {table} UNION SELECT dst FROM {table}")
        self.session.execute("CREATE NODE TABLE V (id INT32, PRIMARY KEY (id))")
        self.session.execute("CREATE REL TABLE E (FROM V TO V)")
        self.session.execute(f"COPY V FROM '{vertices}' (HEADER = true)")
        self.session.execute(f"COPY E FROM '{export(bench, f'TABLE {table}')}' (HEADER = true)")

    def count_cliques(self, shape: Shape) -> Timed:
        pattern = ", ".join(f"(v{a}:V)-[:E]->(v{b}:V)" for a, b in shape.edges)
        query = f"MATCH {pattern} RETURN count(*)"
        return stopwatch(lambda: int(self.session.execute(query).get_next()[0]))

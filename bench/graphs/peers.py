"""PostgreSQL's own joins, DuckDB and Kuzu. The last two are left out unless they are installed."""

import importlib
import importlib.util
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness.connection import CanceledError
from harness.installation import PROCESSORS
from lib import Bench, Peer
from lib.tables import parts

from .shapes import Shape

# Seconds after which a peer is stopped.
PATIENCE = 1.25


class Result(NamedTuple):
    """A peer's count. It is None if the peer was stopped, which makes seconds a lower bound."""

    name: str
    seconds: float
    rows: int | None

    def beside(self, bench: Bench, work: str, count: int) -> Peer:
        """Checks gpu_index's count, and returns the peer for Bench.record."""
        if self.rows is not None:
            bench.check(f"{work} beside {self.name}", count, self.rows)
        return Peer(self.name, self.seconds, stopped=self.rows is None)


# As many workers as there are processors, however small the tables.
PARALLEL = {
    "max_parallel_workers_per_gather": PROCESSORS,
    "min_parallel_table_scan_size": 0,
    "min_parallel_index_scan_size": 0,
    "work_mem": "256MB",
}


def stopwatch(
    name: str, run: Callable[[], int], stopped: type[Exception], patience: float, runs: int = 2
) -> Result:
    """The best of some runs, or the only one if it takes over half a second."""
    times: list[float] = []
    while len(times) < runs and sum(times) < 0.5:
        start = time.perf_counter()
        try:
            count = run()
        except stopped:
            seconds = time.perf_counter() - start
            if seconds < 0.9 * patience:
                raise
            return Result(name, seconds, None)
        times.append(time.perf_counter() - start)
    return Result(name, min(times), count)


def postgres(bench: Bench, sql: str, patience: float = PATIENCE) -> Result:
    limits = {"gpu_index.enable_join": "off", "statement_timeout": round(patience * 1000)}
    with bench.db.configured(PARALLEL | limits):
        return stopwatch("PostgreSQL", lambda: int(bench.db.value(sql)), CanceledError, patience)


def installed(bench: Bench, module: str) -> bool:
    return bench.peers and importlib.util.find_spec(module) is not None


def export(bench: Bench, *queries: str) -> Path:
    """A new directory with a CSV file for each query."""
    directory = bench.cluster.installation.directory("export")
    bench.parallel(
        f"COPY ({query}) TO '{directory}/{number}.csv' (FORMAT csv)"
        for number, query in enumerate(queries)
    )
    return directory


def export_table(bench: Bench, table: str) -> Path:
    return export(bench, *(f"SELECT * FROM {table} WHERE {part}" for part in parts(bench, table)))


class DuckDb:
    """An in-memory copy of some tables."""

    def __init__(
        self, bench: Bench, tables: list[str], schema: str = "", patience: float = PATIENCE
    ) -> None:
        self.patience = patience
        self.module = importlib.import_module("duckdb")
        self.session = self.module.connect(config={"threads": PROCESSORS})
        self.session.execute(schema or f"CREATE TABLE {tables[0]} (src int, dst int)")
        for table in tables:
            directory = export_table(bench, table)
            self.session.execute(
                f"COPY {table} FROM '{directory}/*.csv'"
                " (FORMAT csv, HEADER false, DELIMITER ',', AUTO_DETECT false)"
            )
            shutil.rmtree(directory)

    def _run(self, sql: str) -> int:
        alarm = threading.Timer(self.patience, self.session.interrupt)
        alarm.start()
        try:
            return int(self.session.execute(sql).fetchone()[0])
        finally:
            alarm.cancel()

    def count(self, sql: str) -> Result:
        return stopwatch(
            "DuckDB", lambda: self._run(sql), self.module.InterruptException, self.patience
        )

    def count_once(self, sql: str, patience: float) -> Result:
        self.patience = patience
        stopped = self.module.InterruptException
        return stopwatch("DuckDB", lambda: self._run(sql), stopped, patience, runs=1)


class Kuzu:
    """An in-memory copy of a table of edges."""

    def __init__(self, bench: Bench, table: str, patience: float, more_columns: str = "") -> None:
        self.patience = patience
        kuzu = importlib.import_module("kuzu")
        self.session = kuzu.Connection(kuzu.Database(":memory:"), num_threads=PROCESSORS)
        ids = f"SELECT src FROM {table} UNION SELECT dst FROM {table}"
        vertices, edges = export(bench, ids), export(bench, f"TABLE {table}")
        self.session.execute("CREATE NODE TABLE V (id INT32, PRIMARY KEY (id))")
        self.session.execute(f"CREATE REL TABLE E (FROM V TO V{more_columns})")
        self.session.execute(f"COPY V FROM '{vertices}/0.csv' (HEADER = false)")
        self.session.execute(f"COPY E FROM '{edges}/0.csv' (HEADER = false)")
        self.session.set_query_timeout(round(1000 * patience) + 1)

    def count_cliques(self, shape: Shape) -> Result:
        pattern = ", ".join(f"(v{a}:V)-[:E]->(v{b}:V)" for a, b in shape.edges)
        return self.count(f"MATCH {pattern} RETURN count(*)")

    def count(self, query: str) -> Result:
        return stopwatch(
            "Kuzu", lambda: self.session.execute(query).get_next()[0], RuntimeError, self.patience
        )

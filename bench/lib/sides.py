"""The two sides of a corner case: gpu_index's and the alternative's.

Each has a session and schemas of its own. A table's name means the copy with gpu_index's indexes on
our side and the copy with PostgreSQL's on the other, so the alternative is often the same
statement.
"""

import functools
import random
from collections.abc import Sequence

from .bench import Bench
from .tables import inserts, series

SMALL_ROWS, LARGE_ROWS = 2_000, 400_000


@functools.cache
def fresh_seed(bench: Bench) -> int:
    seed: int = bench.arguments.seed or random.randrange(2, 1_000_000)
    print(f"The corners have --seed {seed}")
    return seed


class Sides:
    """db is our session and plain the other. Both also see the shared tables of their size."""

    def __init__(self, bench: Bench, size: str, schema: str = "area") -> None:
        self.bench = bench
        self.size = size
        self.large = size == "large"
        self.rows = max(round(LARGE_ROWS * bench.scale), SMALL_ROWS) if self.large else SMALL_ROWS
        self.seed = fresh_seed(bench) + self.large
        self.random = random.Random(self.seed)
        self.schema = schema
        path = f"{schema}, {size}, public"
        self.prologues = (
            f"SET search_path = {path}",
            f"SET search_path = {schema}_plain, {size}_plain, {path};"
            " SET gpu_index.enable_join = off",
        )
        self.connect()
        self.db.rows(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        self.db.rows(f"CREATE SCHEMA IF NOT EXISTS {schema}_plain")

    def connect(self) -> None:
        self.db, self.plain = self.bench.cluster.connect(), self.bench.cluster.connect()
        self.db.rows(self.prologues[0])
        self.plain.rows(self.prologues[1])

    def close(self) -> None:
        self.db.close()
        self.plain.close()

    def restart(self) -> None:
        self.close()
        self.bench.restart()
        self.connect()

    def both(self, sql: str) -> None:
        """Runs a statement on each side, untimed."""
        self.db.rows(sql)
        self.plain.rows(sql)

    def table(
        self,
        name: str,
        columns: str,
        gpu: Sequence[str] = (),
        plain: Sequence[str] = (),
        *,
        rows: int = 0,
        source: str = "",
        logged: bool = False,
        vacuum: bool = True,
    ) -> None:
        """Makes both copies of SELECT columns FROM generate_series(0, rows - 1) id source.

        gpu and plain hold what follows USING in each side's indexes, which are then named
        NAME_index, NAME_index2 and so on.
        """
        kind = "TABLE" if logged else "UNLOGGED TABLE"
        copies = (f"{self.schema}.{name}", f"{self.schema}_plain.{name}")
        self.db.rows(f"CREATE {kind} {copies[0]} AS {series(columns, 0, 0, source)}")
        self.bench.parallel(
            inserts(copies[0], columns, rows or self.rows, self.seed, source), self.prologues[0]
        )
        self.db.rows(f"CREATE {kind} {copies[1]} AS TABLE {copies[0]}")
        self.finish(name, gpu, plain, vacuum)

    def table_as(
        self, name: str, query: str, gpu: Sequence[str] = (), plain: Sequence[str] = ()
    ) -> None:
        """The same from any query, on one processor."""
        self.db.rows(f"SELECT setseed({self.random.random()})")
        with self.db.configured({"work_mem": "256MB"}):
            self.db.rows(f"CREATE UNLOGGED TABLE {self.schema}.{name} AS {query}")
        self.db.rows(f"CREATE UNLOGGED TABLE {self.schema}_plain.{name} AS TABLE {name}")
        self.finish(name, gpu, plain)

    def finish(
        self, name: str, gpu: Sequence[str], plain: Sequence[str], vacuum: bool = True
    ) -> None:
        """Indexes, vacuums and analyzes both copies of a table."""
        copies = {f"{self.schema}.{name}": gpu, f"{self.schema}_plain.{name}": plain}
        indexes = [
            f"CREATE INDEX {name}_index{number + 1 if number else ''} ON {copy} USING {definition}"
            for copy, definitions in copies.items()
            for number, definition in enumerate(definitions)
        ]
        command = "VACUUM ANALYZE" if vacuum else "ANALYZE"
        self.bench.parallel(indexes, self.prologues[0])
        self.bench.parallel((f"{command} {copy}" for copy in copies), self.prologues[0])

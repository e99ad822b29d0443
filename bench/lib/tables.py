"""Filling tables on all processors, and building indexes."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from harness.connection import Connection
from harness.installation import PROCESSORS

from .bench import Bench

SMALLEST_PIECE = 2_000


@dataclass(frozen=True)
class Build:
    seconds: float
    size: int


def build(bench: Bench, name: str, definition: str) -> Build:
    seconds = bench.db.seconds(f"CREATE INDEX {name} ON {definition}")
    return Build(seconds, int(bench.db.value("SELECT pg_relation_size($1)", name)))


def prewarmed(bench: Bench, name: str, definition: str) -> Build:
    built = build(bench, name, definition)
    bench.db.rows("SELECT gpu_prewarm($1)", name)
    return built


def series(columns: str, first: int, end: int, source: str = "") -> str:
    """A query for a row for each id in a range. source holds joins."""
    return f"SELECT {columns} FROM generate_series({first}, {end - 1}) id {source}"


def inserts(table: str, columns: str, rows: int, seed: int, source: str = "") -> Iterator[str]:
    """Statements for Bench.parallel that insert a series of rows. Each seeds random()."""
    generator = random.Random(f"{table} {seed}")
    pieces = min(PROCESSORS, -(-rows // SMALLEST_PIECE))
    for piece in range(pieces):
        query = series(columns, rows * piece // pieces, rows * (piece + 1) // pieces, source)
        yield f"SELECT setseed({generator.random()}); INSERT INTO {table} {query}"


def parts(bench: Bench, table: str) -> list[str]:
    """Conditions that divide a table into ranges of pages, for Bench.parallel."""
    pages = int(bench.db.value("SELECT pg_relation_size($1) / 8192", table))
    step = max(pages // (4 * PROCESSORS), 100)
    return [f"ctid >= '({n},0)' AND ctid < '({n + step},0)'" for n in range(0, pages, step)]


def two_of(
    db: Connection, table: str, pieces: Sequence[str], seed: int, first_among: int = 0
) -> str:
    """Stores some strings. Returns joins that draw a.piece and b.piece from them for each id."""
    lines = "".join(f"{number}\t{piece}\n" for number, piece in enumerate(pieces))
    db.rows(f"CREATE UNLOGGED TABLE {table} (number int, piece text)")
    db.copy(f"COPY {table} FROM STDIN", [lines.encode()])
    db.rows(f"ANALYZE {table}")
    return "".join(
        f" JOIN {table} {alias} ON {alias}.number = abs(hashint4extended(id, {salt}) % {count})"
        for alias, salt, count in (
            ("a", seed, first_among or len(pieces)),
            ("b", -seed, len(pieces)),
        )
    )


def zipf(count: int) -> str:
    """A random integer from 1 to count, which is n with a frequency of 1/n."""
    return f"({count} ^ random())::int"


def array_of(items: Iterable[object]) -> str:
    """An array's literal, of items without quotes or backslashes."""
    return "{" + ",".join(f'"{item}"' for item in items) + "}"

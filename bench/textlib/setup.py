"""Tables and indexes that the sections of the text benchmark share. Each is made on first use."""

import functools
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from harness.installation import PROCESSORS
from lib import Bench, Load, Rows

from .passages import Corpus

ROWS = 4_000_000
QUERIES = 120
SETTINGS = [
    "max_parallel_workers_per_gather=0",
    "client_min_messages=error",
    "statement_timeout=30s",
]
SESSION = "; ".join("SET " + setting.replace("=", "='") + "'" for setting in SETTINGS)


@dataclass(frozen=True)
class Build:
    seconds: float
    size: int


def build(bench: Bench, name: str, definition: str) -> Build:
    seconds, _ = bench.db.timed(f"CREATE INDEX {name} ON {definition}")
    return Build(seconds, int(bench.db.value("SELECT pg_relation_size($1)", name)))


def passages(bench: Bench) -> Corpus:
    return Corpus("passages", round(ROWS * bench.scale), bench.seed)


@functools.cache
def load(bench: Bench, corpus: Corpus) -> None:
    corpus.load(bench.cluster)


@functools.cache
def gpu_index(bench: Bench, corpus: Corpus) -> Build:
    load(bench, corpus)
    name = f"{corpus.table}_gpu"
    built = build(bench, name, f"{corpus.table} USING gpu (body, category) INCLUDE (id)")
    bench.db.rows("SELECT gpu_prewarm($1)", name)
    return built


@functools.cache
def id_index(bench: Bench, corpus: Corpus) -> None:
    load(bench, corpus)
    bench.db.rows(f"CREATE INDEX ON {corpus.table} (id)")


@functools.cache
def bm25_index(bench: Bench, corpus: Corpus) -> Build | None:
    """pg_textsearch's index, unless that is missing or peers are skipped."""
    if not bench.peers or not bench.has_extension("pg_textsearch"):
        return None
    load(bench, corpus)
    bench.db.rows("SET client_min_messages = warning; CREATE EXTENSION IF NOT EXISTS pg_textsearch")
    definition = f"{corpus.table} USING bm25 (body) WITH (text_config = 'english')"
    return build(bench, f"{corpus.table}_bm25", definition)


@functools.cache
def gin_table(bench: Bench, corpus: Corpus) -> str:
    """A table of (id, words) that holds the rows' stored tsvectors, with a GIN index."""
    load(bench, corpus)
    name = f"{corpus.table}_vectors"
    bench.db.rows(f"CREATE UNLOGGED TABLE {name} (id bigint, words tsvector)")
    fill = f"INSERT INTO {name} SELECT id, to_tsvector('english', body) FROM {corpus.table}"
    parts = [f"{fill} WHERE id % {PROCESSORS} = {part}" for part in range(PROCESSORS)]
    answers(bench, parts, "SET statement_timeout = 0")
    bench.db.rows(f"ALTER TABLE {name} SET (parallel_workers = {PROCESSORS})")
    build(bench, f"{name}_gin", f"{name} USING gin (words)")
    bench.db.rows(f"VACUUM (ANALYZE) {name}")
    return name


def answers(bench: Bench, statements: Sequence[str], settings: str = "") -> list[Rows]:
    """The rows of each statement, run on all processors after some SET commands."""

    def run(share: Sequence[str]) -> list[Rows]:
        with bench.cluster.connect() as db:
            db.rows(f"{SESSION}; SET work_mem = '256MB'")
            return [db.rows(f"{settings}; {statement}") for statement in share]

    with ThreadPoolExecutor(PROCESSORS) as pool:
        shares = list(pool.map(run, [statements[n::PROCESSORS] for n in range(PROCESSORS)]))
    return [shares[n % PROCESSORS][n // PROCESSORS] for n in range(len(statements))]


def pgbench(bench: Bench, scripts: Sequence[str], clients: int, *settings: str) -> Load:
    options = " ".join(f"-c {setting}" for setting in [*SETTINGS, *settings])
    return bench.pgbench([f"{script};\n" for script in scripts], clients, options)


def latency(bench: Bench, statements: Sequence[str], *settings: str) -> float:
    """The mean seconds of some statements from one pgbench client, over whole rounds of them."""
    return pgbench(bench, [";\n".join(statements)], 1, *settings).mean / len(statements)


def quick_latency(bench: Bench, statements: Sequence[str]) -> float:
    """The same within a second or so, without pgbench: the second round of as many as fit."""
    with bench.cluster.connect() as db:
        db.rows(SESSION)
        start = time.monotonic()
        count = 0
        while count < len(statements) and (count < 4 or time.monotonic() - start < 0.4):
            db.rows(f"PREPARE s{count} AS {statements[count]}; EXECUTE s{count}")
            count += 1
        return sum(db.timed(f"EXECUTE s{number}")[0] for number in range(count)) / count
